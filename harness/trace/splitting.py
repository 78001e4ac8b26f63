"""Telling apart the traces in one stream of events. Each prompt of a root run begins one."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.trace.tree import UNNAMED, Event, find_roots, group_runs, seq_order


@dataclass(eq=False)
class Piece:
    """The events that should form one trace, as positions in the stream."""

    root: str
    positions: list[int] = field(default_factory=list)
    stray: bool = False  # an orphan or a cycle, which no prompt leads to


def split(events: Sequence[Event]) -> list[Piece]:
    """Every event lands in one piece. Whether a piece is a sound trace is for `build_tree` to say."""
    places: dict[str, list[int]] = defaultdict(list)
    for position, event in enumerate(events):
        places[event.get("run") or UNNAMED].append(position)
    roots = find_roots(group_runs(events))
    prompted = {event.get("run") or UNNAMED for event in events if event["type"] == "prompt"}
    starts = {run for run in roots if run in prompted or run == UNNAMED} or set(roots[:1])
    pieces = [Piece(run, turn) for run in roots if run in starts for turn in _turns(events, places[run])]
    pieces.sort(key=lambda piece: min(piece.positions))
    unclaimed = {run: found for run, found in places.items() if run not in starts}
    _claim_children(events, pieces, unclaimed)
    for run in [*roots, *unclaimed]:
        if run in unclaimed:
            pieces.append(Piece(run, unclaimed.pop(run), stray=True))
            _claim_children(events, pieces[-1:], unclaimed)
    for piece in pieces:
        piece.positions.sort()
    return pieces


def _turns(events: Sequence[Event], positions: list[int]) -> list[list[int]]:
    """A root's events, cut before each prompt but the first."""
    numbers = [seq for position in positions if (seq := events[position].get("seq")) is not None]
    if len(set(numbers)) == len(numbers):  # otherwise each trace counts afresh, and the file's order decides
        positions = [positions[n] for n in seq_order([events[position] for position in positions])]
    turns: list[list[int]] = [[]]
    prompted = False
    for position in positions:
        if events[position]["type"] == "prompt":
            if prompted:
                turns.append([])
            prompted = True
        turns[-1].append(position)
    return turns


def _claim_children(events: Sequence[Event], pieces: list[Piece], unclaimed: dict[str, list[int]]) -> None:
    """Traces that were written one after another may reuse a child's name; its place in the file decides."""
    below: dict[str, set[str]] = {}
    claims: dict[str, list[Piece]] = defaultdict(list)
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
