"""OpenCode. It gets a private home and database, and keeps the user's data folder, where the login is."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from harness.adapters import AdapterConfig, Finished, Launch, Reply, Request
from harness.adapters.agent_cli import AgentCli
from harness.adapters.helpers.databases import read_tables
from harness.adapters.helpers.images import write_images
from harness.adapters.helpers.obstacles import Obstacle, failed_calls
from harness.adapters.helpers.sessions import recalled_session, remember_session
from harness.adapters.helpers.transcripts import printed, reply_from
from harness.adapters.helpers.user_state import (
    expanded,
    merged,
    pick,
    public_part,
    read_settings,
    write_settings,
)
from harness.adapters.program import plain_text
from harness.trace.fields import Record, decoded, table, tables, text, total
from harness.trace.formats import opencode_stream
from harness.trace.transcript import failure
from harness.trace.tree import Event

# It prints nothing else while it retries, so its log is the only sign of that.
_ARGS = ("run", "--format", "json", "--auto", "--pure", "--print-logs", "--log-level", "ERROR")
_RETRY = re.compile(r'^timestamp=([\d-]+T[\d:.]+Z) .*message="stream error".*?error\.error="?([^"\n]*)', re.M)
_LOGIN = ("provider", "enabled_providers", "disabled_providers", "model", "small_model")
_SETTINGS = {"autoupdate": False, "share": "disabled", "snapshot": False}
_JUDGE = {"OPENCODE_PERMISSION": '{"*": "deny"}', "OPENCODE_DISABLE_PROJECT_CONFIG": "1"}
_REJECTED = "The user rejected permission"  # a rule of the user's own is refused in other words
_RECORD_OF = {"step-start": "step_start", "step-finish": "step_finish", "tool": "tool_use", "text": "text"}


class OpenCode(AgentCli):
    program = "opencode"
    npm_package = "opencode-ai"
    secret_variables = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")
    capabilities = frozenset({"calls", "skills", "cost"})
    needs_git = True
    conversations = "turn by turn"
    own_variables = ("OPENCODE", "OPENCODE_*")
    login_variables = (
        "OPENCODE_*KEY",
        "OPENCODE_*TOKEN",
        "OPENCODE_AUTH_CONTENT",
        "OPENCODE_GITLAB_*",
        "OPENCODE_MODELS_*",
        *("OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_LSP_DOWNLOAD", "OPENCODE_GIT_BASH_PATH"),
        "OPENCODE_ENABLE_EXPERIMENTAL_MODELS",
    )
    project_settings = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json")
    mcp_tool_names = "{server}_{tool}"
    obstacle_signs = (_REJECTED,)

    def __init__(self, config: AdapterConfig) -> None:
        super().__init__(config)
        named = bool(config.model or self._default_model()) and not self.passes(*self.model_flags)
        self.sees_images = config.images and named

    def launch(self, request: Request) -> Launch:
        home = request.scratch / "home"
        data, cache = self.folder("XDG_DATA_HOME", ".local/share"), self.folder("XDG_CACHE_HOME", ".cache")
        env = {
            **self.private_home(home),
            "XDG_DATA_HOME": str(data),
            "XDG_CACHE_HOME": str(cache),
            "XDG_STATE_HOME": str(request.scratch / "state"),
            "OPENCODE_DB": str(request.scratch / "opencode.db"),
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            **(_JUDGE if request.role == "judge" else {}),
        }
        settings = {**self._login(), **_SETTINGS}
        if request.servers:
            settings["mcp"] = {
                name: {"type": "local", "command": one} for name, one in request.servers.items()
            }
        if model := self._configured_model():
            settings["model"] = model
        if request.images:  # unless a model is said to read pictures, OpenCode leaves them out
            provider, _, name = (request.model or self._default_model()).partition("/")
            sighted = {name: {"modalities": {"input": ["text", "image"], "output": ["text"]}}}
            settings = merged(settings, {"provider": {provider: {"models": sighted}}})
        write_settings(home / ".config" / "opencode" / "opencode.json", settings)
        write_settings(request.scratch / "state/opencode/model.json", {"recent": self._recent_picks()})
        # Without a title, it pays a model to think of one.
        args = [*_ARGS, "--title", "eval", "--dir", str(request.workspace), *self.options(request)]
        args += [f"--file={path}" for path in write_images(request.scratch, request.images)]
        args += ["--session", recalled_session(request)] if request.turn > 1 else []
        return Launch(args, env, state=[data / "opencode", cache / "opencode"])

    def read(self, request: Request, launch: Launch, finished: Finished) -> Reply:
        stream, ended = printed(finished), finished.ending == "finished"
        messages, parts = read_tables(request.scratch / "opencode.db", "message", "part", finished=ended)
        remember_session(
            request, next((text(one, "sessionID") for one in stream if "sessionID" in one), None)
        )
        errors = [record for record in stream if record.get("type") == "error"]
        records = [*_records(messages, parts), *errors] if parts else stream
        transcript = opencode_stream.read(records, ended=ended and finished.code == 0)
        if retries := _RETRY.findall(plain_text(finished.stderr)):
            when, cause = retries[-1]
            progress = max((total(part.get("time_created")) or 0 for part in parts), default=0)
            if datetime.fromisoformat(when).timestamp() * 1000 >= progress:
                transcript.retrying = failure(cause)
        return replace(reply_from(self.name, transcript, finished), cumulative=bool(parts))

    def user_choices(self) -> Record:
        return {} if self.config.model else pick(self._login(), "model")

    def choices(self) -> Record:
        model = self.config.model or self._default_model()
        providers = table(self._login(), "provider")
        name, _, own_name = model.partition("/")
        used = [name] if name and not self.passes(*self.model_flags) else providers
        return {
            "model": None if self.config.model or self.passes(*self.model_flags) else model,
            "id": text(providers, name, "models", own_name, "id"),
            "urls": {one: url for one in used if (url := self._url(one, table(providers, one)))},
        }

    def _url(self, name: str, provider: Record) -> str:
        options = table(provider, "options")
        url = text(options, "baseURL") or text(options, "endpoint") or text(provider, "api")
        return public_part(expanded(url, self.variable) or self.variable(f"{name.upper()}_BASE_URL") or "")

    def own_model(self) -> str | None:
        chosen = self._default_model()
        return None if "{file:" in chosen else chosen.partition("/")[2]

    def is_model(self, answered: str, chosen: str) -> bool:
        return answered == chosen  # it reports the name that it was given

    def obstacle(self, events: Iterable[Event], raw: str) -> Obstacle | None:
        rejected = (failed for failed in failed_calls(events) if failed.output.startswith(_REJECTED))
        cure = "Allow it with OPENCODE_PERMISSION in the adapter's env, or run --retry-errors"
        return next((failed.denial(cure) for failed in rejected), None)

    def credentials(self) -> list[Record]:
        data = self.folder("XDG_DATA_HOME", ".local/share")
        return [self._login(), read_settings(data / "opencode/auth.json")]

    def _default_model(self) -> str:
        """The `provider/model` that it would choose for its user, if they have chosen one."""
        picks = (f"{text(one, 'providerID')}/{text(one, 'modelID')}" for one in self._recent_picks())
        return expanded(self._configured_model(), self.variable) or next(picks, "")

    def _configured_model(self) -> str:
        settings = self._own_settings()
        return text(settings, "agent", text(settings, "default_agent") or "build", "model") or text(
            settings, "model"
        )

    def _recent_picks(self) -> list[Record]:
        state = self.folder("XDG_STATE_HOME", ".local/state")
        return tables(read_settings(state / "opencode/model.json"), "recent")

    def _login(self) -> Record:
        """The part of the user's settings that reaches their provider."""
        return pick(self._own_settings(), *_LOGIN)

    def _own_settings(self) -> Record:
        folder = self.folder("XDG_CONFIG_HOME", ".config") / "opencode"
        files = [folder / name for name in ("config.json", "opencode.json", "opencode.jsonc")]
        if named := self.variable("OPENCODE_CONFIG"):
            files.append(Path(named).absolute())
        layers = [_with_absolute_files(read_settings(file), file.parent) for file in files]
        return merged(*layers, table(decoded(self.variable("OPENCODE_CONFIG_CONTENT"))))


def _with_absolute_files(settings: Record, folder: Path) -> Record:
    """The settings with each `{file:PATH}` made absolute, since they are about to move out of `folder`."""
    prefix = json.dumps(folder.as_posix())[1:-1]
    moved = re.sub(r"\{file:(?![/~]|\w:)", lambda _: f"{{file:{prefix}/", json.dumps(settings))
    return table(json.loads(moved))


def _records(messages: list[Record], parts: list[Record]) -> list[Record]:
    """The database's rows as the records that OpenCode would print if it printed every session."""
    parts_of: dict[object, list[Record]] = {}
    for row in parts:
        part = {**table(decoded(row.get("data"))), "id": row.get("id")}
        parts_of.setdefault(row.get("message_id"), []).append(part)
    records = []
    for row in messages:
        message = table(decoded(row.get("data")))
        if message.get("role") != "assistant":
            continue
        common = {"sessionID": row.get("session_id"), "model": message.get("modelID")}
        for part in parts_of.get(row.get("id"), []):
            kind = _RECORD_OF.get(text(part, "type"))
            if not (kind == "text" and message.get("summary")):  # of its own history, when that grew too long
                records.append({**common, "type": kind, "part": part})
        if message.get("error"):
            records.append({**common, "type": "error", "error": message["error"]})
    return records
