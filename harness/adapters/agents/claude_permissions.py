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
from harness.trace.fields import Record, decoded, text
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
_REMOVAL = r"(^|[^[:alnum:]_-]|\\[nt])(rm|rmdir|Remove-Item)\b"
_FAR = r"""[$~*`:]|\.\.|[ ']/|\\"/| \./?[ "]"""
_PLAIN_REMOVAL = "grep -Ev " + shlex.quote(rf'{_REMOVAL}([^;&|"\\]|\\.)*({_FAR})')
_ASKED = re.compile(r"requested permissions|requires? approval")
_THEIRS = ("rule", "hook")
_CURE = 'Allow it with "--allowedTools" or "--add-dir" in the adapter\'s args, or run --retry-errors'


def hooks(writable: Iterable[Path]) -> Record:
    """The settings that approve edits below the `writable` folders, shell commands and MCP calls."""
    edits = [_approval() | {"if": f"{tool}({_rule_path(path)}/**)"} for path in writable for tool in _EDITS]
    groups = [
        {"matcher": "|".join(_EDITS), "hooks": edits},
        {"matcher": "Bash|PowerShell|Monitor", "hooks": [_approval(_PLAIN_REMOVAL)]},
        {"matcher": "mcp__.*", "hooks": [_approval()]},
    ]
    return {"hooks": {"PermissionRequest": groups}}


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
        if failed.status != "denied" or failed.output.startswith("Dangerous rm"):
            continue
        if reasons[failed.call] not in _THEIRS if failed.call in reasons else _ASKED.search(failed.output):
            return failed.denial(_CURE)
    return None
