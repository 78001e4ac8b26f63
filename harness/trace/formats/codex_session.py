"""A session that Codex saved as `sessions/**/rollout-*.jsonl`, with its sub-agents' files appended."""

import re
from pathlib import Path

from harness.trace.fields import Record, content_text, decoded, need, table, text, total
from harness.trace.formats import codex_stream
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
_FAILURE = ("Script failed", "unsupported call", "failed to parse", "apply_patch verification failed")
_SHELLS = ("exec_command", "shell", "shell_command")


def recognises(records: list[Record]) -> bool:
    return any(record.get("type") == "session_meta" and "payload" in record for record in records)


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
    return read(records).whole("Codex's session")


def read(records: list[Record], root: str | None = None) -> Transcript:
    """The trace of the thread `root`, by default the first."""
    threads = _threads(records)
    transcript = Transcript()
    root = root or next(iter(threads), "")
    pending = [root]
    while pending:
        if (name := pending.pop(0)) not in threads:
            continue
        thread = _Thread(transcript, UNNAMED if name == root else name)
        for record in threads.pop(name):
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

    def __init__(self, transcript: Transcript, run: str) -> None:
        self.transcript, self.run = transcript, run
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
            case "response_item", "function_call" | "custom_tool_call":
                self._call(payload)
            case "response_item", "function_call_output" | "custom_tool_call_output":
                self._output(need(payload, "call_id", "a tool result"), content_text(payload, "output"))
            case "event_msg", "item_completed":
                self._item(table(payload, "item"))
            case "event_msg", "user_message":
                self.transcript.add(self.run, "prompt", text=text(payload, "message"))
            case "event_msg", "token_count":
                self._usage = table(payload, "info", "total_token_usage") or self._usage
            case "event_msg", "task_started" | "task_complete" | "turn_aborted" as kind:
                self._error = table(payload, "error")
                if not self.run:
                    self.transcript.complete = kind == "task_complete"

    def close(self) -> None:
        if self._error:
            info = table(self._error, "codex_error_info")
            status = next((table(info, key).get("http_status_code") for key in info), None)
            if self._error.get("codex_error_info") in ("internal_server_error", "server_overloaded"):
                status = 500
            self.transcript.fail(self.run, text(self._error, "message"), status)
        given, written = total(self._usage.get("input_tokens")), total(self._usage.get("output_tokens"))
        self.transcript.usage(self.run, self._model, given, written)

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
            self.transcript.load_printed(self.run, command, output, status == "ok", text(args, "workdir"))

    def _item(self, item: Record) -> None:
        call = text(item, "id")
        made = self.transcript.calls.get((self.run, call))
        if codex_stream.kind_of(item) == "usermessage":
            self.transcript.add(self.run, "prompt", text=content_text(item, "content"))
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
