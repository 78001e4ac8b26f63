"""How a task sets up the agent's session, beside its prompt. Cases of `claude plugin eval` have such options."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple


class SessionOptions(NamedTuple):
    """Tools go by Claude Code's names."""

    system_prompt: str = ""  # added to the agent's own
    history: str = ""  # a saved session of Claude Code, which the prompt continues
    tools: tuple[str, ...] = ()  # the only built-in ones that it has; none means its usual ones
    denied_tools: tuple[str, ...] = ()
    max_steps: int = 0  # requests to the model
    env: Mapping[str, str] = {}

    @property
    def key(self) -> dict[str, Any]:
        """Those that are set, for a trial's key."""
        return {name: value for name, value in self._asdict().items() if value}


def history_as_text(history: str) -> str:
    """A saved session's messages and tool calls, for an agent that cannot resume it. Empty if it has none."""
    said: list[str] = []
    for line in history.split("\n"):
        with contextlib.suppress(ValueError, RecursionError):  # Claude Code passes over such a line too
            match json.loads(line):
                case {"isSidechain": True}:
                    pass
                case {"type": "user" | "assistant" as role, "message": {"content": content}}:
                    said += _in_words("User" if role == "user" else "You", content)
    return "\n\n".join(said)


def _in_words(speaker: str, content: Any) -> Iterator[str]:
    for block in content if isinstance(content, list) else [content]:
        match block:
            case str(text) | {"type": "text", "text": str(text)}:
                yield f"{speaker}: {text}"
            case {"type": "tool_use", "name": name, "input": given}:
                yield f"You called {name}: {json.dumps(given, ensure_ascii=False)}"
            case {"type": "tool_result", "content": result}:
                yield from _in_words("It returned", result)
