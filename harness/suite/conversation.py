"""The user's side of a conversation, as a task writes it."""

from typing import Any, NamedTuple

DEFAULT_MAX_TURNS = 8


class ScriptedReply(NamedTuple):
    when: str  # a pattern, looked for in what the agent said last
    say: str


class Conversation(NamedTuple):
    """What the user says after a task's prompt. A turn is one message of theirs, with the agent's work on it."""

    turns: tuple[str, ...] = ()  # always sent, in order
    replies: tuple[ScriptedReply, ...] = ()
    user: str = ""  # the brief of a simulated user
    max_turns: int = DEFAULT_MAX_TURNS

    @property
    def script(self) -> dict[str, Any]:
        """All that shapes the user's messages, for keys. `max_turns` is a limit, as a timeout is, and stays out."""
        parts = {"turns": self.turns, "replies": self.replies, "user": self.user}
        return {name: part for name, part in parts.items() if part}


def default_max_turns(scripted: int) -> int:
    """The limit for a task that names none. It leaves room for its `scripted` turns and replies."""
    return max(DEFAULT_MAX_TURNS, 1 + scripted)
