"""Claude Code. It keeps its own home, where the login is, and is told to read only the project's settings."""

import base64
import glob
import tempfile
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from harness.adapters import Finished, Launch, Reply, Request
from harness.adapters.agent_cli import AgentCli, matches
from harness.adapters.agents import claude_permissions, claude_sessions, claude_talk
from harness.adapters.agents.claude_components import ClaudeComponents
from harness.adapters.helpers.obstacles import Obstacle
from harness.adapters.helpers.transcripts import printed, reply_from, unseen_mention
from harness.adapters.helpers.user_state import merged, pick, read_settings, write_settings
from harness.files import is_inside
from harness.store.trials import Trial
from harness.trace.fields import Record, decoded, table, text, texts
from harness.trace.formats import claude_stream
from harness.trace.tree import UNNAMED, Event

_COMMON = (
    *("-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
    *("--setting-sources", "project"),
)
# Echoing the prompt shows a `/skill` load, and lets the raw stream be ingested.
_AGENT = ("--input-format", "stream-json", "--replay-user-messages", *claude_permissions.ARGS)
_JUDGE = ("--safe-mode", "--tools", "", "--system-prompt", "Follow the user's instructions exactly.")
_ENV: dict[str, str | None] = {
    "DISABLE_AUTOUPDATER": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # else the answer can come before a sub-agent's
    "CLAUDE_CODE_FORWARD_SUBAGENT_TEXT": "1",
}
_LOGIN_SETTINGS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
_PROVIDER_VARIABLES = (
    "ANTHROPIC_*",
    "AWS_*",
    "GOOGLE_*",
    "VERTEX_*",
    "CLOUD_ML_*",
    "*_PROXY",
    "NODE_EXTRA_CA*",
)
_CLOUDS = ("BEDROCK", "VERTEX", "FOUNDRY")
_FIRST_PARTY = r"\"provider\":\"firstParty\""  # as a record holds it
_ALIASES = ("opus", "sonnet", "haiku", "fable")
_OPEN_CHOICES = ("default", "best", "opusplan")  # Claude Code decides which model these are
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**")


class ClaudeCode(ClaudeComponents, AgentCli):
    program = "claude"
    family = "anthropic"
    npm_package = "@anthropic-ai/claude-code"
    secret_variables = ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN")
    capabilities = frozenset({"calls", "skills", "cost"})
    needs_git = True
    sees_images = True
    takes_session_options = True
    conversations = "by itself"
    model_variables = (
        "ANTHROPIC_MODEL",
        "ANTHROPIC_DEFAULT_OPUS_MODEL",
        "ANTHROPIC_DEFAULT_SONNET_MODEL",
        "ANTHROPIC_DEFAULT_HAIKU_MODEL",
        "CLAUDE_CODE_SUBAGENT_MODEL",
        "CLAUDE_CODE_EFFORT_LEVEL",
    )
    own_variables = ("CLAUDE*", "SLASH_COMMAND_*", "SYSTEM_REMINDER_*", "MAX_MCP_*", "BASH_MAX_OUTPUT_LENGTH")
    login_variables = (
        "CLAUDE_CONFIG_DIR",
        "CLAUDE_SECURESTORAGE_CONFIG_DIR",
        "CLAUDE_CODE_OAUTH_*",
        "CLAUDE_CODE_API_KEY_*",
        *("CLAUDE_CODE_SKIP_*_AUTH", "CLAUDE_CODE_SKIP_*_CREDENTIAL_CHECK", "CLAUDE_CODE_CUSTOM_OAUTH_URL"),
        "CLAUDE_CODE_CLIENT_CERT",
        "CLAUDE_CODE_CLIENT_KEY*",
        "CLAUDE_CODE_CERT_STORE",
        "CLAUDE_CODE_*PROXY*",
        *("CLAUDE_CODE_MAX_RETRIES", "CLAUDE_STREAM_*_TIMEOUT_MS", "CLAUDE_CODE_GIT_BASH_PATH"),
        *("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS"),
    )
    choice_variables = (
        *(
            f"CLAUDE_CODE_USE_{one}"
            for one in (*_CLOUDS, "MANTLE", "GATEWAY", "ANTHROPIC_*", "POWERSHELL_TOOL")
        ),
        *("ANTHROPIC_*_MODEL", "ANTHROPIC*_BASE_URL", "ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_BETAS"),
        *("CLAUDE_CODE_SUBAGENT_MODEL_FORCE", "CLAUDE_CODE_MAX_*_TOKENS", "CLAUDE_CODE_EXTRA_BODY"),
        *("MAX_THINKING_TOKENS", "ENABLE_TOOL_SEARCH"),
    )
    project_settings = (".claude/settings.json",)
    obstacle_signs = ('"status":"denied"',)

    def launch(self, request: Request) -> Launch:
        extra, given = _take_settings(self.options(request), request.workspace)
        settings = write_settings(request.scratch / "settings.json", self._settings(request, given))
        judge = request.role == "judge"
        args = [
            *_COMMON,
            *self.component_args(request),
            *(_JUDGE if judge else _AGENT),
            *claude_sessions.session_args(request),
            "--settings",
            str(settings),
        ]
        if request.images:
            args += ["--input-format", "stream-json"]
        if (dialogue := request.dialogue) and not self.passes(*claude_permissions.OWN_MODE_FLAGS):
            args += claude_talk.ARGS
        return Launch(
            [*args, *extra],
            {**self.unless_set(_ENV), "CLAUDE_CODE_TMPDIR": str(request.scratch)},
            stdin=None if judge and not request.images else _message(request),
            state=[self._config_dir(), self.home() / ".claude.json"],
            talk=claude_talk.ClaudeTalk(dialogue, self._writable(request.workspace)) if dialogue else None,
        )

    def has_crashed(self, finished: Finished) -> bool:
        # `read` tells whose limit it was.
        meant = claude_talk.was_hung_up_on, claude_sessions.stopped_at_limit
        return super().has_crashed(finished) and not any(ended(finished.stdout) for ended in meant)

    def read(self, request: Request, launch: Launch, finished: Finished) -> Reply:
        records, is_at_limit = claude_sessions.with_limit_as_ending(request, printed(finished))
        transcript = claude_stream.read(records)
        if is_at_limit:
            transcript.add(UNNAMED, "step_limit")
        if transcript.offered is not None:
            transcript.offered = self.offered(request, transcript.offered)
        return reply_from(self.name, transcript, finished, unseen_mention(request, transcript))

    def user_choices(self) -> Record:
        return pick(self.configured_variables(), *self.model_variables)

    def choices(self) -> Record:
        return super().choices() | self._model_settings(self.config.model)

    def effective(self, name: str) -> str:
        return str(self.configured_variables().get(name) or self.variable(name) or "")  # its settings win

    def own_model(self) -> str | None:
        if self.passes("--settings", "--agent") or self.effective("ANTHROPIC_MODEL"):
            return None
        chosen = text(self._own_settings(), "model") or self.effective("ANTHROPIC_DEFAULT_MODEL")
        if (chosen := chosen.removesuffix("[1m]")) in _ALIASES:
            return self.effective(f"ANTHROPIC_DEFAULT_{chosen.upper()}_MODEL").removesuffix("[1m]") or chosen
        return None if chosen in _OPEN_CHOICES else chosen

    def other_model(self, answered: str | None, model: str | None) -> str | None:
        if not answered or "claude" not in answered:  # a gateway's own name says nothing
            return None
        return self._overridden(answered) or super().other_model(answered, model)

    def fault_in_record(self, trial: Trial, model: str | None) -> str | None:
        if self._cloud and trial.mentions(_FIRST_PARTY):
            return f"it was answered by Anthropic's own API, and you have set {self._cloud}"
        return self._overridden(trial.head.reported_model or "") or super().fault_in_record(trial, model)

    def _overridden(self, answered: str) -> str | None:
        if (instead := self._overrides.get(answered, answered)) == answered:
            return None
        return f"it was answered by {answered}, which your modelOverrides replace with {instead}"

    @cached_property
    def _overrides(self) -> Record:
        return table(self._own_settings(), "modelOverrides")

    @cached_property
    def _cloud(self) -> str | None:
        """The variable that sends its calls to a cloud provider, if one is set."""
        switches = (f"CLAUDE_CODE_USE_{provider}" for provider in _CLOUDS)
        return next((name for name in switches if self.effective(name).lower() in ("1", "true")), None)

    def obstacle(self, events: Iterable[Event], raw: str) -> Obstacle | None:
        own_mode = self.passes(*claude_permissions.OWN_MODE_FLAGS)
        return None if own_mode else claude_permissions.our_denial(events, raw)

    def credentials(self) -> list[Record]:
        return [self._login(), read_settings(self._config_dir() / ".credentials.json")]

    def configured_variables(self) -> Record:
        allowed = (*_PROVIDER_VARIABLES, *self.login_variables, *self.choice_variables, *self.model_variables)
        variables = table(self._own_settings(), "env").items()
        return {name: x for name, x in variables if matches(name, allowed) and name not in self.config.env}

    def _config_dir(self) -> Path:
        return self.folder("CLAUDE_CONFIG_DIR", ".claude")

    def _own_settings(self) -> Record:
        return read_settings(self._config_dir() / "settings.json")

    def _login(self) -> Record:
        """The part of the user's settings that reaches their provider, which hiding those settings loses."""
        return {**pick(self._own_settings(), *_LOGIN_SETTINGS), "env": self.configured_variables()}

    def _model_settings(self, model: str | None) -> Record:
        """The part of the user's settings that chooses the model, given the one that the project names."""
        named = model or self.passes(*self.model_flags)
        return pick(self._own_settings(), "modelOverrides", *([] if named else ["model"]))

    def _settings(self, request: Request, given: Record) -> Record:
        workspace = request.workspace
        # The search for instructions goes on past the top of a repository.
        above = dict.fromkeys([*workspace.absolute().parents, *workspace.resolve().parents])
        folders = [glob.escape(folder.as_posix().rstrip("/")) for folder in above]
        excluded = [f"{folder}/{name}" for folder in folders for name in _INSTRUCTIONS]
        excluded += texts(given, "claudeMdExcludes")
        # A project's model comes before its user's.
        model = request.model or text(read_settings(workspace / ".claude/settings.json"), "model")
        ours = {**self._login(), **self._model_settings(model), "disableBundledSkills": True}
        if request.role == "agent" and not self.passes(*claude_permissions.OWN_MODE_FLAGS):
            ours |= claude_permissions.hooks(self._writable(workspace))
        return merged(ours, given, {"claudeMdExcludes": excluded})

    def _writable(self, workspace: Path) -> list[Path]:
        """The workspace, and each temporary folder that holds neither the project nor the user's home."""
        temporary = Path(self.variable("TMPDIR") or tempfile.gettempdir()), Path("/tmp")
        personal = self.config.root, self.home()
        free = [folder for folder in temporary if not any(is_inside(path, folder) for path in personal)]
        return list(
            dict.fromkeys(form for one in (workspace, *free) for form in (one.absolute(), one.resolve()))
        )


def _message(request: Request) -> bytes:
    """The prompt and its pictures as a line of stream-json."""
    sources = (
        {"type": "base64", "media_type": image.media_type, "data": base64.b64encode(image.data).decode()}
        for image in request.images
    )
    pictures = [{"type": "image", "source": source} for source in sources]
    content = [*pictures, {"type": "text", "text": request.prompt}] if pictures else request.prompt
    return claude_talk.message(content)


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
