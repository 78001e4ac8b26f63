"""One conversation as it goes on: what the user says next, and where in the trace they said it."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from harness.adapters.conversation.simulated_user import SimulatedUser
from harness.suite.conversation import Conversation
from harness.trace.tree import Event
from harness.trace.turns import open_question


class _Message(NamedTuple):
    text: str
    source: str  # the task's key that it came from: "turns", "replies" or "user"


class Dialogue:
    """The user's side of one trial. `between_turns` is called whenever a further turn is about to begin.

    Its methods take all the agent's events so far: flat, with an unnamed root, and without the user's messages.
    """

    def __init__(
        self,
        conversation: Conversation,
        user: SimulatedUser | None = None,
        between_turns: Callable[[], None] = lambda: None,
    ) -> None:
        self._turns, self._replies = list(conversation.turns), list(conversation.replies)
        self._max_turns, self._user, self._between_turns = conversation.max_turns, user, between_turns
        self._marks: dict[int, list[Event]] = {}  # by the number of the agent's steps that came before
        self._start = 0  # of this turn, among those steps
        self.turn = 1
        self.stopped = False  # at max_turns, with more to say

    def reply(self, events: Sequence[Event]) -> str | None:
        """The user's next message after a turn that has ended, or None if the conversation is over."""
        words = _closing_words(_steps(events)[self._start :])
        message = self._scripted_reply(words) or self._unprompted(events)
        return message.text if message and self._begin_turn(events, message) else None

    def answers(self, events: Sequence[Event], questions: Sequence[str]) -> list[str | None] | None:
        """The answer to each question that the agent put through a tool, or None if the conversation is over.

        Asking ends a turn, as it does where an agent asks in plain words.
        """
        asked = {"type": "message", "text": "\n\n".join(questions)}
        self._marks.setdefault(len(_steps(events)), []).append(asked)
        found = [self._scripted_reply(question) for question in questions]
        if not any(found) or (self._user and not self._turns and not all(found)):
            rest = self._unprompted(events)
            found = [message or rest for message in found]
        if not (given := list(dict.fromkeys(filter(None, found)))):
            return None
        together = _Message("\n".join(message.text for message in given), given[0].source)
        return [one.text if one else None for one in found] if self._begin_turn(events, together) else None

    def is_silent(self, events: Sequence[Event]) -> bool:
        """Whether the agent has done nothing in this turn."""
        return len(_steps(events)) <= self._start

    def whole(self, events: Sequence[Event]) -> list[Event]:
        """The events with the user's later messages in their places."""
        merged: list[Event] = []
        marks, count = dict(self._marks), 0
        for event in events:
            if _is_step(event):
                merged += marks.pop(count, ())
                count += 1
            merged.append(event)
        return [*merged, *(event for rest in marks.values() for event in rest)]

    def _scripted_reply(self, words: str) -> _Message | None:
        for reply in self._replies:
            if re.search(reply.when, words):
                self._replies.remove(reply)
                return _Message(reply.say, "replies")
        return None

    def _unprompted(self, events: Sequence[Event]) -> _Message | None:
        """What the user says where no reply matches."""
        if self._turns:
            return _Message(self._turns.pop(0), "turns")
        words = self._user and self._user.speak(self.whole(events))
        return _Message(words, "user") if words else None

    def _begin_turn(self, events: Sequence[Event], message: _Message) -> bool:
        if self.turn >= self._max_turns:
            self.stopped = True
            return False
        self._between_turns()
        self.turn, self._start = self.turn + 1, len(_steps(events))
        mark = {"type": "prompt", "text": message.text, "turn": self.turn, "source": message.source}
        self._marks.setdefault(self._start, []).append(mark)
        return True


def _is_step(event: Event) -> bool:
    """Whether an event is the root agent's own doing. CLIs report usage and denials anew after each turn."""
    return not event.get("run") and event["type"] not in ("usage", "prompt", "approval")


def _steps(events: Sequence[Event]) -> list[Event]:
    return list(filter(_is_step, events))


def _closing_words(steps: Sequence[Event]) -> str:
    """What a turn ends with: its messages since its last call, or else its last one, and any open question."""
    calls = [at for at, event in enumerate(steps) if event["type"] == "tool_call"]
    messages = [at for at, event in enumerate(steps) if event["type"] == "message"]
    closing = [at for at in messages if at > max(calls, default=-1)] or messages[-1:]
    return "\n".join([*filter(None, map(open_question, steps)), *(steps[at]["text"] for at in closing)])
