"""What Claude Code may do in a trial, and which of its denials are ours.

No rule allows an edit to a file that it protects, such as `.vscode/settings.json`, and root may not bypass
its permissions. So hooks approve those, as a user at the prompt would.
"""

import json
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from harness.adapters.helpers.obstacles import Obstacle, failed_calls
from harness.files import is_inside
from harness.trace.fields import Record, decoded, table, text
from harness.trace.tree import Event

ARGS = (
    "--permission-mode",
    "acceptEdits",
    "--allowedTools",
    "Bash,PowerShell,Read,Skill,Agent,WebFetch,WebSearch",
)
OWN_MODE_FLAGS = ("--permission-mode", "--permission-prompts", "--permission-prompt-tool", "--restricted")
_EDITS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_ALLOW = {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}
# A question that the user's own `ask` rule or a skill's hook raised comes without suggestions.
_OUR_QUESTION = """grep '"permission_suggestions":'"""
# Claude Code guards against a removal that might reach far. That guard stays: only plain relative paths pass.
_REMOVAL = r"(^|[^A-Za-z0-9_-]|\\[nt])(rm|rmdir|Remove-Item)\b"
_FAR = r"""[$~*`:]|\.\.|[ ']/|\\"/| \./?[ "]"""
_FAR_REMOVAL = rf'{_REMOVAL}([^;&|"\\]|\\.)*({_FAR})'  # in a call as JSON
_PLAIN_REMOVAL = "grep -Ev " + shlex.quote(_FAR_REMOVAL)
_SHELLS = ("Bash", "PowerShell", "Monitor")
_ASKED = re.compile(r"requested permissions|requires? approval")
_GUARD = "Dangerous rm"
_PLANNING = ("EnterPlanMode", "ExitPlanMode")
_THEIRS = ("rule", "hook")
_CURE = 'Allow it with "--allowedTools" or "--add-dir" in the adapter\'s args, or run --retry-errors'


def hooks(writable: Iterable[Path]) -> Record:
    """The settings that approve edits below the `writable` folders, shell commands and MCP calls."""
    edits = [_approval() | {"if": f"{tool}({_rule_path(path)}/**)"} for path in writable for tool in _EDITS]
    groups = [
        {"matcher": "|".join(_EDITS), "hooks": edits},
        {"matcher": "|".join(_SHELLS), "hooks": [_approval(_PLAIN_REMOVAL)]},
        {"matcher": "mcp__.*", "hooks": [_approval()]},
    ]
    return {"hooks": {"PermissionRequest": groups}}


def decision(request: Record, writable: Iterable[Path]) -> Record:
    """The answer to a request for permission in a conversation: what the hooks say, and yes to a plan."""
    tool, given = text(request, "tool_name"), table(request, "input")
    if tool in _EDITS:
        path = Path(text(given, "file_path") or text(given, "notebook_path"))
        allowed = any(is_inside(path, folder) for folder in writable)
    elif tool in _SHELLS:
        allowed = not re.search(_FAR_REMOVAL, json.dumps(given, ensure_ascii=False))
    else:
        allowed = tool.startswith("mcp__")
    is_ours = "permission_suggestions" in request
    if (allowed and is_ours) or tool in _PLANNING:
        return {"behavior": "allow", "updatedInput": given}
    if (reason := text(request, "decision_reason")).startswith(_GUARD):
        return {"behavior": "deny", "message": reason}
    ours = f"Claude requested permissions to use {tool}, but you haven't granted it yet."
    return {"behavior": "deny", "message": ours if is_ours else "The user did not allow this."}


def _approval(*filters: str) -> Record:
    passed = " | ".join((_OUR_QUESTION, *filters))
    return {"type": "command", "command": f"{passed} > /dev/null && echo '{json.dumps(_ALLOW)}'; exit 0"}


def _rule_path(folder: Path) -> str:
    """A folder as a rule names it: `//tmp/a`, or `//c/Temp/a` on Windows."""
    path = re.sub(r"^(\w):", lambda drive: f"/{drive[1].lower()}", folder.as_posix())
    return "/" + re.sub(r"[][*?]", r"\\\g<0>", path)


def our_denial(events: Iterable[Event], raw: str) -> Obstacle | None:
    """The first call that was denied for want of an approval, and not by a rule, a hook or its own guard."""
    records = (decoded(line) for line in raw.split("\n") if '"permission_denied"' in line)
    reasons = {text(one, "tool_use_id"): text(one, "decision_reason_type") for one in records}
    for failed in failed_calls(events):
        if failed.status != "denied" or failed.output.startswith(_GUARD):
            continue
        if reasons[failed.call] not in _THEIRS if failed.call in reasons else _ASKED.search(failed.output):
            return failed.denial(_CURE)
    return None
