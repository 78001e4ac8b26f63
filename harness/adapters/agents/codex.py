"""Codex. It gets a private home that shares the user's login, and the trace is the session saved there."""

import threading
import tomllib
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from harness.adapters import AdapterConfig, Finished, Launch, Reply, Request
from harness.adapters.agent_cli import AgentCli
from harness.adapters.agents import codex_sandbox
from harness.adapters.helpers.images import write_images
from harness.adapters.helpers.obstacles import Obstacle
from harness.adapters.helpers.sessions import recalled_session, remember_session
from harness.adapters.helpers.transcripts import printed, reply_from, saved, unseen_mention
from harness.adapters.helpers.user_state import lend, merged, pick, public_part, read_logins, write_settings
from harness.adapters.mcp.serving import mcp_json
from harness.adapters.program import QUESTION_TIMEOUT, plain_text
from harness.execution import process
from harness.suite.components.invocation import CODEX_POLICY, Invocation, forbids_implicit_use
from harness.trace.fields import Record, table, text
from harness.trace.formats import codex_session, codex_stream
from harness.trace.tree import Event, TraceError

_LOGIN = (
    *("model_provider", "model_providers", "oss_provider", "openai_base_url", "chatgpt_base_url"),
    *("cli_auth_credentials_store", "forced_login_method", "forced_chatgpt_workspace_id"),
    "windows",  # without it, the sandbox there is read-only
)
_SANDBOX_FLAGS = (
    *("--sandbox", "-s", "sandbox_mode", "default_permissions", "--yolo"),
    "--dangerously-bypass-approvals-and-sandbox",
)
_OVERRIDES = ("-c", "--config", "--enable", "--disable")
_LOGIN_FILES = ("auth.json", ".env")
# `omit_skill_descriptions` is left as Codex has it: a load counts only if the skill's users would get it.
_SETTINGS: Record = {
    "approval_policy": "never",
    "sandbox_mode": "workspace-write",
    "check_for_update_on_startup": False,
    "skills": {"bundled": {"enabled": False}},
    # An account's plugins and apps would bring the user's skills back in.
    "features": {"plugins": False, "apps": False, "unbounded_connection_retries": False},
}
_JUDGE: Record = {
    "sandbox_mode": "read-only",
    "project_root_markers": [],  # no repository ends the search of a judge's parent folders
    "web_search": "disabled",
    "agents": {"enabled": False},
    "features": dict.fromkeys(("shell_tool", "view_image", "sleep_tool", "goals", "image_generation"), False),
}


class Codex(AgentCli):
    program = "codex"
    family = "openai"
    npm_package = "@openai/codex"
    secret_variables = ("CODEX_API_KEY",)
    capabilities = frozenset({"calls", "skills"})
    needs_git = True
    sees_images = True
    conversations = "turn by turn"
    home_variable = "CODEX_HOME"
    own_variables = ("CODEX_*",)
    login_variables = ("CODEX_*KEY", "CODEX_*TOKEN", "CODEX_*TOKEN_URL_OVERRIDE", "CODEX_CA_CERTIFICATE")
    choice_variables = ("OPENAI_BASE_URL", "CODEX_OSS_*")
    model_flags = ("--model", "-m", "model", "--oss")
    obstacle_signs = codex_sandbox.SIGNS
    mcp_tool_names = "mcp__{server}__{tool}"
    invocation = Invocation("$", "openai.yaml")

    def __init__(self, config: AdapterConfig) -> None:
        super().__init__(config)
        self._sandbox_fault: Obstacle | None = None
        self._sandbox_tried = False
        self._trying = threading.Lock()

    def call(self, request: Request) -> Reply:
        if request.role == "judge" or request.confine or self.absent() or self._unsandboxed():
            return super().call(request)
        with self._trying:
            if not self._sandbox_tried:
                self._sandbox_fault, self._sandbox_tried = self._try_sandbox(request), True
        if fault := self._sandbox_fault:
            return Reply(error=f"{self.name}: {fault.cause}. {fault.cure}", permanent=True)
        with codex_sandbox.protected_folders(request.workspace):
            return super().call(request)

    def _unsandboxed(self) -> bool:
        words = " ".join((*self.config.command, *self.config.args))
        return (
            "danger-full-access" in words
            or "--dangerously-bypass-approvals" in words
            or self.passes("--yolo")
        )

    def _try_sandbox(self, request: Request) -> Obstacle | None:
        """Why its sandbox cannot start here, if it cannot. Finding out calls no model."""
        args = self.extra_args(request)
        overrides = [word for pair in pairwise(args) if pair[0] in _OVERRIDES for word in pair]
        argv = [*self.command(request.model), "sandbox", *overrides, "--", *process.shell("exit 0")]
        env = self.environment(self.launch(request))
        try:
            finished = process.run(argv, cwd=request.workspace, env=env, timeout=QUESTION_TIMEOUT)
        except OSError:
            return None  # the call itself will say why it cannot start
        return codex_sandbox.failure_to_start(plain_text(finished.stderr)) if finished.code else None

    def launch(self, request: Request) -> Launch:
        import tomlkit

        home = request.scratch / "home"
        env = self.private_home(home)
        lent = lend(home / ".codex", self._own_home(), *_LOGIN_FILES)
        roots = [str(path) for name in codex_sandbox.PROTECTED if (path := request.workspace / name).is_dir()]
        agent = {"sandbox_workspace_write": {"writable_roots": roots}}
        own = pick(self._own_settings(), *_LOGIN, *([] if self._names(request.model) else ["model"]))
        settings = merged(own, _SETTINGS, _JUDGE if request.role == "judge" else agent)
        if request.confine and request.role == "agent":  # its own sandbox cannot start inside ours
            settings["sandbox_mode"] = "danger-full-access"
        if request.servers:  # unapproved, it cancels their calls
            settings["mcp_servers"] = mcp_json(request, required=True, default_tools_approval_mode="approve")
        write_settings(home / ".codex" / "config.toml", tomlkit.dumps(settings))
        if profile := self._profile_file():  # what is taken from it is in the settings already
            write_settings(home / ".codex" / profile, "")
        images = [f"--image={path}" for path in write_images(request.scratch, request.images)]
        resumed = ["resume", recalled_session(request)] if request.turn > 1 else []
        return Launch(
            ["exec", *images, "--json", "--skip-git-repo-check", *self.options(request), *resumed, "-"],
            {**env, "CODEX_HOME": str(home / ".codex")},
            state=list(lent.values()),
            # It writes through a link, and its own sandbox lets the agent put a file in a link's place.
            lent={copy: original for copy, original in lent.items() if not copy.is_symlink()},
        )

    def read(self, request: Request, launch: Launch, finished: Finished) -> Reply:
        records = printed(finished)
        stream = codex_stream.read(records)
        thread = next((text(record["thread_id"]) for record in records if "thread_id" in record), None)
        remember_session(request, thread)
        files = sorted((request.scratch / "home" / ".codex" / "sessions").rglob("rollout-*.jsonl"))
        session = codex_session.read(saved(files), thread) if thread else None
        if not session or not session.events or (stream.complete and not session.complete):
            if request.turn > 1 and stream.complete:  # its stream counts earlier turns' tokens again
                raise TraceError("it saved no session")
            blind = unseen_mention(request, stream, r"\$([\w-]+)")  # as with `--ephemeral`
            return reply_from(self.name, stream, finished, blind)
        session.retrying = stream.retrying
        if stream.complete and session.offered is None:
            session.offered = ()  # with no skill that it can read, it leaves the list out
        if session.offered is not None:
            session.offered += self._manual_only(request)  # which it leaves out too
        if not any(event["type"] == "error" and "run" not in event for event in session.events):
            session.events += [event for event in stream.events if event["type"] == "error"]
        return replace(reply_from(self.name, session, finished), cumulative=True)

    def _manual_only(self, request: Request) -> tuple[str, ...]:
        policies = {
            name: request.workspace / self.skills_dir / name / CODEX_POLICY for name in request.skills
        }
        return tuple(
            name for name, at in policies.items() if at.is_file() and forbids_implicit_use(at.read_bytes())
        )

    def obstacle(self, events: Iterable[Event], raw: str) -> Obstacle | None:
        return codex_sandbox.obstacle(events, ours=not self.passes(*_SANDBOX_FLAGS))

    def user_choices(self) -> Record:
        settings = self._read("config.toml")
        needs_model = settings.get("model_provider", "openai") != "openai" and not self.config.model
        return pick(settings, "model_provider", *(["model"] if needs_model else []))

    def choices(self) -> Record:
        settings = self._own_settings()
        provider = table(settings, "model_providers", text(settings, "model_provider"))
        urls = (
            text(provider, "base_url"),
            text(settings, "openai_base_url"),
            text(settings, "chatgpt_base_url"),
        )
        return super().choices() | {
            "model": None if self._names(self.config.model) else self.own_model(),
            "urls": [public_part(url) for url in urls if url],
            "provider": self._profile_file() and text(settings, "model_provider"),
            "oss_provider": self.passes("--oss") and text(settings, "oss_provider"),
        }

    def own_model(self) -> str | None:
        return text(self._own_settings(), "model")

    def is_model(self, answered: str, chosen: str) -> bool:
        return answered == chosen  # it reports the name that it was given

    def configured_variables(self) -> Record:
        return read_logins(self._own_home(), ".env")[0]

    def credentials(self) -> list[Record]:
        return [pick(self._own_settings(), *_LOGIN), *read_logins(self._own_home(), *_LOGIN_FILES)]

    def _names(self, model: str | None) -> bool:
        """Whether the project chooses the model, which is `model` if its settings or flags name one."""
        return bool(model) or self.passes(*self.model_flags)

    def _own_home(self) -> Path:
        return self.folder("CODEX_HOME", ".codex")

    def _profile_file(self) -> str | None:
        """The name of the file that `--profile` in `args` lays over the user's settings."""
        words = [part for word in self.config.args for part in word.split("=", 1)]
        names = (name for flag, name in pairwise(words) if flag in ("--profile", "-p"))
        return next((f"{Path(name).name}.config.toml" for name in names), None)

    def _own_settings(self) -> Record:
        return merged(*map(self._read, filter(None, ("config.toml", self._profile_file()))))

    def _read(self, name: str) -> Record:
        try:
            return tomllib.loads((self._own_home() / name).read_text("utf-8-sig"))
        except (OSError, ValueError):
            return {}
