"""What `codex exec --json` prints. It has neither the prompt, the model nor a sub-agent's own steps."""

import shlex
from urllib.parse import unquote

from harness.trace.fields import Record, content_text, need, table, tables, text, texts, total
from harness.trace.transcript import Transcript, failure
from harness.trace.tree import UNNAMED, Event

_KINDS = ("thread.started", "turn.started", "item.completed", "turn.completed", "turn.failed")
_STATUSES = {"completed": "ok", "failed": "error", "declined": "denied"}
_SPAWN = "spawn_agent"  # also stands for an unnamed tool, whose threads must not go unnoticed


def kind_of(item: Record) -> str:
    return text(item, "type").replace("_", "").lower()


def command_line(command: object) -> str:
    """The command as the model wrote it, without the shell that Codex wraps around it."""
    try:
        words = shlex.split(command) if isinstance(command, str) else texts(command)
    except ValueError:
        return text(command)
    if len(words) >= 3 and words[-2].lower() in ("-lc", "-c", "-command"):
        return words[-1]
    return text(command) or shlex.join(words)


def tool_of(item: Record) -> tuple[str, object] | None:
    """The name and arguments of the call that an item stands for, if it is one."""
    match kind_of(item):
        case "commandexecution":
            return "exec_command", {"cmd": command_line(item.get("command"))}
        case "filechange":
            changes = item.get("changes")
            paths = [*table(changes), *(text(change, "path") for change in tables(changes))]
            return "apply_patch", {"paths": paths}
        case "mcptoolcall":
            return f"mcp__{text(item, 'server')}__{text(item, 'tool')}", item.get("arguments")
        case "websearch":
            return "web_search", {"query": item.get("query")}
        case "imageview":
            return "view_image", {"path": item.get("path")}
        case "collabtoolcall" | "collabagenttoolcall":
            tool = text(item, "tool") or _SPAWN
            args = {"message": item["prompt"]} if item.get("prompt") else {}
            return "wait_agent" if tool == "wait" else tool, args
    return None


def status_of(item: Record) -> str:
    unstated = "failed" if item.get("exit_code") else "completed"
    return _STATUSES.get(text(item, "status") or unstated, "error")


def spawned(item: Record) -> list[str]:
    """The threads that an item started."""
    if kind_of(item) == "subagentactivity" and item.get("kind") == "started":
        return [need(item, "agent_thread_id", "a sub-agent item")]
    return texts(item, "receiver_thread_ids") if (item.get("tool") or _SPAWN) == _SPAWN else []


def finish(transcript: Transcript, run: str, call: str, item: Record) -> None:
    """Add the result of a completed item, and the skills that it read."""
    printed = text(item, "aggregated_output") or text(item, "stdout")
    output = printed or content_text(item, "result", "content") or text(item, "error", "message")
    transcript.result(run, call, output, status := status_of(item))
    if kind_of(item) == "commandexecution":
        cwd = unquote(text(item, "cwd").removeprefix("file://"))
        transcript.load_printed(run, command_line(item.get("command")), output, status == "ok", cwd)


def recognises(records: list[Record]) -> bool:
    return any(record.get("type") in _KINDS for record in records)


def to_events(records: list[Record]) -> list[Event]:
    return read(records).whole("Codex's stream")


def read(records: list[Record]) -> Transcript:
    transcript = Transcript()
    usage: Record = {}
    turn = 0
    for record in records:
        kind = record.get("type")
        if kind == "turn.started":
            transcript.complete, turn = False, turn + 1
        elif kind in ("item.started", "item.completed"):
            _item(transcript, table(record, "item"), turn, done=kind == "item.completed")
        elif kind == "error":  # only `turn.failed` is final
            transcript.retrying = failure(text(record, "message"))
        elif kind in ("turn.completed", "turn.failed"):
            transcript.complete, transcript.retrying = True, None
            usage = table(record, "usage") or usage  # each is the total so far
            if kind == "turn.failed":
                transcript.fail(UNNAMED, text(record, "error", "message"))
    transcript.usage(UNNAMED, "", total(usage.get("input_tokens")), total(usage.get("output_tokens")))
    return transcript


def _item(transcript: Transcript, item: Record, turn: int, *, done: bool) -> None:
    if need(item, "type", "an item") == "error":
        return  # a warning, such as one about its settings
    transcript.retrying = None
    if item["type"] == "agent_message" and done:
        transcript.say(UNNAMED, need(item, "text", "a message"))
    elif tool := tool_of(item):
        if not (name := text(item, "id")) and not done:
            return  # nothing would match it to its end
        call = f"{turn}.{name or f'at-{len(transcript.calls)}'}"  # a resumed thread numbers its items afresh
        transcript.call(UNNAMED, call, *tool)
        if done:
            for child in spawned(item):
                transcript.delegate(UNNAMED, child)
            finish(transcript, UNNAMED, call, item)
