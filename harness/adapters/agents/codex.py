"""Codex. It gets a private home that shares the user's login, and the trace is the session saved there."""

import tomllib
from pathlib import Path

from harness.adapters import Finished, Launch, ProgramAdapter, Reply, Request
from harness.adapters.helpers.transcripts import printed, reply_from, saved, unseen_mention
from harness.adapters.helpers.user_state import lend, merged, pick, read_logins, write_settings
from harness.trace.fields import Record, text
from harness.trace.formats import codex_session, codex_stream

_LOGIN = (
    *("model_provider", "model_providers", "oss_provider", "openai_base_url", "chatgpt_base_url"),
    *("cli_auth_credentials_store", "forced_login_method", "forced_chatgpt_workspace_id"),
)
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


class Codex(ProgramAdapter):
    program = "codex"
    family = "openai"
    npm_package = "@openai/codex"
    secret_variables = ("CODEX_API_KEY",)
    capabilities = frozenset({"calls", "skills"})
    needs_git = True
    home_variable = "CODEX_HOME"

    def launch(self, request: Request) -> Launch:
        import tomlkit

        home = request.scratch / "home"
        env = self.private_home(home)
        lent = lend(home / ".codex", self._own_home(), *_LOGIN_FILES)
        settings = merged(self._login(), _SETTINGS, _JUDGE if request.role == "judge" else {})
        if request.confine and request.role == "agent":  # its own sandbox cannot start inside ours
            settings["sandbox_mode"] = "danger-full-access"
        write_settings(home / ".codex" / "config.toml", tomlkit.dumps(settings))
        return Launch(
            ["exec", "--json", "--skip-git-repo-check", *self.options(request), "-"],
            {**env, "CODEX_HOME": str(home / ".codex"), "CODEX_SQLITE_HOME": None},
            state=list(lent.values()),
            # It writes through a link, and its own sandbox lets the agent put a file in a link's place.
            lent={copy: original for copy, original in lent.items() if not copy.is_symlink()},
        )

    def read(self, request: Request, launch: Launch, finished: Finished) -> Reply:
        records = printed(finished)
        stream = codex_stream.read(records)
        thread = next((text(record["thread_id"]) for record in records if "thread_id" in record), None)
        files = sorted((request.scratch / "home" / ".codex" / "sessions").rglob("rollout-*.jsonl"))
        session = codex_session.read(saved(files), thread) if thread else None
        if not session or not session.events or (stream.complete and not session.complete):
            blind = unseen_mention(request, stream, r"\$([\w-]+)")  # as with `--ephemeral`
            return reply_from(self.name, stream, finished, blind)
        session.retrying = stream.retrying
        if stream.complete and session.offered is None:
            session.offered = ()  # with no skill that it can read, it leaves the list out
        if not any(event["type"] == "error" and "run" not in event for event in session.events):
            session.events += [event for event in stream.events if event["type"] == "error"]
        return reply_from(self.name, session, finished)

    def user_choices(self) -> Record:
        return pick(self._login(), "model_provider", "model")

    def credentials(self) -> list[Record]:
        return [self._login(), *read_logins(self._own_home(), *_LOGIN_FILES)]

    def _own_home(self) -> Path:
        return self.folder("CODEX_HOME", ".codex")

    def _login(self) -> Record:
        """The part of the user's settings that reaches their provider."""
        try:
            settings = tomllib.loads((self._own_home() / "config.toml").read_text("utf-8-sig"))
        except (OSError, ValueError):
            return {}
        # Another provider does not have Codex's default model.
        needs_model = settings.get("model_provider", "openai") != "openai" and not self.config.model
        return pick(settings, *_LOGIN, *(["model"] if needs_model else []))
