"""Other agents' tool calls under the names and arguments of Claude Code's, in which graders are written."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

CLAUDE = "claude-code"
_WRITING = ("Write", "Edit")
# For each agent, Claude Code's tool for each of its own.
_COUNTERPARTS: dict[str, dict[str, str]] = {
    "codex": {
        "exec_command": "Bash",
        "shell": "Bash",
        "apply_patch": "Edit",
        "web_search": "WebSearch",
        "spawn_agent": "Agent",
    },
    "opencode": {
        "bash": "Bash",
        "read": "Read",
        "write": "Write",
        "edit": "Edit",
        "apply_patch": "Edit",
        "glob": "Glob",
        "grep": "Grep",
        "webfetch": "WebFetch",
        "task": "Agent",
        "todowrite": "TodoWrite",
    },
    "gemini": {
        "run_shell_command": "Bash",
        "read_file": "Read",
        "write_file": "Write",
        "replace": "Edit",
        "glob": "Glob",
        "grep_search": "Grep",
        "web_fetch": "WebFetch",
        "google_web_search": "WebSearch",
        "invoke_agent": "Agent",
        "write_todos": "TodoWrite",
    },
    "crush": {
        "bash": "Bash",
        "view": "Read",
        "write": "Write",
        "edit": "Edit",
        "multiedit": "Edit",
        "glob": "Glob",
        "grep": "Grep",
        "fetch": "WebFetch",
        "agent": "Agent",
    },
}
_ANY = {name: tool for own in _COUNTERPARTS.values() for name, tool in own.items()}
_LOADING = ("skill", "activate_skill")  # their loads are events of their own
_ARGUMENTS = {"cmd": "command", "agent_name": "subagent_type", "message": "prompt", "dir_path": "path"}
TOOLS = frozenset({*_ANY.values(), "Skill", "NotebookEdit", "AskUserQuestion", "ToolSearch", "TaskCreate"})


class ClaudeCall(NamedTuple):
    """A call as Claude Code would have made it."""

    tool: str
    input: Any
    is_whole: bool = True  # False where the agent reports only the path that it wrote
    is_known: bool = True  # False for a tool of an unknown agent, which may be the counterpart of any


def lacks(agent: str | None, tool: str) -> bool:
    """Whether an agent, by its adapter's type, is known to have no counterpart of one of Claude Code's tools."""
    if agent not in _COUNTERPARTS or tool.startswith("mcp__"):
        return False
    return tool not in ("Skill", *_WRITING, *_COUNTERPARTS[agent].values())


def as_claude_calls(
    event: Mapping[str, Any], agent: str | None, created: Sequence[str]
) -> Iterator[ClaudeCall]:
    """The calls that an event stands for. `created` are the workspace's new files, which a patch wrote."""
    if event["type"] == "skill_load" and agent != CLAUDE:
        yield ClaudeCall("Skill", {"skill": event["skill"]})
    if event["type"] != "tool_call":
        return
    name, given = event["name"], event.get("args") or {}
    if agent == CLAUDE or name in TOOLS or name.startswith("mcp__"):
        yield ClaudeCall(name, given)
    elif name == "apply_patch":
        for path in _patched(given):
            is_new = any(f"/{path}".endswith(f"/{new}") for new in created)
            yield ClaudeCall("Write" if is_new else "Edit", {"file_path": path}, is_whole=False)
    elif tool := _COUNTERPARTS.get(agent or "", _ANY).get(name):
        yield ClaudeCall(tool, _renamed(given) if isinstance(given, Mapping) else given)
    elif name not in _LOADING:
        yield ClaudeCall(name, given, is_known=agent in _COUNTERPARTS)


def _patched(given: Any) -> list[str]:
    if isinstance(given, Mapping) and isinstance(given.get("paths"), list):
        return list(map(str, given["paths"]))
    patch = "\n".join(map(str, given.values())) if isinstance(given, Mapping) else str(given)
    return re.findall(r"(?m)^\*\*\* (?:Add|Update|Delete) File: (.+)", patch)


def _renamed(given: Mapping[str, Any]) -> dict[str, Any]:
    names = (_ARGUMENTS.get(name) or re.sub("[A-Z]", lambda m: f"_{m[0].lower()}", name) for name in given)
    return dict(zip(names, given.values(), strict=True))
