"""OpenCode. It gets a private home and database, and keeps the user's data folder, where the login is."""

import json
import re
from datetime import datetime
from pathlib import Path

from harness.adapters import Finished, Launch, ProgramAdapter, Reply, Request
from harness.adapters.helpers.databases import read_tables
from harness.adapters.helpers.transcripts import printed, reply_from
from harness.adapters.helpers.user_state import merged, pick, read_settings, write_settings
from harness.adapters.program import plain_text
from harness.trace.fields import Record, decoded, table, text, total
from harness.trace.formats import opencode_stream
from harness.trace.transcript import failure

# It prints nothing else while it retries, so its log is the only sign of that.
_ARGS = ("run", "--format", "json", "--auto", "--pure", "--print-logs", "--log-level", "ERROR")
_RETRY = re.compile(r'^timestamp=([\d-]+T[\d:.]+Z) .*message="stream error".*?error\.error="?([^"\n]*)', re.M)
_LOGIN = ("provider", "enabled_providers", "disabled_providers", "model", "small_model")
_SETTINGS = {"autoupdate": False, "share": "disabled", "snapshot": False}
_UNSET = (
    *("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "OPENCODE_CONFIG_CONTENT", "OPENCODE_PERMISSION"),
    *("OPENCODE_DISABLE_EXTERNAL_SKILLS", "OPENCODE_DISABLE_PROJECT_CONFIG", "OPENCODE_AUTO_SHARE"),
)
_JUDGE = {"OPENCODE_PERMISSION": '{"*": "deny"}', "OPENCODE_DISABLE_PROJECT_CONFIG": "1"}
_RECORD_OF = {"step-start": "step_start", "step-finish": "step_finish", "tool": "tool_use", "text": "text"}


class OpenCode(ProgramAdapter):
    program = "opencode"
    npm_package = "opencode-ai"
    secret_variables = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")
    capabilities = frozenset({"calls", "skills", "cost"})
    needs_git = True

    def launch(self, request: Request) -> Launch:
        home = request.scratch / "home"
        data, cache = self.folder("XDG_DATA_HOME", ".local/share"), self.folder("XDG_CACHE_HOME", ".cache")
        env = {
            **self.unless_set(dict.fromkeys(_UNSET)),
            **self.private_home(home),
            "XDG_DATA_HOME": str(data),
            "XDG_CACHE_HOME": str(cache),
            "XDG_STATE_HOME": str(request.scratch / "state"),
            "OPENCODE_DB": str(request.scratch / "opencode.db"),
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            **(_JUDGE if request.role == "judge" else {}),
        }
        write_settings(home / ".config" / "opencode" / "opencode.json", {**self._login(), **_SETTINGS})
        # Without a title, it pays a model to think of one.
        args = [*_ARGS, "--title", "eval", "--dir", str(request.workspace), *self.options(request)]
        return Launch(args, env, state=[data / "opencode", cache / "opencode"])

    def read(self, request: Request, launch: Launch, finished: Finished) -> Reply:
        stream, ended = printed(finished), finished.ending == "finished"
        messages, parts = read_tables(request.scratch / "opencode.db", "message", "part", finished=ended)
        errors = [record for record in stream if record.get("type") == "error"]
        records = [*_records(messages, parts), *errors] if parts else stream
        transcript = opencode_stream.read(records, ended=ended and finished.code == 0)
        if retries := _RETRY.findall(plain_text(finished.stderr)):
            when, cause = retries[-1]
            progress = max((total(part.get("time_created")) or 0 for part in parts), default=0)
            if datetime.fromisoformat(when).timestamp() * 1000 >= progress:
                transcript.retrying = failure(cause)
        return reply_from(self.name, transcript, finished)

    def user_choices(self) -> Record:
        return {} if self.config.model else pick(self._login(), "model")

    def credentials(self) -> list[Record]:
        data = self.folder("XDG_DATA_HOME", ".local/share")
        return [self._login(), read_settings(data / "opencode/auth.json")]

    def _login(self) -> Record:
        """The part of the user's settings that reaches their provider."""
        folder = self.folder("XDG_CONFIG_HOME", ".config") / "opencode"
        files = [folder / name for name in ("config.json", "opencode.json", "opencode.jsonc")]
        if named := self.variable("OPENCODE_CONFIG"):
            files.append(Path(named).absolute())
        layers = [_with_absolute_files(read_settings(file), file.parent) for file in files]
        return pick(merged(*layers, table(decoded(self.variable("OPENCODE_CONFIG_CONTENT")))), *_LOGIN)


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
