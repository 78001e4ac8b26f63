"""What `agy --output-format stream-json` prints, and the transcript that it keeps of each conversation."""

import re
from collections import deque
from collections.abc import Callable

from harness import limits
from harness.trace.formats.fields import (
    Record,
    content_text,
    decoded,
    error_text,
    need,
    table,
    tables,
    text,
    total,
)
from harness.trace.formats.skill_loads import skills_loaded
from harness.trace.formats.transcript import Transcript, failure
from harness.trace.tree import UNNAMED, Event, TraceError

Logs = Callable[[str], list[Record]]
"""From a conversation's id to the records of its transcript, or none."""

_KINDS = ("init", "step_update", "result")
_DENIED = re.compile(r"denied permission|permission check failed|(?:auto|soft)-denied|denied by", re.I)
_REQUEST = re.compile(r"\A\s*<USER_REQUEST>\n?(.*?)\n?</USER_REQUEST>", re.S)
_CHILD = re.compile(r'"conversation_?id":\s*"([\w-]+)"', re.I)


def recognises(records: list[Record]) -> bool:
    return any(map(_in_stream, records)) or any(
        record.get("type") in ("USER_INPUT", "PLANNER_RESPONSE") and "source" in record for record in records
    )


def _in_stream(record: Record) -> bool:
    """Whether a record is the stream's. Its fields lie below the event's name, or beside it."""
    if record.get("event") not in _KINDS:
        return False
    return isinstance(record.get(record["event"]), dict) or ("type" not in record and len(record) > 1)


def to_events(records: list[Record]) -> list[Event]:
    if any(map(_in_stream, records)):
        return read(records).whole("agy's stream")
    reader = _Reader(lambda _: [], "skills")
    reader.transcript.complete = reader.log(UNNAMED, records, depth=0)
    return reader.transcript.whole("agy's transcript")


def read(records: list[Record], logs: Logs = lambda _: [], folder: str = "skills") -> Transcript:
    reader, model, result = _Reader(logs, folder), "", None
    steps: dict[tuple[str, object], Record] = {}
    chunks: dict[tuple[str, object], list[str]] = {}
    for position, record in enumerate(filter(_in_stream, records)):
        body = table(record, record["event"]) or record
        if record["event"] == "init":
            model = text(body.get("model"))
        elif record["event"] == "result":
            result = body
        else:  # a step is reported again as its state changes
            index = body["step_index"] if type(body.get("step_index")) is int else f"at-{position}"
            key = text(body.get("conversation_id")), index
            known = steps.setdefault(key, {})
            known |= {**body, "tool_info": table(known, "tool_info") | table(body, "tool_info")}
            chunks.setdefault(key, []).append(text(body.get("text_delta")))
    reader.streamed = {conversation for conversation, _ in steps}
    answered = bool(text(table(result).get("response")).strip())
    for (conversation, number), step in steps.items():
        if answered:  # a step that never told its state did not fail
            step.setdefault("state", "DONE")
        run = conversation if conversation in reader.transcript.children else UNNAMED
        reader.step(run, f"step-{number}", step, "".join(chunks[conversation, number]))
    if result is not None:
        reader.close(result)
    if reader.transcript.events:
        usages = [table(step, "usage") for step in steps.values()]
        reader.add_usage([table(result, "usage")] if table(result, "usage") else usages, model)
    return reader.transcript


class _Reader:
    def __init__(self, logs: Logs, folder: str) -> None:
        self.transcript, self.logs, self.folder = Transcript(), logs, folder
        self.streamed: set[str] = set()

    def step(self, run: str, call: str, step: Record, words: str) -> None:
        transcript, kind, info = self.transcript, need(step, "step_type", "a step"), step["tool_info"]
        if kind == "error_message":
            transcript.retrying = failure(words or error_text(step) or "an API error")
        elif kind == "agent_response" and words.strip():
            transcript.say(run, words)
            transcript.retrying = None
        elif kind in ("tool", "subagent") or info:
            transcript.retrying = None
            name = text(step.get("tool_name")) or text(info.get("name")) or kind
            transcript.call(run, call, name, table(info, "parameters") or table(step, "subagent_info"))
            failed = step.get("state") in ("ERROR", "CANCELED") or bool(info.get("error"))
            if (kind == "subagent" or name == "invoke_subagent") and not failed:
                for number, child in enumerate(tables(table(step, "subagent_info").get("subagents")) or [{}]):
                    conversation = text(child.get("conversation_id")) or f"{run}{call}-{number}"
                    self._delegate(run, conversation, text(child.get("type_name")), depth=1)
            if failed or step.get("state") == "DONE":
                self._result(run, call, error_text(info) or text(info.get("output")), failed)

    def _result(self, run: str, call: str, output: str, failed: bool) -> None:
        status = "ok" if not failed else "denied" if _DENIED.search(output) else "error"
        self.transcript.result(run, call, output, status)
        if not failed:
            made = self.transcript.calls[run, call]
            self.transcript.load(run, *skills_loaded(made["name"], made["args"], output, self.folder))

    def _delegate(self, run: str, child: str, agent: str, depth: int) -> None:
        if depth > limits.TRACE_DEPTH:
            raise TraceError(f"sub-agents nest deeper than the limit of {limits.TRACE_DEPTH}")
        if child not in self.transcript.children:
            self.transcript.delegate(run, child, agent)
            if child not in self.streamed:
                self.log(child, self.logs(child), depth)

    def log(self, run: str, records: list[Record], depth: int) -> bool:
        """Add a transcript, and say whether it ends in an answer. Results follow their calls in order."""
        transcript, answered = self.transcript, False
        waiting: deque[str] = deque()
        for position, record in enumerate(records):
            kind, content = record.get("type"), content_text(record.get("content"))
            if kind == "USER_INPUT":
                transcript.add(
                    run, "prompt", text=found[1] if (found := _REQUEST.match(content)) else content
                )
                answered = False
            elif kind == "PLANNER_RESPONSE":
                transcript.say(run, content)
                uses = {f"log-{position}-{n}": use for n, use in enumerate(tables(record.get("tool_calls")))}
                for call, use in uses.items():
                    args = {key: _unquoted(value) for key, value in table(use, "args").items()}
                    transcript.call(run, call, need(use, "name", "a tool call"), args)
                waiting, answered = deque(uses), bool(content.strip()) and not uses
            elif waiting and (record.get("source") == "MODEL" or kind == "ERROR_MESSAGE"):
                call = waiting.popleft()
                failed = kind == "ERROR_MESSAGE" or record.get("status") in ("ERROR", "CANCELED")
                if transcript.calls[run, call]["name"] == "invoke_subagent" and not failed:
                    for child in _CHILD.findall(content) or [f"{run}{call}"]:
                        self._delegate(run, child, "", depth + 1)
                self._result(run, call, error_text(record) or content, failed)
            elif kind == "ERROR_MESSAGE":
                transcript.fail(run, error_text(record) or content)
        return answered

    def close(self, result: Record) -> None:
        transcript = self.transcript
        transcript.complete = True
        own = [event for event in transcript.events if "run" not in event]
        response = text(result.get("response"))
        if (status := need(result, "status", "the result")) != "SUCCESS":
            transcript.fail(UNNAMED, error_text(result) or f"the run ended with {status}")
        elif response.strip():  # it joins all of the turn's messages
            transcript.conclude(response)
        elif transcript.retrying:
            transcript.fail(UNNAMED, transcript.retrying["message"])
        elif denials := tables(result.get("denied_actions")):
            self._deny(own, denials[-1])
        elif not own:
            raise TraceError("the run has no answer and no tool call")

    def _deny(self, own: list[Event], denial: Record) -> None:
        """Mark the last call as denied. A denial ends the run as a success, at times without saying which."""
        if any(event.get("status") == "denied" for event in own):
            return
        if not (call := next((event["id"] for event in reversed(own) if event["type"] == "tool_call"), None)):
            self.transcript.call(UNNAMED, call := "denied", text(denial.get("action")) or "unknown", {})
        self.transcript.result(UNNAMED, call, None, "denied")

    def add_usage(self, usages: list[Record], model: str) -> None:
        """Add the totals. Its input leaves out cached tokens, and after a failure it prints 0 for unknown."""
        read = total(*(usage.get(key) for usage in usages for key in ("input_tokens", "cache_read_tokens")))
        written = total(*(usage.get("output_tokens") for usage in usages))
        self.transcript.usage(model=model, input_tokens=read or None, output_tokens=written or None)


def _unquoted(value: object) -> object:
    """An argument's value, which the short transcript holds as JSON text."""
    return decoded(value) if text(value).startswith('"') else value
