"""What `kiro-cli chat --output-format stream-json` prints, and the conversations that it saves."""

import json
from dataclasses import dataclass, field

from harness.trace.fields import Record, content_text, error_text, need, table, tables, text
from harness.trace.formats import kiro_conversation
from harness.trace.skill_loads import skills_loaded
from harness.trace.transcript import Transcript, failure
from harness.trace.tree import UNNAMED, Event, TraceError

_KINDS = ("runStarted", "sessionUpdate", "runFinished", "runError")
_LOAD_TITLE = "Load skill: "


def recognises(records: list[Record]) -> bool:
    return kiro_conversation.recognises(records) or any(map(_in_stream, records))


def _in_stream(record: Record) -> bool:
    return record.get("type") in _KINDS


def to_events(records: list[Record]) -> list[Event]:
    if kiro_conversation.recognises(records):
        return kiro_conversation.read(records[0]).whole("kiro-cli's conversation")
    return read(records).whole("kiro-cli's stream")


def read(records: list[Record], folder: str = "skills") -> Transcript:
    stream = _Stream(folder)
    for record in filter(_in_stream, records):
        data = table(record, "data") or record
        if record["type"] == "sessionUpdate":
            stream.update(text(data, "sessionId"), table(data, "update"))
        elif record["type"] != "runStarted":
            stream.close(data, failed=record["type"] == "runError")
    if not stream.complete:
        stream.flush_all()
    if stream.events:
        stream.usage(UNNAMED, stream.model)  # it counts credits, which are neither tokens nor dollars
    return stream


@dataclass
class _Call:
    run: str
    event: Event
    state: Record = field(default_factory=dict)  # all its updates, merged
    delegates: bool = False
    has_child: bool = False
    done: bool = False


class _Stream(Transcript):
    """Reads Agent Client Protocol updates. V2 gives a sub-agent a session, and V3 a subtask id."""

    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        self.tools: dict[tuple[str, str], _Call] = {}  # by session and id
        self.sessions: dict[str, str] = {"": UNNAMED}
        self.subtasks: dict[str, _Call] = {}
        self.speaking: dict[tuple[str, str], list[str]] = {}  # chunks so far, by run and type of event

    def update(self, session: str, update: Record) -> None:
        kind, meta = need(update, "sessionUpdate", "a session update"), table(update, "_meta", "kiro")
        if session not in self.sessions:
            self.sessions[session] = self._child(session, None) if self._waiting() else UNNAMED
        if kind in ("agent_message_chunk", "user_message_chunk"):
            event = "prompt" if kind == "user_message_chunk" else "message"
            chunks = self.speaking.setdefault((self._run(session, meta), event), [])
            chunks.append(text(update, "content", "text"))
            self.retrying = None
        elif kind in ("tool_call", "tool_call_update"):
            self._tool(session, update, meta)
            self.retrying = None
        elif kind == "config_option_update":
            for option in tables(update, "configOptions"):
                if option.get("id") == "model":
                    self.model = text(option, "currentValue")
        elif meta.get("kind") == "display_error":
            self.retrying = failure(text((table(meta, "displayError") or meta).get("message")))

    def _waiting(self) -> list[_Call]:
        return [call for call in self.tools.values() if call.delegates and not call.done]

    def _run(self, session: str, meta: Record) -> str:
        if subtask := text(meta, "agentSubtaskId"):
            return self._child(subtask, self.subtasks.get(subtask))
        return self.sessions[session]

    def _child(self, run: str, owner: _Call | None) -> str:
        if run not in self.children:
            owner = owner or next(reversed(self._waiting()), None)
            agent = text(owner.event, "args", "name") if owner else ""
            self.delegate(owner.run if owner else UNNAMED, run, agent)
            if owner:
                owner.has_child = True
        return run

    def _tool(self, session: str, update: Record, meta: Record) -> None:
        call_id, spawns = need(update, "toolCallId", "a tool call"), meta.get("kind") == "agent-subtask"
        if not (call := self.tools.get((session, call_id))):
            run = self.sessions[session] if spawns else self._run(session, meta)
            self._flush(run)
            event = self.add(run, "tool_call", id=call_id, name="")
            call = self.tools[session, call_id] = _Call(run, event)
        if spawns:  # the call carries its child's id, which changes once the child starts
            self.subtasks[text(meta, "agentSubtaskId") or call_id] = call
        state = call.state
        state |= {key: value for key, value in {**meta, **update}.items() if value is not None}
        names = [state.get("toolName"), state.get("name"), call.event["name"], state.get("title"), "unknown"]
        call.event |= {"name": next(filter(None, map(text, names))), "args": table(state, "rawInput")}
        call.delegates |= spawns or kiro_conversation.delegates(call.event["name"], call.event["args"])
        if state.get("status") in ("completed", "failed") and not call.done:
            self._finish(call)

    def _finish(self, call: _Call) -> None:
        state, output, ok = call.state, _output(call.state), call.state["status"] == "completed"
        denied = state.get("policyDenial") or state.get("failureReason") == "denied"
        if ok:
            self._note_unseen_child(call)
        call.done = True
        self.result(call.run, call.event["id"], output, "ok" if ok else "denied" if denied else "error")
        if ok and (title := text(state, "title")).startswith(_LOAD_TITLE):
            self.load(call.run, title.removeprefix(_LOAD_TITLE).strip())
        elif ok:  # V3 names no tools, but tells their kind
            tool = state["kind"] if state.get("kind") in ("read", "execute") else call.event["name"]
            args = call.event["args"] or {"paths": [at.get("path") for at in tables(state, "locations")]}
            self.load(call.run, *skills_loaded(tool, args, output, self.folder))

    def _note_unseen_child(self, call: _Call) -> None:
        """Record a sub-agent that the stream leaves out, so that the trace shows as incomplete."""
        if call.delegates and not call.has_child:
            self._child(f"subagent-{call.event['id']}", call)

    def _flush(self, run: str) -> None:
        if prompt := "".join(self.speaking.pop((run, "prompt"), ())):
            self.add(run, "prompt", text=prompt)
        self.say(run, "".join(self.speaking.pop((run, "message"), ())))

    def flush_all(self) -> None:
        for call in self._waiting():
            self._note_unseen_child(call)
        for run, _ in list(self.speaking):
            self._flush(run)

    def close(self, data: Record, *, failed: bool) -> None:
        streamed = "".join(self.speaking.get((UNNAMED, "message"), ())).strip()
        status = "error" if failed else need(data, "status", "runFinished")
        for call in self.tools.values():
            if status == "success" and "status" not in call.state:  # a failure would have been reported
                call.state["status"] = "completed"
                self._finish(call)
        self.flush_all()
        self.complete, final = True, text(data, "finalText")
        if status != "success" or data.get("stopReason") == "cancelled":
            cause = text(data, "message") or error_text(data)
            ending = f"the run ended with {status} ({text(data, 'stopReason') or 'no reason given'})"
            self.fail(UNNAMED, cause or (self.retrying or {}).get("message") or ending)
        elif self.retrying:  # the last word was a failure, whatever the status says
            self.fail(UNNAMED, self.retrying["message"])
        elif data.get("finalTextTruncated"):
            if not streamed:
                raise TraceError("the answer is truncated and was not streamed")
        elif not (streamed and final.strip().endswith(streamed)):  # it may join all of the turn's messages
            self.say(UNNAMED, final)
        if all(event["type"] == "prompt" for event in self.events):
            raise TraceError("the run has no answer and no tool call")


def _output(state: Record) -> str:
    raw = state.get("rawOutput")
    return (
        content_text([table(item, "content") for item in tables(state, "content")])
        or kiro_conversation.output_text(table(raw).get("items"))
        or text(raw)
        or text(raw, "output")
        or (json.dumps(raw, ensure_ascii=False) if raw else "")
    )
