"""Gemini CLI. It gets a private `.gemini` folder that shares the user's login."""

import re
from pathlib import Path
from urllib.parse import quote

from harness.adapters import Finished, Launch, Reply, Request
from harness.adapters.agent_cli import AgentCli
from harness.adapters.helpers.sessions import recalled_session, remember_session
from harness.adapters.helpers.transcripts import printed, reply_from, saved
from harness.adapters.helpers.user_state import lend, pick, read_logins, read_settings, write_settings
from harness.adapters.mcp.serving import mcp_json
from harness.adapters.program import plain_text
from harness.trace.fields import Record, table, text
from harness.trace.formats import gemini_stream
from harness.trace.transcript import Transcript, failure
from harness.trace.tree import UNNAMED

_LOGIN_FILES = ("oauth_creds.json", "google_accounts.json", "gemini-credentials.json", ".env")
_BUILT_IN_SKILLS = ("skill-creator", "antigravity-support")
_DENY_ALL = '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n'
_ENV: dict[str, str] = {
    "GEMINI_CLI_TRUST_WORKSPACE": "true",
    "GEMINI_CLI_NO_RELAUNCH": "true",  # else it starts twice
    "NO_BROWSER": "true",
}
# It exits without waiting for a full pipe to drain, which would lose the answer to a long prompt.
# The second statement keeps this from the agent's own programs.
_BLOCKING_STDOUT = "--import=data:text/javascript," + quote(
    "process.stdout._handle?.setBlocking?.(true);"
    r"process.env.NODE_OPTIONS = process.env.NODE_OPTIONS.replace(/ ?\S+$/, '');"
)
_TELEMETRY = {
    "GEMINI_TELEMETRY_ENABLED": "true",
    "GEMINI_TELEMETRY_TARGET": "local",
    "GEMINI_TELEMETRY_LOG_PROMPTS": "false",
}
_TELEMETRY_FILE = "telemetry.log"
_CUT = re.compile(rb'"finish_reasons":\s*\[\s*"length"')
_NO_LOGIN = 41  # its exit code
_RETRY = re.compile(r"^Attempt \d+ failed.*", re.M)
_STATUS = re.compile(r"^\s+(?:status|code): (\d{3})\b", re.M)


class Gemini(AgentCli):
    program = "gemini"
    family = "google"
    npm_package = "@google/gemini-cli"
    secret_variables = ("GEMINI_API_KEY",)
    capabilities = frozenset({"calls", "skills"})
    needs_git = True
    conversations = "turn by turn"
    home_variable = "GEMINI_CLI_HOME"
    instructions_file = "GEMINI.md"
    mcp_tool_names = "mcp_{server}_{tool}"
    model_variables = ("GEMINI_MODEL",)
    project_settings = (".gemini/settings.json",)
    own_variables = ("GEMINI_*", "SANDBOX", "SEATBELT_PROFILE")
    login_variables = (
        "GEMINI_*KEY*",
        "GEMINI_DEFAULT_AUTH_TYPE",
        "GEMINI_CLI_CUSTOM_HEADERS",
        "GEMINI_CLI_USE_COMPUTE_ADC",
        "GEMINI_FORCE_*FILE_STORAGE",
    )
    choice_variables = ("GOOGLE_*_BASE_URL", "GOOGLE_GENAI_USE_VERTEXAI", "CODE_ASSIST_ENDPOINT")

    def launch(self, request: Request) -> Launch:
        home, own = request.scratch / "home", self._own_home()
        lent = lend(home / ".gemini", own / ".gemini", *_LOGIN_FILES) | lend(home, own, ".env")
        write_settings(home / ".gemini" / "settings.json", self._settings(request))
        args = ["--output-format", "stream-json"]
        args += ["--resume", recalled_session(request)] if request.turn > 1 else []
        if request.role == "judge":
            args += ["--policy", str(write_settings(request.scratch / "policy.toml", _DENY_ALL))]
        elif not any(arg.startswith("--approval-mode") for arg in self.config.args):
            args += ["--approval-mode", "yolo"]  # in the default mode, the tool that loads a skill is missing
        node_options = f"{self.variable('NODE_OPTIONS') or ''} {_BLOCKING_STDOUT}".strip()
        # It takes a variable from a `.env` file only if the environment lacks it.
        barred = {name: "" for name in self.configured_variables() if not self.inherits(name)}
        env = {**self.unless_set(barred | _ENV), "GEMINI_CLI_HOME": str(home), "NODE_OPTIONS": node_options}
        if request.role == "judge":  # only its local log tells that a reply stopped at the limit of tokens
            env |= {**_TELEMETRY, "GEMINI_TELEMETRY_OUTFILE": str(request.scratch / _TELEMETRY_FILE)}
        return Launch([*args, *self.options(request)], env, lent=lent)

    def read(self, request: Request, launch: Launch, finished: Finished) -> Reply:
        files = sorted(request.scratch.glob("home/.gemini/tmp/*/chats/**/*.jsonl"))
        records, chats = printed(finished), [saved([file]) for file in files]
        start = next((record for record in records if record.get("type") == "init"), {})
        remember_session(request, text(start, "session_id"))
        if request.turn > 1:  # the chats hold the earlier turns too
            since = text(start, "timestamp")
            chats = [
                [one for one in chat if "id" not in one or text(one, "timestamp") >= since] for chat in chats
            ]
        transcript = gemini_stream.read(records, chats)
        if (telemetry := request.scratch / _TELEMETRY_FILE).exists() and _CUT.search(telemetry.read_bytes()):
            transcript.truncate(UNNAMED)
        log = plain_text(finished.stderr)
        if (retries := _RETRY.findall(log)) and not _in_a_tool(transcript):
            transcript.retrying = failure(retries[-1])
        if statuses := _STATUS.findall(log):  # the stream has a failure's words, the log its status
            for event in transcript.events:
                if event["type"] == "error":
                    event.setdefault("status", int(statuses[-1]))
        if finished.ending == "finished" and finished.code == _NO_LOGIN and not transcript.complete:
            return Reply(error=f"{self.name}: {finished.last_words()}", permanent=True)
        return reply_from(self.name, transcript, finished)

    def configured_variables(self) -> Record:
        """It reads only the first `.env` file that it finds."""
        folders = self._own_home() / ".gemini", self._own_home()
        return next((read_logins(one, ".env")[0] for one in folders if (one / ".env").is_file()), {})

    def choices(self) -> Record:
        settings = self._own_settings()
        login = text(settings, "security", "auth", "selectedType")
        named = self.config.model or self.passes(*self.model_flags) or self.variable("GEMINI_MODEL")
        return super().choices() | {
            "model": None if named else self._default_model(),
            "modelConfigs": table(settings, "modelConfigs"),
            "provider": login if login in ("vertex-ai", "gateway") else None,
        }

    def own_model(self) -> str | None:
        """Only a full name says which model is to answer: `auto` and `pro` leave that to the CLI."""
        chosen = self._default_model()
        return chosen if chosen.startswith("gemini-") and not self.variable("GEMINI_MODEL") else None

    def is_model(self, answered: str, chosen: str) -> bool:
        return answered.removesuffix("-customtools") == chosen

    def credentials(self) -> list[Record]:
        own = self._own_home()
        return [*read_logins(own / ".gemini", *_LOGIN_FILES), *read_logins(own, ".env")]

    def _own_home(self) -> Path:
        return self.folder("GEMINI_CLI_HOME", "")

    def _own_settings(self) -> Record:
        return read_settings(self._own_home() / ".gemini" / "settings.json")

    def _default_model(self) -> str:
        settings = self._own_settings()
        return self.effective("GEMINI_MODEL") or text(settings, "model", "name") or text(settings, "model")

    def _settings(self, request: Request) -> Record:
        own = self._own_settings()
        login = table(own, "security", "auth")
        if self.variable("GEMINI_API_KEY"):
            login = {"selectedType": "gemini-api-key", **login}
        return {
            **pick(own, "modelConfigs"),
            "model": {"name": model} if (model := self._default_model()) else {},
            "security": {"auth": login},
            "mcpServers": mcp_json(request),
            # No repository ends the search of a judge's parent folders.
            "context": {"memoryBoundaryMarkers": []} if request.role == "judge" else {},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "skills": {"disabled": [name for name in _BUILT_IN_SKILLS if name not in request.skills]},
        }


def _in_a_tool(transcript: Transcript) -> bool:
    """Whether a tool is running. Its log has no times, so only this shows that a retry is over."""
    ended = {(one.get("run", ""), one["call"]) for one in transcript.events if one["type"] == "tool_result"}
    return any(key not in ended and call["name"] != "invoke_agent" for key, call in transcript.calls.items())
