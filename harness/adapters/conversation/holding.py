"""Holding one trial's conversation to its end, and saying how it went."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from harness.adapters.conversation.dialogue import Dialogue
from harness.adapters.conversation.simulated_user import UserCall
from harness.adapters.conversation.turn_by_turn import turn_by_turn
from harness.adapters.protocol import Adapter, Reply, Request
from harness.store.file_changes import FileChange
from harness.store.secrets import Redactor


class Exchange(NamedTuple):
    """What a conversation adds to a call's result."""

    earlier_changes: Sequence[Sequence[FileChange]] = ()  # as they stood after each turn but the last
    user_calls: Sequence[UserCall] = ()
    user_failure: str | None = None

    def redacted(self, redact: Redactor) -> "Exchange":
        """A copy with the simulated user's words redacted. The changed files are redacted already."""
        calls = [
            call._replace(
                prompt=redact.text(call.prompt),
                reply=redact.text(call.reply),
                error=call.error and redact.message(call.error),
            )
            for call in self.user_calls
        ]
        return Exchange(self.earlier_changes, calls, self.user_failure and redact.message(self.user_failure))


def converse(adapter: Adapter, request: Request, dialogue: Dialogue) -> Reply:
    """The reply for a whole conversation, with the user's later messages among its events."""
    if adapter.conversations == "by itself":
        reply = adapter.call(replace(request, dialogue=dialogue))
    else:
        reply = turn_by_turn(adapter, request, dialogue)
    if dialogue.turn > 1 and reply.error:
        reply = replace(reply, error=f"in turn {dialogue.turn}: {reply.error}")
    elif dialogue.turn > 1 and dialogue.is_silent(reply.events):
        how = f"timed out after {request.timeout:g} s" if reply.ending == "timeout" else "ended"
        reply = replace(reply, error=f"turn {dialogue.turn} {how} without an answer or any other activity")
    is_stopped = dialogue.stopped and reply.ending == "finished"
    return replace(
        reply, events=dialogue.whole(reply.events), ending="max_turns" if is_stopped else reply.ending
    )
