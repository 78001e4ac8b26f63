"""A session that Codex saved as `sessions/**/rollout-*.jsonl`, with its sub-agents' files appended."""

import re
from pathlib import Path

from harness.trace.fields import Record, content_text, decoded, need, table, text, total
from harness.trace.formats import codex_early, codex_stream
from harness.trace.skill_loads import skill_at
from harness.trace.transcript import Transcript
from harness.trace.tree import UNNAMED, Event, TraceError

_SKILL = re.compile(r"<skill>\s*<name>(.+?)</name>(?:\s*<path>(.+?)</path>)?")
_LISTED = re.compile(r"^- (\S+):(?:.*\(file: .*?([^/\\\n]+)[/\\]SKILL\.md\)$)?", re.M)
_SKILL_LIST = re.compile(r"^### Available skills\n(.*?)(?=^#|^</|\Z)", re.M | re.S)
_EXIT = re.compile(r'^(?:Process exited with code|Exit code:) (-?\d+)|"exit_code": ?(-?\d+)', re.M)
_REFUSAL = re.compile(
    r"(?:Script failed.*?Script error:\s*)?(?:patch rejected|approval policy is|[\w ]*rejected by)", re.S
)
_FAILURE = (
    *("Script failed", "unsupported call", "failed to parse", "apply_patch verification failed"),
    *("failed in sandbox", "execution error", "tool call error", "error: Failed to", "aborted"),
)
_SHELLS = ("exec_command", "shell", "shell_command", "local_shell", "container.exec")
_EDITOR_CONTEXT = re.compile(r"\A# Context from my IDE setup:.*?^## My request for Codex:\s*", re.M | re.S)
_UNFINISHED = "the turn was stopped before its result"


def recognises(records: list[Record]) -> bool:
    headers = (record.get("type") == "session_meta" and "payload" in record for record in records)
    return any(headers) or codex_early.recognises(records)


def companions(path: Path) -> list[Path]:
    """The files of the threads that this one started, at any depth. They may lie under a later day."""
    top = next((folder for folder in path.absolute().parents[:4] if folder.name == "sessions"), None)
    others = top.rglob("rollout-*.jsonl") if top else path.parent.glob("rollout-*.jsonl")
    started = path.name[: len("rollout-2000-01-01")] if path.name.startswith("rollout-2") else ""
    headers = {other: _header(other) for other in sorted(others) if other.name >= started}
    found, parents = [], {text(_header(path).get("id"))} - {""}
    while children := [other for other, header in headers.items() if _parent(header) in parents]:
        parents = {text(headers.pop(child).get("id")) for child in children} - {""}
        found += children
    return found


def _header(path: Path) -> Record:
    try:
        with path.open(encoding="utf-8", errors="replace") as file:
            return table(decoded(file.readline()), "payload")
    except OSError:
        return {}


def _parent(header: Record) -> str:
    return text(header, "source", "subagent", "thread_spawn", "parent_thread_id")


def to_events(records: list[Record]) -> list[Event]:
    transcript = read(codex_early.wrapped(records) if codex_early.recognises(records) else records)
    own = [event["type"] for event in transcript.events if "run" not in event]
    if not transcript.complete and own.count("prompt") > 1:  # the earlier turns are whole
        transcript.fail(UNNAMED, _UNFINISHED)
        transcript.complete = True
    return transcript.whole("Codex's session")


def read(records: list[Record], root: str | None = None) -> Transcript:
    """The trace of the thread `root`, by default the first."""
    threads = _threads(records)
    transcript = Transcript()
    root = root or next(iter(threads), "")
    pending = [root]
    while pending:
        if (name := pending.pop(0)) not in threads:
            continue
        records = threads.pop(name)
        thread = _Thread(transcript, UNNAMED if name == root else name, records)
        for record in records:
            thread.take(record)
        thread.close()
        pending += thread.children
    return transcript


def _threads(records: list[Record]) -> dict[str, list[Record]]:
    """Each thread's own records. A forked one begins with a copy of its parent's history."""
    threads: dict[str, list[Record]] = {}
    header: Record = {}
    for record in records:
        if record.get("type") == "session_meta":
            name = need(table(record, "payload"), "id", "a session's header")
            if not record.get("ordinal") and name != header.get("forked_from_id"):
                header = record["payload"]
                threads.setdefault(name, [])
        elif not header:
            raise TraceError("a Codex session does not begin with its header")
        else:
            first_own = total(header.get("subagent_history_start_ordinal")) or 0
            if (total(record.get("ordinal")) or 0) >= first_own:
                threads[header["id"]].append(record)
    return threads


def _status_in(output: str) -> str:
    if _REFUSAL.match(output):
        return "denied"
    code = (found[1] or found[2]) if (found := _EXIT.search(output)) else "0"
    return "error" if code != "0" or output.startswith(_FAILURE) else "ok"


class _Thread:
    """Reads one thread. Newer models call tools from a script, `exec`; the calls inside it stand for it."""

    def __init__(self, transcript: Transcript, run: str, records: list[Record]) -> None:
        self.transcript, self.run = transcript, run
        payloads = [table(record, "payload") for record in records]
        # Older versions do not save where a turn starts and ends, nor an item for a search.
        self._marks_turns = any(
            payload.get("type") in ("task_started", "task_complete") for payload in payloads
        )
        self._has_search_items = any(codex_stream.kind_of(table(p, "item")) == "websearch" for p in payloads)
        self._at_work = False  # it has acted in this turn, and has not yet given its answer
        self.children: list[str] = []
        self._scripts: list[str] = []  # under way, and not yet replaced by a call inside
        self._statuses: dict[str, str] = {}
        self._usage: Record = {}
        self._model = ""
        self._error: Record = {}

    def take(self, record: Record) -> None:
        payload = table(record, "payload")
        match record.get("type"), payload.get("type"):
            case "turn_context", _:
                self._model = text(payload, "model")
            case "response_item", "message":
                self._message(payload.get("role"), content_text(payload, "content"))
                if payload.get("role") == "assistant":
                    self._at_work = payload.get("phase") == "commentary"
                    self._imply_end(not self._at_work)
            case "response_item", "function_call" | "custom_tool_call":
                self._call(payload)
            case "response_item", "local_shell_call":
                self._call(payload | {"name": "local_shell", "arguments": table(payload, "action")})
            case "response_item", "web_search_call" if not self._has_search_items:
                call = f"search-{len(self.transcript.calls)}"
                self._call({"call_id": call, "name": "web_search", "arguments": table(payload, "action")})
                self.transcript.result(self.run, call, "", codex_stream.status_of(payload))
            case "response_item", "function_call_output" | "custom_tool_call_output":
                output = content_text(payload, "output") or text(payload, "output", "content")
                self._output(need(payload, "call_id", "a tool result"), output)
            case "event_msg", "item_completed":
                self._item(table(payload, "item"))
            case "event_msg", "user_message" if payload.get("kind") in (None, "plain"):
                self._prompt(text(payload, "message"))
            case "event_msg", "token_count":
                self._usage = table(payload, "info", "total_token_usage") or self._usage
            case "event_msg", "task_started" | "task_complete" | "turn_aborted" as kind:
                if kind == "task_started":
                    self._leave_turn()
                self._error, self._at_work = table(payload, "error"), self._at_work and kind == "turn_aborted"
                if not self.run:
                    self.transcript.complete = kind == "task_complete"

    def _imply_end(self, ended: bool) -> None:
        if not self.run and not self._marks_turns:
            self.transcript.complete = ended

    def _prompt(self, words: str) -> None:
        self._leave_turn()
        self._imply_end(False)
        self.transcript.add(self.run, "prompt", text=_EDITOR_CONTEXT.sub("", words))

    def _leave_turn(self) -> None:
        """End the root's turn in an error if it failed or was stopped, since it is a trace of its own."""
        if self.run:
            return
        if self._at_work and not self._error:
            self.transcript.fail(self.run, _UNFINISHED)
        self._report_error()
        self._error, self._at_work = {}, False

    def close(self) -> None:
        self._report_error()
        given, written = total(self._usage.get("input_tokens")), total(self._usage.get("output_tokens"))
        self.transcript.usage(self.run, self._model, given, written)

    def _report_error(self) -> None:
        if self._error:
            info = table(self._error, "codex_error_info")
            status = next((table(info, key).get("http_status_code") for key in info), None)
            if self._error.get("codex_error_info") in ("internal_server_error", "server_overloaded"):
                status = 500
            self.transcript.fail(self.run, text(self._error, "message"), status)

    def _message(self, role: object, words: str) -> None:
        if role == "assistant":
            self.transcript.say(self.run, words)
        elif skill := _SKILL.match(words):  # the prompt said `$name`
            self.transcript.load(self.run, skill_at(skill[2] or "") or skill[1])
        elif not self.run and (listed := _SKILL_LIST.search(words)):
            self.transcript.offered = tuple(folder or name for name, folder in _LISTED.findall(listed[1]))

    def _call(self, payload: Record) -> None:
        call, name = need(payload, "call_id", "a tool call"), need(payload, "name", "a tool call")
        if (namespace := text(payload, "namespace")).startswith("mcp__"):
            name = f"{namespace.rstrip('_')}__{name}"
        args = decoded(payload["arguments"]) if "arguments" in payload else {"input": payload.get("input")}
        self.transcript.call(self.run, call, name, args)
        self._at_work = True
        self._imply_end(False)
        if name == "exec":
            self._scripts.append(call)

    def _output(self, call: str, output: str) -> None:
        if not (made := self.transcript.calls.get((self.run, call))):
            return
        if call in self._scripts:
            self._scripts.remove(call)
        status = self._statuses.get(call) or _status_in(output)
        args = table(made, "args")
        if made["name"] == "spawn_agent" and (child := text(table(decoded(output)).get("agent_id"))):
            self._delegate(child, args)
        self.transcript.result(self.run, call, output, status)
        if made["name"] in _SHELLS:
            command = codex_stream.command_line(args.get("cmd", args.get("command")))
            printed = text(decoded(output), "output") or output  # older versions wrap it in JSON
            self.transcript.load_printed(self.run, command, printed, status == "ok", text(args, "workdir"))

    def _item(self, item: Record) -> None:
        call = text(item, "id")
        made = self.transcript.calls.get((self.run, call))
        if codex_stream.kind_of(item) == "usermessage":
            self._prompt(content_text(item, "content"))
        elif (tool := codex_stream.tool_of(item)) and made:
            self._statuses[call] = codex_stream.status_of(item)
        elif tool:
            if self._scripts:
                self.transcript.retract(self.transcript.calls.pop((self.run, self._scripts.pop()), None))
            self.transcript.call(self.run, call, *tool)
            codex_stream.finish(self.transcript, self.run, call, item)
        for child in codex_stream.spawned(item):
            self._delegate(child, table(made, "args"))

    def _delegate(self, child: str, args: Record) -> None:
        self.children.append(child)
        self.transcript.delegate(self.run, child, text(args, "agent_type") or text(args, "task_name"))
