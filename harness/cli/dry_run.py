"""`run --dry-run`: parse and list. It hashes nothing, starts nothing and writes nothing."""

from collections.abc import Sequence
from typing import Any

from harness.errors import InputError
from harness.graph.plan import skip_reason, trials_for, warnings_of
from harness.report import text
from harness.report.text import count, say
from harness.suite.model import Broken, Entry
from harness.suite.settings import Settings


def dry_run(settings: Settings, entries: Sequence[Entry], *, as_json: bool) -> int:
    lines = [_line(settings, entry) for entry in entries]
    agent, judge = (sum(line[name] for line in lines) for name in ("agent_calls", "judge_calls"))
    if as_json:
        text.say_json({"dry_run": True, "definitions": lines, "agent_calls": agent, "judge_calls": judge})
    else:
        say("\n".join(text.columns([(f"{x['kind']}:{x['id']}", x["status"], x["reason"]) for x in lines])))
        for warning in dict.fromkeys(warning for line in lines for warning in line["warnings"]):
            text.warn(warning)
        say(
            f"\nDry run: {count(len(lines), 'definition')} under {settings.adapter}. With nothing stored or shared, "
            f"that is {agent} agent and {judge} judge calls; `list` says what is really owed."
        )
    return 2 if any(line["status"] == "ERROR" for line in lines) else 0


def _line(settings: Settings, entry: Entry) -> dict[str, Any]:
    line: dict[str, Any] = {"id": entry.id, "name": entry.name, "kind": entry.kind, "warnings": []}
    line |= {"agent_calls": 0, "judge_calls": 0}
    if isinstance(entry, Broken):
        return line | {"status": "ERROR", "reason": entry.error}
    if reason := skip_reason(entry, settings):
        return line | {"status": "SKIP", "reason": reason}
    try:
        line["warnings"] = warnings_of(entry, settings)
    except InputError as error:
        return line | {"status": "ERROR", "reason": str(error)}
    trials, tasks = trials_for(entry, settings), [task for task in entry.tasks if not task.error]
    each = trials * len(entry.conditions)
    shape = " x ".join(
        map(count, (len(entry.tasks), len(entry.conditions), trials), ("task", "condition", "trial"))
    )
    errors = [task.error for task in entry.tasks if task.error]
    return line | {
        "status": "ERROR" if errors else "READY",
        "reason": " ".join(errors) or shape,
        "agent_calls": each * len(tasks),
        "judge_calls": each * sum(task.judged for task in tasks) * (len(settings.judges) or 1),
    }
