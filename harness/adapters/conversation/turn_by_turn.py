"""A conversation with an agent that is called once for each turn."""

from dataclasses import replace
from functools import partial

from harness.adapters.conversation.dialogue import Dialogue
from harness.adapters.protocol import Adapter, Reply, Request
from harness.trace.events import validate
from harness.trace.observation import observe
from harness.trace.tree import TraceError, build_tree, with_delegations
from harness.trace.turns import apart_from, flattened


def turn_by_turn(adapter: Adapter, request: Request, dialogue: Dialogue) -> Reply:
    """Call the adapter until the user has no more to say. The reply holds every turn, less the user's messages."""
    so_far, opening = Reply(), {"type": "prompt", "text": request.prompt}
    while True:
        # Kept as it is read now: after a later turn, the CLI's own files would give another reading.
        reply = request.receipt.paid(f"reply {request.turn}", partial(adapter.call, request))
        so_far = _continued(so_far, reply, request.turn)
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
            events = [event for event in flattened(tree) if "run" in event or event["type"] != "prompt"]
            events = events if reply.cumulative else apart_from(earlier.events, events, turn)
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
