"""Telling apart the traces in a file of events, and keeping the sound ones where it has faults.

A trace that may have lost an event is never kept: the lost one could be the very call that a check forbids.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.errors import InputError
from harness.trace.events import validate
from harness.trace.lines import Line
from harness.trace.tree import UNNAMED, Event, TraceError, Tree, build_tree, find_roots, group_runs, seq_order
from harness.trace.turns import begins_later_turn


@dataclass(eq=False)
class TraceSpan:
    """The events that should form one trace, as positions in the stream."""

    root: str
    positions: list[int] = field(default_factory=list)
    stray: bool = False  # an orphan or a cycle, which no prompt leads to


def split(events: Sequence[Event]) -> list[TraceSpan]:
    """Every event lands in one piece. Whether a piece is a sound trace is for `build_tree` to say."""
    places: dict[str, list[int]] = defaultdict(list)
    for position, event in enumerate(events):
        places[event.get("run") or UNNAMED].append(position)
    roots = find_roots(group_runs(events))
    prompted = {event.get("run") or UNNAMED for event in events if event["type"] == "prompt"}
    starts = {run for run in roots if run in prompted or run == UNNAMED} or set(roots[:1])
    pieces = [TraceSpan(run, turn) for run in roots if run in starts for turn in _turns(events, places[run])]
    pieces.sort(key=lambda piece: min(piece.positions))
    unclaimed = {run: found for run, found in places.items() if run not in starts}
    _claim_children(events, pieces, unclaimed)
    for run in [*roots, *unclaimed]:
        if run in unclaimed:
            pieces.append(TraceSpan(run, unclaimed.pop(run), stray=True))
            _claim_children(events, pieces[-1:], unclaimed)
    for piece in pieces:
        piece.positions.sort()
    return pieces


def _turns(events: Sequence[Event], positions: list[int]) -> list[list[int]]:
    """A root's events, cut before each prompt but the first, and but one that says that it is a later turn."""
    numbers = [seq for position in positions if (seq := events[position].get("seq")) is not None]
    if len(set(numbers)) == len(numbers):  # otherwise each trace counts afresh, and the file's order decides
        positions = [positions[n] for n in seq_order([events[position] for position in positions])]
    turns: list[list[int]] = [[]]
    prompted = False
    for position in positions:
        if events[position]["type"] == "prompt" and not begins_later_turn(events[position]):
            if prompted:
                turns.append([])
            prompted = True
        turns[-1].append(position)
    return turns


def _claim_children(
    events: Sequence[Event], pieces: list[TraceSpan], unclaimed: dict[str, list[int]]
) -> None:
    """Traces that were written one after another may reuse a child's name; its place in the file decides."""
    below: dict[str, set[str]] = {}
    claims: dict[str, list[TraceSpan]] = defaultdict(list)
    for piece in pieces:
        pending, reached = _children(events, piece.positions), set()
        while pending:
            if (run := pending.pop()) in unclaimed and run not in reached:
                reached.add(run)
                claims[run].append(piece)
                if run not in below:
                    below[run] = _children(events, unclaimed[run])
                pending |= below[run]
    begins = {piece: min(piece.positions) for piece in pieces}
    for run, claimants in claims.items():
        firsts = [begins[piece] for piece in claimants]
        for position in unclaimed.pop(run):
            claimants[max(0, bisect_right(firsts, position) - 1)].positions.append(position)


def _children(events: Sequence[Event], positions: list[int]) -> set[str]:
    return {events[position]["child"] for position in positions if events[position]["type"] == "delegate"}


_RUN = re.compile(r'"run"\s*:\s*(?:"([^"\\]*)"|(\d+)\D)')
_TYPE = re.compile(r'"type"\s*:\s*"(\w*)')
_TORN = re.compile(r'\s*\{\s*("|$)')
_LOST = "\0lost"  # marks the stand-in for a malformed line
_CLOSING = ("message", "usage", "error")


class FoundTrace(NamedTuple):
    """A trace, and the line on which it begins."""

    line: int
    tree: Tree
    totals: Sequence[Event] = ()  # the usage of the session that it is one turn of


class _Gap(NamedTuple):
    """A malformed line that names no run, or an orphan: any trace near it may be its owner."""

    before: int  # the position of the next event
    line: int
    torn: bool = False  # it begins like an event, so it is not just a program's chatter


def salvage(lines: Sequence[Line], file: str) -> tuple[list[FoundTrace], list[InputError]]:
    """The sound traces in a file of events, and the faults of the rest."""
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
                cause = "it has no prompt, and nothing delegates to it"
                raise TraceError(f'run "{piece.root}" is an orphan: {cause}')
            found.append(FoundTrace(start, tree))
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


def _lost_line(piece: TraceSpan, events: Sequence[Event], gaps: Sequence[_Gap]) -> int | None:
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
