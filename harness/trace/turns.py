"""The turns of a conversation. Each but the first begins with a `prompt` event of the root that has its number."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from harness.trace.observation import Observation, observe
from harness.trace.tree import UNNAMED, Event, Tree, build_tree

_QUESTION = re.compile(r"[?？؟][\W_]*$", re.M)
_CLOSING_LINES = 8  # a question is often followed by its options
_ASKS_AND_GOES_ON = "request_user_input"  # Codex's tools, whose questions wait for the next turn


def begins_later_turn(event: Event) -> bool:
    return event["type"] == "prompt" and type(turn := event.get("turn")) is int and turn > 1


def count_turns(tree: Tree) -> int:
    return 1 + sum(map(begins_later_turn, tree.runs[tree.root]))


def during(observation: Observation, turn: int) -> Observation:
    """What one turn shows. A turn that never came shows nothing."""
    tree, now = observation.tree, 1
    own: list[Event] = []
    calls = set()
    for event in tree.runs[tree.root]:
        now += begins_later_turn(event)
        if now == turn and event["type"] == "tool_call":
            calls.add(event.get("id"))
        # A question's result, and the news of a denial, may come after the turn of their call.
        if (
            now == turn
            or event["type"] == "approval"
            or (event["type"] == "tool_result" and event.get("call") in calls)
        ):
            own.append(event)
    return replace(observe(Tree(tree.root, tree.runs | {tree.root: own})), error=observation.error)


def ends_on_question(answer: str) -> bool:
    lines = [line for line in answer.splitlines() if line.strip()]
    return any(map(_QUESTION.search, lines[-_CLOSING_LINES:]))


def open_question(event: Event) -> str | None:
    """What an event asks of the user, if it is a call that leaves its question open."""
    asks = event["type"] == "tool_call" and event["name"].startswith(_ASKS_AND_GOES_ON)
    return json.dumps(event.get("args"), ensure_ascii=False) if asks else None


def flattened(tree: Tree) -> list[Event]:
    """A trace's events in order, with an unnamed root."""
    return [event | ({} if run == tree.root else {"run": run}) for run, event in tree.walk()]


def joined(turns: Sequence[Tree], totals: Sequence[Event] = ()) -> Tree:
    """One trace of a conversation whose turns were read as traces of their own. `totals` are its usage events."""
    events: list[Event] = []
    for tree in turns:
        number, own = (
            sum(event["type"] == "prompt" and "run" not in event for event in events) + 1,
            flattened(tree),
        )
        if events:
            own = [
                event | {"turn": number} if event["type"] == "prompt" and "run" not in event else event
                for event in own
            ]
        events += apart_from(events, own, number)
    return build_tree(
        [*events, *({key: x for key, x in one.items() if key not in ("run", "seq")} for one in totals)]
    )


def apart_from(earlier: Sequence[Event], events: list[Event], turn: int) -> list[Event]:
    """The events, with another name for each call or sub-agent whose name an earlier turn has used."""
    calls = {event.get("id") for event in earlier if event["type"] == "tool_call"} - {None}
    runs = {event.get("run", UNNAMED) for event in earlier} - {UNNAMED}
    taken = {"id": calls, "call": calls, "run": runs, "child": runs}

    def renamed(event: Event) -> Event:
        names = {key: f"{event[key]}@{turn}" for key in taken if str(event.get(key)) in taken[key]}
        if event["type"] == "approval":
            return (
                event
                | names
                | {"calls": [f"{c}@{turn}" if str(c) in calls else c for c in event.get("calls", ())]}
            )
        return ({"agent": event["child"]} if "child" in names else {}) | event | names

    return list(map(renamed, events))
