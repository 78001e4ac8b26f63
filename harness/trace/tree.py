"""A trace as a tree of runs, and the flat stream that it came from."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from harness import limits
from harness.errors import HarnessError

Event = dict[str, Any]
UNNAMED = ""


class TraceError(HarnessError):
    """Events that do not form a trace."""


class Tree(NamedTuple):
    """Each run's own events in order, without `run` and `seq`. A `delegate` event names a child run."""

    root: str
    runs: dict[str, list[Event]]

    def walk(self) -> Iterator[tuple[str, Event]]:
        """Every event with its run: a child's events come where its `delegate` stands, at any depth."""
        stack = [(self.root, iter(self.runs[self.root]))]
        entered = {self.root}
        while stack:
            run, events = stack[-1]
            for event in events:
                yield run, event
                child = event["child"] if event["type"] == "delegate" else None
                if child in self.runs and child not in entered:
                    entered.add(child)
                    stack.append((child, iter(self.runs[child])))
                    break
            else:
                stack.pop()


def build_tree(events: Iterable[Event]) -> Tree:
    """The one trace that valid `events` form."""
    runs = group_runs(events)
    if not runs:
        raise TraceError("there are no events")
    roots = find_roots(runs)
    # Without a root every run is someone's child, and `_subtree` meets the cycle.
    root = UNNAMED if UNNAMED in runs else next(iter(roots or runs))
    tree = _subtree(runs, root)
    for run in roots:
        if run != root:
            raise TraceError(f'run "{run}" is an orphan: nothing delegates to it')
    for run in runs:
        if run not in tree.runs:
            raise TraceError(f'run "{run}" hangs from a cycle of delegations')
    return tree


def group_runs(events: Iterable[Event]) -> dict[str, list[Event]]:
    grouped: dict[str, list[Event]] = {}
    for event in events:
        grouped.setdefault(event.get("run") or UNNAMED, []).append(event)
    return grouped


def find_roots(runs: dict[str, list[Event]]) -> list[str]:
    """The runs that nothing delegates to."""
    children = {event["child"] for events in runs.values() for event in events if event["type"] == "delegate"}
    return [run for run in runs if run not in children]


def with_delegations(events: list[Event]) -> list[Event]:
    """The events of a stream that was cut, with the delegations that were still to come."""
    roots = sorted(find_roots(group_runs(events)), key=lambda run: run != UNNAMED)
    return [*events, *({"type": "delegate", "run": roots[0], "child": run} for run in roots[1:])]


def _subtree(runs: dict[str, list[Event]], root: str) -> Tree:
    """The trace below `root`, out of grouped events that may hold others too."""
    found: dict[str, list[Event]] = {}
    pending: list[tuple[str, ...]] = [(root,)]
    while pending:
        path = pending.pop()
        run = path[-1]
        if run in path[:-1]:
            raise TraceError("delegations form a cycle: " + " -> ".join(name or "root" for name in path))
        check_depth(len(path) - 1)
        if run in runs and run not in found:
            found[run] = _in_order(run, runs[run])
            children = [event["child"] for event in found[run] if event["type"] == "delegate"]
            pending += [(*path, child) for child in reversed(children)]
    return Tree(root, found)


def check_depth(depth: int) -> None:
    if depth > limits.TRACE_DEPTH:
        raise TraceError(f"sub-agents nest deeper than the limit of {limits.TRACE_DEPTH}")


def seq_order(events: Sequence[Event]) -> list[int]:
    """The positions of one run's events, in order. One without `seq` stays behind the one before it."""
    places, last = [], float("-inf")
    for event in events:
        last = last if (seq := event.get("seq")) is None else seq
        places.append(last)
    return sorted(range(len(events)), key=places.__getitem__)


def _in_order(run: str, events: list[Event]) -> list[Event]:
    seen = set()
    for event in events:
        if (seq := event.get("seq")) is not None:
            if seq in seen:
                raise TraceError(f'run "{run or "root"}" has the duplicate sequence number {seq}')
            seen.add(seq)
    return [
        {key: value for key, value in events[position].items() if key not in ("run", "seq")}
        for position in seq_order(events)
    ]
