"""How Claude Code is given a condition's components."""

import re
from pathlib import Path

from harness.adapters import ProgramAdapter, Request

_UNLISTED = re.compile(rb"^(?:user-invocable|paths):", re.M)


class ClaudeComponents(ProgramAdapter):
    """The half of the Claude Code adapter that lays out skills, steering and plugins."""

    default_skills_dir = ".claude/skills"
    # A CLAUDE.md would hide the fixture's AGENTS.md from the steered condition alone.
    instructions_file = ".claude/rules/steering.md"

    def component_args(self, request: Request) -> list[str]:
        """The arguments that load the components, and no server of the user's own."""
        return ["--strict-mcp-config"]

    def offered(self, request: Request, listed: tuple[str, ...]) -> tuple[str, ...]:
        """The skills that the agent has, given those that it `listed` at start-up."""
        folder = request.workspace / self.skills_dir
        return listed + tuple(name for name in request.skills if _unlisted(folder / name))


def _unlisted(skill: Path) -> bool:
    """Whether the list at start-up omits this skill: only the model may call it, or it waits for files."""
    try:
        return bool(_UNLISTED.search((skill / "SKILL.md").read_bytes().partition(b"\n---")[0]))
    except OSError:
        return False
