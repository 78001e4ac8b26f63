"""The sound traces in a file of events that may have faults.

A trace that may have lost an event is never kept: the lost one could be the very call that a check forbids.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from harness.errors import InputError
from harness.trace.events import validate
from harness.trace.lines import Line
from harness.trace.splitting import Piece, split
from harness.trace.tree import UNNAMED, Event, TraceError, Tree, build_tree

_RUN = re.compile(r'"run"\s*:\s*(?:"([^"\\]*)"|(\d+)\D)')
_TYPE = re.compile(r'"type"\s*:\s*"(\w*)')
_TORN = re.compile(r'\s*\{\s*("|$)')
_LOST = "\0lost"  # marks the stand-in for a malformed line
_CLOSING = ("message", "usage", "error")


class Found(NamedTuple):
    """A trace, and the line on which it begins."""

    line: int
    tree: Tree


class _Gap(NamedTuple):
    """A malformed line that names no run, or an orphan: any trace near it may be its owner."""

    before: int  # the position of the next event
    line: int
    torn: bool = False  # it begins like an event, so it is not just a program's chatter


def salvage(lines: Sequence[Line], file: str) -> tuple[list[Found], list[InputError]]:
    lines = [_validated(line) for line in lines]
    faults = [line.error(file) for line in lines if line.fault]
    unnamed = any(not line.fault and not line.value.get("run") for line in lines)
    events: list[Event] = []
    numbers: list[int] = []
    gaps: list[_Gap] = []
    for line in lines:
        event = _stand_in(line, unnamed) if line.fault else line.value
        if line.fault and not _RUN.search(line.text) and not (event and event["type"] == "prompt"):
            gaps.append(_Gap(len(events), line.number, torn=bool(_TORN.match(line.text))))
        if event:
            events.append(event)
            numbers.append(line.number)
    pieces = split(events)
    gaps += [_Gap(piece.positions[0], numbers[piece.positions[0]]) for piece in pieces if piece.stray]
    gaps.sort()
    found = []
    for piece in pieces:
        own, start = [events[position] for position in piece.positions], numbers[piece.positions[0]]
        if all(_LOST in event for event in own):
            continue
        try:
            if not piece.stray and (lost := _lost_line(piece, events, gaps)):
                raise TraceError(f"line {lost} may be part of it")
            tree = build_tree(own)
            if piece.stray:
                raise TraceError(
                    f'run "{piece.root}" is an orphan: it has no prompt, and nothing delegates to it'
                )
            found.append(Found(start, tree))
        except TraceError as error:
            faults.append(InputError(file, start, f"the trace that begins here is left out: {error}"))
    return found, sorted(faults, key=lambda fault: fault.line or 0)


def _validated(line: Line) -> Line:
    try:
        return line if line.fault else line._replace(value=validate(line.value))
    except TraceError as error:
        return line._replace(fault=str(error))


def _stand_in(line: Line, unnamed: bool) -> Event | None:
    """An event in the place of a malformed one, if its run can be made out."""
    run, kind = _RUN.search(line.text), _TYPE.search(line.text)
    if not run and not (kind and unnamed):
        return None
    return {
        "run": run[1] or run[2] if run else UNNAMED,
        "type": "prompt" if kind and kind[1] == "prompt" else _LOST,
        _LOST: line.number,
    }


def _lost_line(piece: Piece, events: Sequence[Event], gaps: Sequence[_Gap]) -> int | None:
    """The number of a faulty line that may be this trace's: by its run, or as it lies in or just after it."""
    for position in piece.positions:
        if _LOST in events[position]:
            return int(events[position][_LOST])
    first, last = piece.positions[0], piece.positions[-1]
    start = first + (events[first]["type"] == "prompt")
    for gap in gaps[bisect_left(gaps, (start,)) : bisect_left(gaps, (last + 2,))]:
        if gap.before <= last or gap.torn or events[last]["type"] not in _CLOSING:
            return gap.line
    return None
