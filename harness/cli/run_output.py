"""What `run` prints once it has its result: for people, and as JSON."""

import sys
from typing import Any

from harness.api.results import RunResult
from harness.report import text, verdicts
from harness.report.terminal import Plain
from harness.suite.settings import Settings


def show_result(result: RunResult, settings: Settings, screen: Plain) -> None:
    for task in result.tasks:
        screen.note(f"{task.name}: {task.state}: {task.detail}")
    if result.rows or not result.tasks:
        screen.table(result.rows)
        if result.activation:
            screen.note(verdicts.activation_totals(result.activation))
        screen.note(verdicts.totals(result.rows))
    screen.calls(result.calls)
    for note in result.notes:
        screen.note(note)
    for warning in result.warnings:
        screen.warn(warning)
    if result.scores:
        screen.note(f"New scores: {settings.shown(result.scores)}")
    elif result.folder:
        screen.note(f"Run folder: {settings.shown(result.folder)}")
    for error in result.errors:
        text.say(f"error: {error}", sys.stderr)


def as_json(result: RunResult) -> dict[str, Any]:
    return {
        "run": result.folder and str(result.folder),
        **({"scores": str(result.scores)} if result.scores else {}),
        **({"tasks": [task._asdict() for task in result.tasks]} if result.tasks else {}),
        "summary": result.summary,
        "calls": result.calls.to_json(),
        "exit_code": result.exit_code,
        "rows": [row.to_json() for row in result.rows],
    }


def show_dry_run(result: RunResult, adapter: str, screen: Plain, *, judging: bool, as_json: bool) -> None:
    """`judging` is for `--judge-only`."""
    lines = result.definitions
    agent, judge = sum(line.agent_calls for line in lines), sum(line.judge_calls for line in lines)
    if as_json:
        definitions = [line._asdict() for line in lines]
        text.say_json(
            {"dry_run": True, "definitions": definitions, "agent_calls": agent, "judge_calls": judge}
        )
        return
    table = text.columns([(f"{line.kind}:{line.id}", line.status, line.reason) for line in lines])
    text.say("\n".join(table), screen.stream)
    for warning in dict.fromkeys(warning for line in lines for warning in line.warnings):
        text.warn(warning)
    calls = f"{agent} agent and {judge} judge calls"
    if judging:
        total = f"with nothing stored, that is {calls}."
    else:
        total = (
            f"{text.count(len(lines), 'definition')} under {adapter}. With nothing stored or shared, "
            f"that is {calls}; `list` says what is really owed."
        )
    text.say(f"\nDry run: {total}", screen.stream)
