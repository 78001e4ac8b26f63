"""Crush. It gets private folders that share the user's login, and the trace is the database written there."""

import os
import re
from pathlib import Path

from harness.adapters import Finished, Launch, Reply, Request
from harness.adapters.agent_cli import AgentCli
from harness.adapters.helpers.databases import read_tables
from harness.adapters.helpers.transcripts import reply_from
from harness.adapters.helpers.user_state import (
    expanded,
    lend,
    merged,
    pick,
    public_part,
    read_settings,
    write_settings,
)
from harness.adapters.program import plain_text
from harness.trace.fields import Record, table, text
from harness.trace.formats import crush_database
from harness.trace.transcript import Transcript, failure
from harness.trace.tree import UNNAMED, TraceError

_TOOLS = (
    *("agent", "agentic_fetch", "bash", "download", "edit", "fetch", "glob", "grep", "job_kill"),
    *("job_output", "list_mcp_resources", "ls", "lsp_diagnostics", "lsp_references", "lsp_restart"),
    *("multiedit", "read_mcp_resource", "sourcegraph", "todos", "view", "write"),
)
_PROVIDER_OPTIONS = ("disable_provider_auto_update", "disable_default_providers")
_COMPLAINT = re.compile(r"\b(?:error?|failed)\b", re.I)
_RESPONSE = re.compile(rb'"msg":"HTTP (?:Response","status_code":(\d+)|request failed")')


class Crush(AgentCli):
    program = "crush"
    family = "zhipu"
    secret_variables = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")
    capabilities = frozenset({"calls", "skills", "cost"})
    needs_git = True
    own_variables = ("CRUSH", "CRUSH_*")
    login_variables = ("CRUSH_*KEY", "CRUSH_*TOKEN", "CRUSH_DISABLE_*PROVIDER*")
    choice_variables = (
        "ANTHROPIC_API_ENDPOINT",
        "*OPENAI_API_ENDPOINT",
        "GEMINI_API_ENDPOINT",
        "CATWALK_URL",
    )

    def launch(self, request: Request) -> Launch:
        home, shared = request.scratch / "home", request.scratch / "shared"
        env = self.private_home(home)
        lent = lend(shared, self._own_data(), "crush.json", "providers.json")
        own = self._own_settings()
        options = {**pick(table(own, "options"), *_PROVIDER_OPTIONS), "disable_metrics": True}
        if request.role == "judge":
            options["disabled_tools"] = _TOOLS
        settings = {**pick(own, "providers", "models"), "options": options}
        if request.role == "agent":  # else a sub-agent waits for ever for leave to read outside the workspace
            settings["permissions"] = {"allowed_tools": _TOOLS}
        env |= {
            "CRUSH_GLOBAL_CONFIG": str(write_settings(home / ".config/crush/crush.json", settings).parent),
            "CRUSH_GLOBAL_DATA": str(shared),
            "CRUSH_SKILLS_DIR": str(request.workspace / self.skills_dir),  # it searches no project by itself
        }
        # Only the debug log shows that it is retrying its API.
        args = ["run", "--quiet", "--debug", "--data-dir", str(request.scratch / "data")]
        return Launch([*args, *self.options(request)], env, lent=lent)

    def read(self, request: Request, launch: Launch, finished: Finished) -> Reply:
        data, ended = request.scratch / "data", finished.ending == "finished"
        sessions, messages = read_tables(data / "crush.db", "sessions", "messages", finished=ended)
        if ended and not messages:
            return self._answer_alone(data / "crush.db", finished)
        transcript = crush_database.read(sessions, messages, Path(self.skills_dir).name)
        if finished.ending == "timeout" and messages and messages[-1].get("role") == "assistant":
            transcript.retrying = None if messages[-1].get("finished_at") else _last_failure(data)
        return reply_from(self.name, transcript, finished)

    def _answer_alone(self, database: Path, finished: Finished) -> Reply:
        """The reply from stdout, where a wrapper keeps the database elsewhere. Its calls are unknown."""
        answer = plain_text(finished.stdout).strip()
        if finished.code or not answer or database.exists() or _COMPLAINT.search(plain_text(finished.stderr)):
            raise TraceError("it saved no conversation in crush.db")
        transcript = Transcript()
        transcript.complete = True
        transcript.say(UNNAMED, answer)
        return reply_from(self.name, transcript, finished, ("calls", "skills"))

    def user_choices(self) -> Record:
        large = table(self._all_settings(), "models", "large")
        return {} if self.config.model else pick(large, "provider", "model")

    def choices(self) -> Record:
        providers = table(self._all_settings(), "providers")
        name = text(self.user_choices(), "provider") or (self.config.model or "").partition("/")[0]
        used = [name] if name in providers and not self.passes(*self.model_flags) else providers
        urls = {one: public_part(expanded(text(providers, one, "base_url"), self.variable)) for one in used}
        return super().choices() | {"urls": {one: url for one, url in urls.items() if url}}

    def _all_settings(self) -> Record:
        return merged(self._own_settings(), read_settings(self._own_data() / "crush.json"))

    def credentials(self) -> list[Record]:
        return [pick(self._own_settings(), "providers"), read_settings(self._own_data() / "crush.json")]

    def _own_settings(self) -> Record:
        folder = self.variable("CRUSH_GLOBAL_CONFIG") or self.folder("XDG_CONFIG_HOME", ".config") / "crush"
        return read_settings(Path(folder) / "crush.json")

    def _own_data(self) -> Path:
        base = self.folder("XDG_DATA_HOME", ".local/share")
        if os.name == "nt" and not self.variable("XDG_DATA_HOME"):
            base = self.folder("LOCALAPPDATA", "AppData/Local")
        return Path(self.variable("CRUSH_GLOBAL_DATA") or base / "crush").absolute()


def _last_failure(data: Path) -> Record | None:
    """The failure of the latest request to the API, if it failed."""
    try:
        statuses = _RESPONSE.findall((data / "logs" / "crush.log").read_bytes())
    except OSError:
        return None
    if not statuses or 0 < (status := int(statuses[-1] or 0)) < 400:
        return None
    return failure("the request failed", status or None)
