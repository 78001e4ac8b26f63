"""What differs between the real CLIs: how a user logs in, and the tools that a model would use."""

from tests.real.machine import write
from tests.real.model_server import Say, Use

KEY = "dummy-key"


class Cli:
    name = program = ""
    model = None
    user_skills = (".agents/skills", ".claude/skills")
    user_instructions = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".claude/CLAUDE.md")
    depth = 2  # of the sub-agents that it allows
    judge_tools = frozenset()
    patience = 6  # seconds in which it starts and makes a call, on a busy machine

    def report(self, words):
        """A sub-agent's last step."""
        return Say(words)

    def retry_for_long(self, machine):
        """Undo what `log_in` did to make failures quick."""


class ClaudeCode(Cli):
    name, program = "claude-code", "claude"
    model = "claude-sonnet-4-5"
    user_instructions = (*Cli.user_instructions, ".claude/rules/own.md")

    def log_in(self, home, url):
        settings = f'{{"apiKeyHelper": "echo {KEY}", "env": {{"ANTHROPIC_BASE_URL": "{url}"}}}}'
        write(home, {".claude/settings.json": settings})
        return {"CLAUDE_CODE_MAX_RETRIES": "0"}

    def retry_for_long(self, machine):
        del machine.env["CLAUDE_CODE_MAX_RETRIES"]

    def load(self, skill):
        return Use("Skill", {"skill": skill})

    def shell(self, command):
        return Use("Bash", {"command": command})

    def delegate(self, prompt):
        return [Use("Agent", {"description": "help", "prompt": prompt, "subagent_type": "general-purpose"})]


CLAUDE_CODE = ClaudeCode()
CLIS = (CLAUDE_CODE,)
