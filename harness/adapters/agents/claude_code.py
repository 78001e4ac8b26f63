"""Claude Code. It keeps its own home, where the login is, and is told to read only the project's settings."""

import glob
import json
from pathlib import Path

from harness.adapters import Finished, Launch, Reply, Request
from harness.adapters.agents.claude_components import ClaudeComponents
from harness.adapters.helpers.transcripts import printed, reply_from, unseen_mention
from harness.adapters.helpers.user_state import merged, pick, read_settings, write_settings
from harness.trace.fields import Record, decoded, table, texts
from harness.trace.formats import claude_stream

_COMMON = (
    *("-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
    *("--setting-sources", "project"),
)
_AGENT = (
    # Echoing the prompt shows a `/skill` load, and lets the raw stream be ingested.
    *("--input-format", "stream-json", "--replay-user-messages"),
    # Bypassing permissions altogether is refused to root.
    *("--permission-mode", "acceptEdits", "--allowedTools", "Bash,Skill,Agent,WebFetch,WebSearch"),
)
_JUDGE = ("--safe-mode", "--tools", "", "--system-prompt", "Follow the user's instructions exactly.")
_ENV: dict[str, str | None] = {
    "DISABLE_AUTOUPDATER": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # else the answer can come before a sub-agent's
    "CLAUDE_CODE_FORWARD_SUBAGENT_TEXT": "1",
    # Set when the harness itself is run from Claude Code.
    "CLAUDECODE": None,
    "CLAUDE_CODE_SAFE_MODE": None,
    "CLAUDE_CODE_SIMPLE": None,
}
_LOGIN_SETTINGS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
_LOGIN_VARIABLES = (
    *("ANTHROPIC_", "AWS_", "GOOGLE_", "VERTEX_", "CLOUD_ML_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"),
    *("CLAUDE_CODE_USE_", "CLAUDE_CODE_SKIP_", "CLAUDE_CODE_OAUTH_", "CLAUDE_CODE_CLIENT_", "NODE_EXTRA_CA"),
)
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**")


class ClaudeCode(ClaudeComponents):
    program = "claude"
    family = "anthropic"
    npm_package = "@anthropic-ai/claude-code"
    secret_variables = ("ANTHROPIC_API_KEY",)
    capabilities = frozenset({"calls", "skills", "cost"})
    needs_git = True
    model_variables = (
        "ANTHROPIC_MODEL",
        "ANTHROPIC_DEFAULT_OPUS_MODEL",
        "ANTHROPIC_DEFAULT_SONNET_MODEL",
        "ANTHROPIC_DEFAULT_HAIKU_MODEL",
        "CLAUDE_CODE_SUBAGENT_MODEL",
        "CLAUDE_CODE_EFFORT_LEVEL",
    )

    def launch(self, request: Request) -> Launch:
        extra, given = _take_settings(self.options(request), request.workspace)
        settings = write_settings(request.scratch / "settings.json", self._settings(request.workspace, given))
        judge = request.role == "judge"
        args = [
            *_COMMON,
            *self.component_args(request),
            *(_JUDGE if judge else _AGENT),
            "--settings",
            str(settings),
        ]
        message = {"type": "user", "message": {"role": "user", "content": request.prompt}}
        return Launch(
            [*args, *extra],
            {**self.unless_set(_ENV), "CLAUDE_CODE_TMPDIR": str(request.scratch)},
            stdin=None if judge else json.dumps(message).encode() + b"\n",
            state=[self._config_dir(), self.home() / ".claude.json"],
        )

    def read(self, request: Request, launch: Launch, finished: Finished) -> Reply:
        transcript = claude_stream.read(printed(finished))
        if transcript.offered is not None:
            transcript.offered = self.offered(request, transcript.offered)
        return reply_from(self.name, transcript, finished, unseen_mention(request, transcript))

    def user_choices(self) -> Record:
        return pick(self._login()["env"], *self.model_variables)

    def credentials(self) -> list[Record]:
        return [self._login(), read_settings(self._config_dir() / ".credentials.json")]

    def _config_dir(self) -> Path:
        return self.folder("CLAUDE_CONFIG_DIR", ".claude")

    def _login(self) -> Record:
        """The part of the user's settings that reaches their provider, which hiding those settings loses."""
        settings = read_settings(self._config_dir() / "settings.json")
        env = {
            name: value
            for name, value in table(settings, "env").items()
            if name.upper().startswith(_LOGIN_VARIABLES) and name not in self.config.env
        }
        return {**pick(settings, *_LOGIN_SETTINGS), "env": env}

    def _settings(self, workspace: Path, given: Record) -> Record:
        # The search for instructions goes on past the top of a repository.
        above = dict.fromkeys([*workspace.absolute().parents, *workspace.resolve().parents])
        folders = [glob.escape(folder.as_posix().rstrip("/")) for folder in above]
        excluded = [f"{folder}/{name}" for folder in folders for name in _INSTRUCTIONS]
        excluded += texts(given, "claudeMdExcludes")
        return merged(self._login(), {"disableBundledSkills": True}, given, {"claudeMdExcludes": excluded})


def _take_settings(args: list[str], workspace: Path) -> tuple[list[str], Record]:
    """The `args` without `--settings`, and its value. Left there, it would replace the adapter's own."""
    args = [part for arg in args for part in (arg.split("=", 1) if arg.startswith("--settings=") else [arg])]
    if "--settings" not in args[:-1]:
        return args, {}
    value = args[(at := args.index("--settings")) + 1]
    given = table(decoded(value)) if value.lstrip().startswith("{") else read_settings(workspace / value)
    if not given and value.strip() != "{}":
        return args, {}  # Claude Code says what is wrong with it
    return args[:at] + args[at + 2 :], given
