"""What `agy --output-format stream-json` prints, and the transcript that it keeps of each conversation."""

import re
from collections import deque
from collections.abc import Callable

from harness.trace.fields import Record, content_text, decoded, error_text, need, summed, table, tables, text
from harness.trace.transcript import Transcript, failure
from harness.trace.tree import UNNAMED, Event, TraceError, check_depth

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
    reader.complete = reader.log(UNNAMED, records, depth=0)
    return reader.whole("agy's transcript")


def read(records: list[Record], logs: Logs = lambda _: [], folder: str = "skills") -> Transcript:
    reader, result = _Reader(logs, folder), None
    steps: dict[tuple[str, object], Record] = {}
    chunks: dict[tuple[str, object], list[str]] = {}
    for position, record in enumerate(filter(_in_stream, records)):
        body = table(record, record["event"]) or record
        if record["event"] == "init":
            reader.model = text(body, "model")
        elif record["event"] == "result":
            result = body
        else:  # a step is reported again as its state changes
            index = body["step_index"] if type(body.get("step_index")) is int else f"at-{position}"
            key = text(body, "conversation_id"), index
            known = steps.setdefault(key, {})
            known |= {**body, "tool_info": table(known, "tool_info") | table(body, "tool_info")}
            chunks.setdefault(key, []).append(text(body, "text_delta"))
    reader.streamed = {conversation for conversation, _ in steps}
    answered = bool(text(result, "response").strip())
    for (conversation, number), step in steps.items():
        if answered:  # a step that never told its state did not fail
            step.setdefault("state", "DONE")
        run = conversation if conversation in reader.children else UNNAMED
        reader.step(run, f"step-{number}", step, "".join(chunks[conversation, number]))
    if result is not None:
        reader.close(result)
    if reader.events:  # its input leaves out cached tokens, and after a failure it prints 0 for unknown
        overall = table(result, "usage")
        usages = [overall] if overall else [table(step, "usage") for step in steps.values()]
        given, written = summed(usages, "input_tokens", "cache_read_tokens"), summed(usages, "output_tokens")
        reader.usage(UNNAMED, reader.model, given or None, written or None)
    return reader


class _Reader(Transcript):
    def __init__(self, logs: Logs, folder: str) -> None:
        super().__init__(folder)
        self.logs = logs
        self.streamed: set[str] = set()

    def step(self, run: str, call: str, step: Record, words: str) -> None:
        kind, info = need(step, "step_type", "a step"), step["tool_info"]
        if kind == "error_message":
            self.retrying = failure(words or error_text(step) or "an API error")
        elif kind == "agent_response" and words.strip():
            self.say(run, words)
            self.retrying = None
        elif kind in ("tool", "subagent") or info:
            self.retrying = None
            name = text(step, "tool_name") or text(info, "name") or kind
            self.call(run, call, name, table(info, "parameters") or table(step, "subagent_info"))
            failed = step.get("state") in ("ERROR", "CANCELED") or bool(info.get("error"))
            if (kind == "subagent" or name == "invoke_subagent") and not failed:
                for number, child in enumerate(tables(step, "subagent_info", "subagents") or [{}]):
                    conversation = text(child, "conversation_id") or f"{run}{call}-{number}"
                    self._delegate(run, conversation, text(child, "type_name"), depth=1)
            if failed or step.get("state") == "DONE":
                self._result(run, call, error_text(info) or text(info, "output"), failed)

    def _result(self, run: str, call: str, output: str, failed: bool) -> None:
        status = "ok" if not failed else "denied" if _DENIED.search(output) else "error"
        self.result_with_loads(run, call, output, status)

    def _delegate(self, run: str, child: str, agent: str, depth: int) -> None:
        check_depth(depth)
        if child not in self.children:
            self.delegate(run, child, agent)
            if child not in self.streamed:
                self.log(child, self.logs(child), depth)

    def log(self, run: str, records: list[Record], depth: int) -> bool:
        """Add a transcript, and say whether it ends in an answer. Results follow their calls in order."""
        answered = False
        waiting: deque[str] = deque()
        for position, record in enumerate(records):
            kind, content = record.get("type"), content_text(record, "content")
            if kind == "USER_INPUT":
                request = _REQUEST.match(content)
                self.add(run, "prompt", text=request[1] if request else content)
                answered = False
            elif kind == "PLANNER_RESPONSE":
                self.say(run, content)
                uses = {f"log-{position}-{n}": use for n, use in enumerate(tables(record, "tool_calls"))}
                for call, use in uses.items():
                    args = {key: _unquoted(value) for key, value in table(use, "args").items()}
                    self.call(run, call, need(use, "name", "a tool call"), args)
                waiting, answered = deque(uses), bool(content.strip()) and not uses
            elif waiting and (record.get("source") == "MODEL" or kind == "ERROR_MESSAGE"):
                call = waiting.popleft()
                failed = kind == "ERROR_MESSAGE" or record.get("status") in ("ERROR", "CANCELED")
                if self.calls[run, call]["name"] == "invoke_subagent" and not failed:
                    for child in _CHILD.findall(content) or [f"{run}{call}"]:
                        self._delegate(run, child, "", depth + 1)
                self._result(run, call, error_text(record) or content, failed)
            elif kind == "ERROR_MESSAGE":
                self.fail(run, error_text(record) or content)
        return answered

    def close(self, result: Record) -> None:
        self.complete = True
        own = [event for event in self.events if "run" not in event]
        response = text(result, "response")
        if (status := need(result, "status", "the result")) != "SUCCESS":
            self.fail(UNNAMED, error_text(result) or f"the run ended with {status}")
        elif response.strip():  # it joins all of the turn's messages
            self.conclude(response)
        elif self.retrying:
            self.fail(UNNAMED, self.retrying["message"])
        elif denials := tables(result, "denied_actions"):
            self._deny(own, denials[-1])
        elif not own:
            raise TraceError("the run has no answer and no tool call")

    def _deny(self, own: list[Event], denial: Record) -> None:
        """Mark the last call as denied. A denial ends the run as a success, at times without saying which."""
        if any(event.get("status") == "denied" for event in own):
            return
        if not (call := next((event["id"] for event in reversed(own) if event["type"] == "tool_call"), None)):
            self.call(UNNAMED, call := "denied", text(denial, "action") or "unknown", {})
        self.result(UNNAMED, call, None, "denied")


def _unquoted(value: object) -> object:
    """An argument's value, which the short transcript holds as JSON text."""
    return decoded(value) if text(value).startswith('"') else value
