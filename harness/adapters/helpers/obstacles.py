"""Where the harness stood in an agent's way. Such a trial is no data."""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from harness.trace.fields import text
from harness.trace.tree import Event
from harness.wording import one_line

_SHOWN = 200  # characters of a call's subject, and of its result
_SUBJECTS = ("file_path", "filePath", "path", "command", "cmd", "url")


class Obstacle(NamedTuple):
    cause: str
    cure: str
    denied: bool = True  # by our permissions, which another machine would do too


class FailedCall(NamedTuple):
    """A tool call that did not succeed."""

    call: str
    name: str
    args: object
    output: str
    status: str

    def denial(self, cure: str, why: str = "") -> Obstacle:
        """This call as one that our permissions denied. `why` is the telling part of its output."""
        subject = next(filter(None, (text(self.args, key) for key in _SUBJECTS)), "")
        what = f"{self.name} {json.dumps(_brief(subject), ensure_ascii=False)}" if subject else self.name
        return Obstacle(f"the harness's permissions denied {what} ({_brief(why or self.output)})", cure)


def failed_calls(events: Iterable[Event]) -> Iterator[FailedCall]:
    calls: dict[tuple[str, str], Event] = {}
    for event in events:
        if event["type"] == "tool_call":
            calls[text(event, "run"), text(event, "id")] = event
        elif event["type"] == "tool_result" and event.get("status") in ("denied", "error"):
            made = calls.get((text(event, "run"), call := text(event, "call")), {})
            yield FailedCall(
                call, text(made, "name"), made.get("args"), text(event, "output"), event["status"]
            )


def _brief(words: str) -> str:
    words = one_line(words).rstrip(".")
    return words if len(words) <= _SHOWN else f"{words[:_SHOWN]}…"
