"""A conversation with an agent that is called once for each turn."""

from collections.abc import Sequence
from dataclasses import replace

from harness.adapters.conversation.dialogue import Dialogue
from harness.adapters.protocol import Adapter, Reply, Request
from harness.trace.events import validate
from harness.trace.observation import observe
from harness.trace.tree import UNNAMED, Event, TraceError, build_tree, with_delegations


def turn_by_turn(adapter: Adapter, request: Request, dialogue: Dialogue) -> Reply:
    """Call the adapter until the user has no more to say. The reply holds every turn, less the user's messages."""
    so_far, opening = Reply(), {"type": "prompt", "text": request.prompt}
    while True:
        so_far = _continued(so_far, adapter.call(request), request.turn)
        if (
            so_far.error
            or so_far.ending != "finished"
            or (request.turn > 1 and dialogue.is_silent(so_far.events))
        ):
            return so_far
        if (message := dialogue.reply(so_far.events)) is None:
            return so_far
        history = (opening, *dialogue.whole(so_far.events))[:-1]
        request = replace(request, prompt=message, turn=dialogue.turn, history=history)


def _continued(earlier: Reply, reply: Reply, turn: int) -> Reply:
    """One reply for the `earlier` turns and this one. A failed turn keeps its events, since they hold its cost."""
    events, error = reply.events, reply.error
    try:
        if events and not error:
            events = [validate(event) for event in events]
            tree = build_tree(events if reply.ending == "finished" else with_delegations(events))
            error = observe(tree).error
            events = [
                event | ({} if run == tree.root else {"run": run})
                for run, event in tree.walk()
                if run != tree.root or event["type"] != "prompt"
            ]
            events = events if reply.cumulative else _apart_from(earlier.events, events, turn)
    except TraceError as fault:
        error = f"its events do not form a trace: {fault}"
    separator = b"" if earlier.raw.endswith(b"\n") or not earlier.raw else b"\n"
    return replace(
        reply,
        events=events if reply.cumulative and events else [*earlier.events, *events],
        raw=earlier.raw + separator + reply.raw,
        error=error,
        offered=reply.offered if turn == 1 else earlier.offered,
        blind=tuple(dict.fromkeys((*earlier.blind, *reply.blind))),
    )


def _apart_from(earlier: Sequence[Event], events: list[Event], turn: int) -> list[Event]:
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
