"""Collecting events while another program's output is read."""

import re
from typing import Any

from harness.trace.events import validate
from harness.trace.fields import Amount, Record
from harness.trace.skill_loads import skill_at, skills_loaded, skills_printed
from harness.trace.tree import UNNAMED, Event, TraceError, build_tree

_STATUS = re.compile(r"""(?:status(?:_?code)?|code|error|http)\W{0,4}([45]\d\d)\b|\b([45]\d\d) [A-Z]""", re.I)


class Transcript:
    """Flat events, and what a live call needs to know besides. The root's run is UNNAMED.

    A reader that has state of its own is a subclass. `folder` is the name of the folder that holds the skills.
    """

    def __init__(self, folder: str = "skills") -> None:
        self.folder, self.model = folder, ""  # the root's model
        self.events: list[Event] = []
        self.complete = False  # the program's closing record was there
        self.retrying: Event | None = None  # the failure that the program was retrying when the output ended
        self.offered: tuple[str, ...] | None = None  # the skills that the program says it has
        self.calls: dict[tuple[str, str], Event] = {}  # by run and id
        self.children: set[str] = set()

    def add(self, run: str, kind: str, **fields: Any) -> Event:
        event = {"run": run} if run else {}
        event |= {"type": kind, **{key: value for key, value in fields.items() if value is not None}}
        self.events.append(event)
        return event

    def say(self, run: str, words: str) -> None:
        if words.strip():
            self.add(run, "message", text=words)

    def truncate(self, run: str) -> None:
        """Mark a run's latest step, if it is a message, as stopped by the limit of tokens."""
        steps = (event for event in reversed(self.events) if event["type"] != "usage")
        last = next((event for event in steps if event.get("run", UNNAMED) == run), None)
        if last and last["type"] == "message":
            last["truncated"] = True

    def conclude(self, words: str) -> None:
        """Add the answer that a closing record gives, unless it ends in the root's last message."""
        said = [event["text"] for event in self.events if event["type"] == "message" and "run" not in event]
        if not said or not words.strip().endswith(said[-1].strip()):
            self.say(UNNAMED, words)

    def call(self, run: str, call: str, name: str, args: object) -> None:
        """Add a call, once: programs repeat it as its state changes."""
        if (run, call) not in self.calls:
            self.calls[run, call] = self.add(run, "tool_call", id=call, name=name, args=args)

    def result(self, run: str, call: str, output: object, status: str) -> None:
        if status == "denied":
            self.add(run, "approval", calls=[call], decision="denied")
        self.add(run, "tool_result", call=call, output=output, status=status)

    def result_with_loads(self, run: str, call: str, output: str, status: str) -> None:
        """Add a result and the skills that its call loaded, where the names of the agent's tools are not fixed."""
        self.result(run, call, output, status)
        if status == "ok" and (made := self.calls.get((run, call))):
            self.load(run, *skills_loaded(made["name"], made["args"], output, self.folder))

    def delegate(self, run: str, child: str, agent: str = "") -> None:
        """Add a delegation, once: a sub-agent that is given more work stays where it was started."""
        if child not in self.children:
            self.children.add(child)
            self.add(run, "delegate", child=child, agent=agent or None)

    def retract(self, event: Event | None) -> None:
        self.events = [kept for kept in self.events if kept is not event]

    def load(self, run: str, *skills: str | None) -> None:
        for skill in filter(None, skills):
            self.add(run, "skill_load", skill=skill)

    def load_file(self, run: str, path: str) -> None:
        """Add a load if the file that was read is a skill's."""
        self.load(run, skill_at(path, self.folder))

    def load_printed(self, run: str, command: str, output: str, ok: bool, cwd: str = "") -> None:
        """Add a load for each skill that a shell command printed."""
        self.load(run, *skills_printed(command, output, ok, cwd, self.folder))

    def usage(
        self, run: str, model: str, given: Amount = None, written: Amount = None, cost: Amount = None
    ) -> None:
        """Add what is known of the model, the input and output tokens, and the cost in dollars."""
        if model or (given, written, cost) != (None, None, None):
            self.add(
                run, "usage", input_tokens=given, output_tokens=written, cost_usd=cost, model=model or None
            )

    def fail(self, run: str, message: str, status: object = None) -> None:
        self.add(run, "error", **failure(message, status))

    def checked(self) -> list[Event]:
        """The events, if they form a trace. Output that was cut short may have none."""
        events = [validate(event) for event in self.events]
        if events:
            build_tree(events)
        return events

    def whole(self, what: str) -> list[Event]:
        """The events of a file, which nothing but its closing record shows to be all there."""
        if not self.complete or not self.events:
            raise TraceError(f"{what} ends before its result")
        return self.checked()


def failure(message: str, status: object = None) -> Record:
    """The fields of an error event. `status` is the HTTP one, which some programs give only in words."""
    if type(status) is not int:
        status = int(found[1] or found[2]) if (found := _STATUS.search(message)) else None
    return {"message": message.strip() or "unknown error", "status": status}
