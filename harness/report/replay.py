"""A replay as lines for the terminal, and as JSON."""

from collections.abc import Iterator
from typing import Any

from harness.analysis.replay.cases import Replay, ReplayedCase
from harness.report.text import columns, count
from harness.wording import one_line

_SCOPE = (
    "Replay scores stored traces with today's checks. It cannot tell what a changed skill, fixture or agent\n"
    "would do: a case marked stale tests the checks, not the new skill."
)
_MARKS = {"passed": "PASS", "failed": "FAIL", "no_data": "NO DATA", "broken": "BROKEN"}
_MOST_DETAILS = 5


def as_json(replay: Replay) -> dict[str, Any]:
    cases = [
        case._asdict() | {"stale": bool(case.stale), "stale_because": case.stale} for case in replay.cases
    ]
    return {"summary": replay.summary, "cases": cases, "stored": replay.stored, "damaged": replay.damaged}


def as_lines(replay: Replay) -> Iterator[str]:
    summary = replay.summary
    if replay.empty and not summary["broken"]:
        yield "NOTHING TO SCORE: the store holds no traces. This is not a failure."
        yield "Record some with a run, or take some in with ingest."
    else:
        yield _SCOPE + "\n"
        for case, line in zip(replay.cases, columns([_row(case) for case in replay.cases]), strict=True):
            yield line
            yield from (f"    {detail}" for detail in _details(case))
        mentioned = {detail for case in replay.cases for detail in case.details}
        yield from (f"BROKEN  {message}." for message in replay.damaged if message not in mentioned)
        if replay.damaged:
            yield "A run or an ingest replaces a damaged record that it needs; delete any other."
        yield f"\n{_score(replay)}" if replay.cases else _score(replay)
    if replay.unchecked:
        yield f"{count(replay.unchecked, 'task')} without checks, not counted."
    yield f"Spent: {count(replay.tokens, 'token')} in {count(replay.calls, 'call')}."


def excerpt(prompt: str, most: int = 60) -> str:
    words = one_line(prompt)
    return words if len(words) <= most else words[: most - 3] + "..."


def _row(case: ReplayedCase) -> tuple[str, ...]:
    notes = [f"stale: {case.stale}"] if case.stale else []
    notes += ["known gap"] if case.known_gap and case.outcome == "failed" else []
    title = (case.name or excerpt(case.prompt or "")) + (f" ({'; '.join(notes)})" if notes else "")
    name = case.id if case.task is None else f"{case.id}:{case.task}"
    return _MARKS[case.outcome], case.shape or "-", name, title


def _details(case: ReplayedCase) -> Iterator[str]:
    nearest = f'; the nearest is "{excerpt(case.nearest, 200)}"' if case.nearest else ""
    yield from (detail + nearest for detail in case.details[:_MOST_DETAILS])
    if more := case.details[_MOST_DETAILS:]:
        yield f"and {len(more)} more, which --json lists"


def _score(replay: Replay) -> str:
    summary = replay.summary
    words = {"failed": "failed", "known_gaps": "in known gaps", "stale": "stale", "no_data": "without data"}
    rest = [f"{summary[key]} {word}" for key, word in (words | {"broken": "broken"}).items() if summary[key]]
    if summary["scored"]:
        return ", ".join([f"{summary['passed']}/{summary['scored']} scored", *rest])
    if summary["broken"] or replay.damaged:
        return ", ".join(["No case could be scored", *rest]) + ". Mend what is marked BROKEN."
    if not replay.cases:
        return "No selected task has a check on its treatment. This is not a failure."
    if any(case.traces for case in replay.cases):
        return "No case could be scored: the checks have no data in these traces. This is not a failure."
    return f"The store holds {count(replay.stored, 'trace')}, but none matches a task. This is not a failure."
