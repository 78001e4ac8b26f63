"""An explanation as the terminal shows it."""

import textwrap
from collections.abc import Iterator

from harness.report.text import Row, columns, figure

_PROMPT_CHARS = 2000
_RESULTS = {
    "TP": "loaded, as it should",
    "TN": "stayed out, as it should",
    "FN": "should have loaded, and did not",
    "FP": "loaded, and should not have",
}


def explanation_lines(found: Row) -> Iterator[str]:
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


def _task(found: Row, task: Row) -> Iterator[str]:
    yield from (
        "",
        f"{'Weakest task:' if task['task'] == found['weakest_task'] else 'Shown:'} task {task['task']}",
    )
    prompt = (task["prompt"] or "(its prompt was not recorded)").strip()
    yield textwrap.indent(prompt[:_PROMPT_CHARS] + "..." * (len(prompt) > _PROMPT_CHARS), "  | ")
    if not found["recorded"] and found["kind"] == "eval":
        yield "  This folder keeps no prompts and no judges' reasons. A prompt here is today's definition's."
    yield ""
    for trial in sorted(
        task["trials"], key=lambda t: (t["condition"] != found["treatment"], t["condition"] or "")
    ):
        yield from _trial(trial)


def _trial(trial: Row) -> Iterator[str]:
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


def _overview(found: Row) -> list[tuple[str, ...]]:
    def prompt(task: Row) -> str:
        line = _line(task["prompt"] or "")
        return line[:60] + "..." * (len(line) > 60)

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
