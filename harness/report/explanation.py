"""An explanation as JSON, and as the terminal shows that."""

import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path

from harness.analysis.explanation import Explanation, TaskOutcome
from harness.report.text import columns, cut, figure
from harness.runs.details import RecordedTrial
from harness.scoring.row import Fields

_PROMPT_CHARS = 2000
_RESULTS = {
    "TP": "loaded, as it should",
    "TN": "stayed out, as it should",
    "FN": "should have loaded, and did not",
    "FP": "loaded, and should not have",
}


def as_json(explanation: Explanation, shown: Callable[[Path], str]) -> Fields:
    """What `explain --json` prints. `shown` gives a path as the user would write it."""
    run, row = explanation.run, explanation.row
    activation = row.kind == "activation"

    def of_task(task: TaskOutcome) -> Fields:
        figures = ["wrong", "unscored"] if activation else ["score", "baseline", "delta", "unscored"]
        return {
            "task": task.number,
            "prompt": task.prompt,
            **{name: getattr(task, name) for name in figures},
            "trials": [of_trial(trial) for trial in task.trials],
        }

    def of_trial(trial: RecordedTrial) -> Fields:
        scored = {
            judge: {"score": judgment.score, "reason": judgment.reason, "counted": judge in trial.judges}
            for judge, judgment in trial.judgments.items()
        }
        silent = {
            judge: {"score": None, "reason": why, "counted": False} for judge, why in trial.silent.items()
        }
        is_zero = row.is_legacy and not trial.has_data
        output = run.path / (trial.output or "")
        return {
            "task": trial.task,
            "condition": trial.condition or None,
            "trial": trial.trial,
            **({"result": trial.result} if activation else {"score": trial.score}),
            "cause": "recorded as 0, which is usually a timeout" if is_zero else trial.cause,
            "ending": trial.ending,
            "output": shown(output) if output.is_file() else None,
            "judges": scored | silent,
            "checks": [check.to_json() for check in trial.checks if check.outcome != "passed"],
        }

    return {
        "id": row.id,
        "adapter": row.adapter,
        "run": run.name,
        "kind": "activation" if activation else "eval",
        "status": row.status,
        "reason": row.reason,
        "known_gap": run.known_gap(row),
        **dict(zip(("treatment", "baseline"), row.roles, strict=True)),
        "recorded": run.details(row) is not None,
        "weakest_task": explanation.weakest_task,
        "shown_task": explanation.shown_task,
        "tasks": [of_task(task) for task in explanation.tasks],
        "findings": [{"kind": kind, "message": message} for kind, message in explanation.findings],
    }


def as_lines(found: Fields) -> Iterator[str]:
    """The lines for the terminal, from what `as_json` gives."""
    yield f"{found['id']}: {found['status']} under {found['adapter']}, in {found['run']}"
    yield f"  {found['reason']}"
    if found["known_gap"]:
        yield f"  known gap: {found['known_gap']}"
    for task in found["tasks"]:
        if task["task"] == found["shown_task"]:
            yield from _task(found, task)
    if found["tasks"][1:]:
        yield from ("", *columns(_overview(found)))
    if found["findings"]:
        yield from ("", "Worth a look:", *(f"  - {finding['message']}" for finding in found["findings"]))


def _task(found: Fields, task: Fields) -> Iterator[str]:
    yield from (
        "",
        f"{'Weakest task:' if task['task'] == found['weakest_task'] else 'Shown:'} task {task['task']}",
    )
    prompt = (task["prompt"] or "(its prompt was not recorded)").strip()
    yield textwrap.indent(cut(prompt, _PROMPT_CHARS), "  | ")
    if not found["recorded"] and found["kind"] == "eval":
        yield "  This folder keeps no prompts and no judges' reasons. A prompt here is today's definition's."
    yield ""
    for trial in sorted(
        task["trials"], key=lambda t: (t["condition"] != found["treatment"], t["condition"] or "")
    ):
        yield from _trial(trial)


def _trial(trial: Fields) -> Iterator[str]:
    if result := trial.get("result"):
        outcome = f"{result}, {_RESULTS.get(result, 'which is no known result')}"
    else:
        outcome = f"score {trial['score']}" if trial.get("score") else "unscored"
    ending = {"timeout": ", timed out", "flooded": ", printed too much"}.get(trial["ending"], "")
    place = f"{trial['condition'] or ''} trial {trial['trial']}".strip()
    yield f"  {place}: {outcome}{ending}" + (f" ({_line(trial['cause'])})" if trial["cause"] else "")
    for name, said in trial["judges"].items():
        score = (
            f"{said['score']}{'' if said['counted'] else ' (not counted)'}" if said["score"] else "no score"
        )
        yield f"    {name}: {score}. {_line(said['reason'] or '')}".rstrip()
    for check in trial["checks"]:
        if check["detail"] not in (trial["cause"] or ""):
            yield f"    check {check['check']}: {check['outcome']}. {_line(check['detail'])}"
    if trial["output"]:
        yield f"    output: {trial['output']}"


def _overview(found: Fields) -> list[tuple[str, ...]]:
    def prompt(task: Fields) -> str:
        return cut(_line(task["prompt"] or ""), 60)

    if found["kind"] == "activation":
        rows = [
            (str(task["task"]), " ".join(trial["result"] or "??" for trial in task["trials"]), prompt(task))
            for task in found["tasks"]
        ]
        return [("task", "results", "prompt"), *rows]
    scores = [
        (str(t["task"]), figure(t["score"]), figure(t["baseline"]), figure(t["delta"], "+.2f"), prompt(t))
        for t in found["tasks"]
    ]
    return [("task", "with", "without", "delta", "prompt"), *scores]


def _line(text: str) -> str:
    return " ".join(text.split())
