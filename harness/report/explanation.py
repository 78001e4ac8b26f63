"""An explanation as JSON, and for the terminal."""

import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path

from harness.analysis.explanation import Explanation, TaskOutcome
from harness.report.notes import effect, other_tasks
from harness.report.text import columns, cut, figure
from harness.runs.details import RecordedTrial
from harness.scoring.checks import as_written
from harness.scoring.row import Fields
from harness.wording import first_few, one_line

_PROMPT_CHARS = 2000
_REASONING_CHARS = 400  # --json has it whole
_ENDINGS = {"timeout": ", timed out", "flooded": ", printed too much", "max_turns": ", stopped at max_turns"}
_RESULTS = {
    "TP": "loaded, as it should",
    "TN": "stayed out, as it should",
    "FN": "should have loaded, and did not",
    "FP": "loaded, and should not have",
}
Shown = Callable[[Path], str]  # gives a path as the user would write it


def as_json(found: Explanation, shown: Shown) -> Fields:
    run, row = found.run, found.row.without_empty_claim()
    activation = row.kind == "activation"
    figures = ["wrong", "unscored"] if activation else ["score", "baseline", "delta", "unscored"]
    tasks = [
        {
            "task": task.number,
            "prompt": task.prompt,
            **{name: getattr(task, name) for name in figures},
            "trials": [_trial_json(found, trial, shown) for trial in task.trials],
        }
        for task in found.tasks
    ]
    return {
        "id": row.id,
        "adapter": row.adapter,
        "run": run.name,
        "kind": "activation" if activation else "eval",
        "status": row.status,
        "reason": row.reason,
        "known_gap": run.known_gap(row),
        "effect": row.effect,
        "effect_withheld": row.effect_withheld,
        "treatment": row.roles[0],
        "baseline": row.roles[1],
        "recorded": run.details(row) is not None,
        "weakest_task": found.weakest_task,
        "shown_task": found.shown_task,
        "tasks": tasks,
        "findings": [{"kind": kind, "message": message} for kind, message in found.findings],
    }


def _trial_json(found: Explanation, trial: RecordedTrial, shown: Shown) -> Fields:
    given = {judge: (judgment.score, judgment.reason) for judge, judgment in trial.judgments.items()}
    judges = {
        judge: {
            "score": score,
            "reason": reason,
            "reasoning": found.reasoning(trial, judge),
            "counted": judge in trial.judges,
        }
        for judge, (score, reason) in (
            given | {judge: (None, why) for judge, why in trial.silent.items()}
        ).items()
    }
    return {
        "task": trial.task,
        "condition": trial.condition or None,
        "trial": trial.trial,
        **({"result": trial.result} if found.row.kind == "activation" else {"score": trial.score}),
        "cause": _cause(found, trial),
        "ending": trial.ending,
        "unseen": [*trial.unseen, *trial.unseen_context],
        "output": _output(found, trial, shown),
        "judges": judges,
        "checks": [check.to_json() for check in trial.checks if check.outcome != "passed"],
    }


def _cause(found: Explanation, trial: RecordedTrial) -> str | None:
    is_zero = found.row.is_legacy and not trial.has_data
    return "recorded as 0, which is usually a timeout" if is_zero else trial.cause


def _output(found: Explanation, trial: RecordedTrial, shown: Shown) -> str | None:
    path = found.run.path / (trial.output or "")
    return shown(path) if path.is_file() else None


def as_lines(found: Explanation, shown: Shown) -> Iterator[str]:
    run, row = found.run, found.row
    yield f"{row.id}: {row.status} under {row.adapter}, in {run.name}"
    yield f"  {row.reason}"
    if words := effect(row):
        yield f"  effect {words}"
    if words := other_tasks(row):
        yield f"  on other tasks like these: {words}"
    if known_gap := run.known_gap(row):
        yield f"  known gap: {known_gap}"
    for task in found.tasks:
        if task.number == found.shown_task:
            yield from _task_lines(found, task, shown)
    if found.tasks[1:]:
        yield from ("", *columns(_overview(found)))
    if found.findings:
        yield from ("", "Worth a look:", *(f"  - {message}" for _, message in found.findings))


def _task_lines(found: Explanation, task: TaskOutcome, shown: Shown) -> Iterator[str]:
    title = "Weakest task:" if task.number == found.weakest_task else "Shown:"
    yield from ("", f"{title} task {task.number}")
    prompt = (task.prompt or "(its prompt was not recorded)").strip()
    yield textwrap.indent(cut(prompt, _PROMPT_CHARS), "  | ")
    if found.run.details(found.row) is None and found.row.kind != "activation":
        yield "  This folder keeps no prompts and no judges' reasons. A prompt here is today's definition's."
    yield ""
    treatment, _ = found.row.roles
    for trial in sorted(task.trials, key=lambda trial: (trial.condition != treatment, trial.condition)):
        yield from _trial_lines(found, trial, shown)


def _trial_lines(found: Explanation, trial: RecordedTrial, shown: Shown) -> Iterator[str]:
    cause, output = _cause(found, trial) or "", _output(found, trial, shown)
    if trial.result:
        outcome = f"{trial.result}, {_RESULTS.get(trial.result, 'which is no known result')}"
    else:
        outcome = f"score {trial.score}" if trial.score else "unscored"
    ending = _ENDINGS.get(trial.ending or "", "")
    place = f"{trial.condition} trial {trial.trial}".strip()
    yield f"  {place}: {outcome}{ending}" + (f" ({one_line(cause)})" if cause else "")
    for judge, judgment in trial.judgments.items():
        counted = "" if judge in trial.judges else " (not counted)"
        yield f"    {judge}: {judgment.score}{counted}. {one_line(judgment.reason)}".rstrip()
        yield from _reasoning(found, trial, judge)
    for judge, why in trial.silent.items():
        yield f"    {judge}: no score. {one_line(why)}".rstrip()
        yield from _reasoning(found, trial, judge)
    for check in trial.checks:
        if check.outcome != "passed" and check.detail not in cause:
            yield f"    check {as_written(check.check)}: {check.outcome}. {one_line(check.detail)}"
    if unseen := [*trial.unseen, *trial.unseen_context]:
        yield f"    no judge could see {first_few(unseen)}"
    if output:
        yield f"    output: {output}"


def _reasoning(found: Explanation, trial: RecordedTrial, judge: str) -> Iterator[str]:
    if reasoning := one_line(found.reasoning(trial, judge)):
        yield f"      reasoning: {cut(reasoning, _REASONING_CHARS)}"


def _overview(found: Explanation) -> list[tuple[str, ...]]:
    def cells(task: TaskOutcome) -> tuple[str, ...]:
        if found.row.kind == "activation":
            return (" ".join(trial.result or "??" for trial in task.trials),)
        return figure(task.score), figure(task.baseline), figure(task.delta, "+.2f")

    heads = ("results",) if found.row.kind == "activation" else ("with", "without", "delta")
    rows = [(str(task.number), *cells(task), cut(one_line(task.prompt), 60)) for task in found.tasks]
    return [("task", *heads, "prompt"), *rows]
