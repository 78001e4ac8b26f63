"""Codex's items, which its stream and its sessions spell differently, as calls of the tools behind them."""

import shlex
from urllib.parse import unquote

from harness.trace.formats.fields import Record, content_text, need, table, tables, text, texts
from harness.trace.formats.skill_loads import skills_printed
from harness.trace.formats.transcript import Transcript

_STATUSES = {"completed": "ok", "failed": "error", "declined": "denied"}
_SPAWN = "spawn_agent"  # also stands for an unnamed tool, whose threads must not go unnoticed


def kind_of(item: Record) -> str:
    return text(item.get("type")).replace("_", "").lower()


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
            paths = [*table(changes), *(text(change.get("path")) for change in tables(changes))]
            return "apply_patch", {"paths": paths}
        case "mcptoolcall":
            return f"mcp__{text(item.get('server'))}__{text(item.get('tool'))}", item.get("arguments")
        case "websearch":
            return "web_search", {"query": item.get("query")}
        case "imageview":
            return "view_image", {"path": item.get("path")}
        case "collabtoolcall" | "collabagenttoolcall":
            tool = text(item.get("tool")) or _SPAWN
            args = {"message": item["prompt"]} if item.get("prompt") else {}
            return "wait_agent" if tool == "wait" else tool, args
    return None


def status_of(item: Record) -> str:
    unstated = "failed" if item.get("exit_code") else "completed"
    return _STATUSES.get(text(item.get("status")) or unstated, "error")


def spawned(item: Record) -> list[str]:
    """The threads that an item started."""
    if kind_of(item) == "subagentactivity" and item.get("kind") == "started":
        return [need(item, "agent_thread_id", "a sub-agent item")]
    return texts(item.get("receiver_thread_ids")) if (item.get("tool") or _SPAWN) == _SPAWN else []


def finish(transcript: Transcript, run: str, call: str, item: Record) -> None:
    """Add the result of a completed item, and the skills that it read."""
    output = (
        text(item.get("aggregated_output"))
        or text(item.get("stdout"))
        or content_text(table(item, "result").get("content"))
        or text(table(item, "error").get("message"))
    )
    transcript.result(run, call, output, status := status_of(item))
    if kind_of(item) == "commandexecution":
        cwd = unquote(text(item.get("cwd")).removeprefix("file://"))
        transcript.load(run, *skills_printed(command_line(item.get("command")), output, status == "ok", cwd))
