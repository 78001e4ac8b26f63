"""Why one definition came out as it did: its weakest task, that task's trials, and the usual suspects."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from harness.analysis.outcomes import Outcome
from harness.errors import UsageError
from harness.runs.drift.survey import survey
from harness.runs.folder import Row, RunFolder
from harness.runs.old_activation import activation_lines
from harness.runs.recorded import field, recorded_trials
from harness.suite.model import Definition
from harness.suite.settings import Settings

_DISAGREEMENT = 2  # points between two judges; one is ordinary
_HIGH = 4  # the default threshold


def explain(
    run: RunFolder,
    outcome: Outcome,
    definition: Definition | None,
    task: int | None,
    shown: Callable[[Path], str],
) -> Row:
    """`definition` is today's, which stands in for what an old folder did not record."""
    recorded = outcome.details.get("definition")
    trials = _trials(run, outcome)
    for trial in trials:
        output = trial["output"] and run.path / trial["output"]
        trial["output"] = shown(output) if output and output.is_file() else None
    if recorded:
        prompts = dict(enumerate(entry["prompt"] for entry in recorded["tasks"]))
    elif outcome.activation:
        prompts = {trial["task"]: trial.pop("prompt") for trial in trials}
    else:
        prompts = dict(enumerate(entry.prompt for entry in definition.tasks)) if definition else {}
    numbers = sorted({trial["task"] for trial in trials})
    tasks = [_task(outcome, n, prompts.get(n), [t for t in trials if t["task"] == n]) for n in numbers]
    if task is not None and task not in numbers:
        raise UsageError(
            f"{outcome.id} has no trials of task {task} in {run.name}. Tasks are numbered from 0."
        )
    weakest = _weakest(outcome, tasks)
    threshold = outcome.row.get("threshold") or (definition.threshold if definition else _HIGH)
    return {
        "id": outcome.id,
        "adapter": outcome.adapter,
        "run": run.name,
        "kind": "activation" if outcome.activation else "eval",
        **{
            name: getattr(outcome, name)
            for name in ("status", "reason", "known_gap", "treatment", "baseline")
        },
        "recorded": bool(recorded),
        "weakest_task": weakest,
        "shown_task": weakest if task is None else task,
        "tasks": tasks,
        "findings": [{"kind": kind, "message": text} for kind, text in _findings(outcome, tasks, threshold)],
    }


def staleness_of(
    settings: Settings, run: RunFolder, outcome: Outcome, warn: Callable[[str], None]
) -> list[Row]:
    """A finding if the verdict no longer describes the tree."""
    if not outcome.measured:
        return []
    [finding] = survey(settings, run, {}, warn, [outcome.row])
    details = "; ".join(change.detail for change in finding.changes[:3])
    message = f"this verdict predates a change, so run it again: {details}"
    return [{"kind": "stale", "message": message}] if finding.state == "drifted" else []


def _trials(run: RunFolder, outcome: Outcome) -> list[Row]:
    if outcome.details:
        return [
            _recorded_trial(trial, "result" if outcome.activation else "score")
            for trial in outcome.details["trials"]
        ]
    bare: Row = {"cause": None, "ending": None, "output": None, "judges": {}, "checks": []}
    if outcome.activation:
        key, value = ("skill", outcome.row.get("skill")) if outcome.old else ("id", outcome.id)
        return [
            bare
            | {"task": line.get("task", number), "condition": None, "trial": line.get("trial", 1)}
            | {"result": line["result"], "prompt": line.get("input")}
            for number, line in enumerate(x for x in activation_lines(run) if x.get(key) == value)
        ]
    return [
        bare
        | {"task": place.task, "condition": place.condition, "trial": place.number, "output": output}
        | (facts if facts["score"] else {"score": None, "cause": "recorded as 0, which is usually a timeout"})
        for place, output, facts in recorded_trials(run, outcome.row)
    ]


def _recorded_trial(trial: Row, measure: str) -> Row:
    counted = trial.get("judges") or ()
    judges = {
        name: {"score": said["score"], "reason": said.get("reason"), "counted": name in counted}
        for name, said in field(trial, "judgments").items()
    }
    silent = {
        name: {"score": None, "reason": why, "counted": False} for name, why in field(trial, "silent").items()
    }
    return {
        **{
            name: trial.get(name)
            for name in ("task", "condition", "trial", measure, "cause", "ending", "output")
        },
        "judges": judges | silent,
        "checks": [check for check in trial.get("checks") or () if check["outcome"] != "passed"],
    }


def _task(outcome: Outcome, number: int, prompt: str | None, trials: Sequence[Row]) -> Row:
    def mean_of(condition: str | None) -> float | None:
        scores = [trial["score"] for trial in trials if trial["condition"] == condition and trial["score"]]
        return fmean(scores) if scores else None

    if outcome.activation:
        figures: dict[str, Any] = {"wrong": sum(trial["result"] in ("FN", "FP") for trial in trials)}
    else:
        score, base = mean_of(outcome.treatment), mean_of(outcome.baseline)
        figures = {"score": score, "baseline": base, "delta": score - base if score and base else None}
    unscored = sum(not (trial.get("score") or trial.get("result")) for trial in trials)
    return {"task": number, "prompt": prompt, **figures, "unscored": unscored, "trials": list(trials)}


def _weakest(outcome: Outcome, tasks: Sequence[Row]) -> int | None:
    """By the measure that decided the verdict: missing scores, the delta, or else the treatment's mean."""

    def strength(task: Row) -> tuple[float, ...]:
        gaps = -task["unscored"] if outcome.status == "ERROR" else 0
        if outcome.activation:
            return gaps, -task["wrong"], -task["unscored"]
        score, delta = (5.0 if task[name] is None else task[name] for name in ("score", "delta"))
        by_delta = outcome.status == "FAIL" and outcome.reason.startswith(("delta", "the effect"))
        return (gaps, delta, score) if by_delta else (gaps, score, delta)

    return int(min(tasks, key=strength)["task"]) if tasks else None


def _findings(outcome: Outcome, tasks: Sequence[Row], threshold: float) -> Iterator[tuple[str, str]]:
    row, skill = outcome.row, outcome.row.get("skill") or "the skill"
    loads, seen = row.get("activated"), row.get("activation_total")
    if seen and not loads:
        advice = "These scores say little about its text: look at its description first"
        yield "never_loaded", f"{skill} never loaded, in {seen} trials. {advice}"
    elif seen and loads is not None and loads < seen:
        yield "seldom_loaded", f"{skill} loaded in only {loads} of {seen} trials"
    for task in tasks:
        about, trials = f"task {task['task']}", task["trials"]
        if (task.get("baseline") or 0) >= max(threshold, _HIGH - 1):
            yield (
                "high_baseline",
                f"{about} has a high baseline ({task['baseline']:.2f}): it may not need the skill",
            )
        advice = "It may be impossible as written, or need a longer timeout"
        if timeouts := sum(trial["ending"] == "timeout" for trial in trials):
            yield "timeouts", f"{about} timed out in {timeouts} of {len(trials)} trials. {advice}"
        if task["unscored"] and outcome.old:
            yield "timeouts", f"{about} has {task['unscored']} unscored, usually from timeouts. {advice}"
        elif task["unscored"]:
            cause = next(t["cause"] for t in trials if not (t.get("score") or t.get("result")))
            yield "unscored", f"{about} has {task['unscored']} of {len(trials)} trials unscored: {cause}"
        if split := [trial for trial in trials if _spread(trial) >= _DISAGREEMENT]:
            widest = max(split, key=_spread)
            scores = ", ".join(
                f"{name} {said['score']}" for name, said in widest["judges"].items() if said["score"]
            )
            where = f"{len(split)} of {len(trials)} trials of {about}"
            yield "judges_disagree", f"the judges disagree on {where} ({scores}): its criteria may be unclear"
    yield from (("advice", advice) for advice in row.get("advice") or ())
    yield from (("warning", warning) for warning in row.get("warnings") or () if "timed out" not in warning)


def _spread(trial: Row) -> int:
    scores = [said["score"] for said in trial["judges"].values() if said["score"]]
    return int(max(scores) - min(scores)) if scores else 0
