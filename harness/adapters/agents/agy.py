"""agy, Google's Antigravity CLI, in a private home that shares only the user's login and default model."""

import json
import math
import re
from pathlib import PurePosixPath

from harness.adapters import Finished, Launch, Reply, Request
from harness.adapters.agent_cli import AgentCli
from harness.adapters.helpers.transcripts import json_lines, reply_from, saved, unseen_mention
from harness.adapters.helpers.user_state import lend, pick, read_settings, write_settings
from harness.adapters.program import plain_text
from harness.files import encode
from harness.trace.fields import Record
from harness.trace.formats import agy
from harness.trace.transcript import failure

_STATE = ".gemini/antigravity-cli"
_TOKEN = "antigravity-oauth-token"  # where there is no keyring
_ENV = {"AGY_CLI_DISABLE_AUTO_UPDATE": "1"}
_RETRY = re.compile(r"API error \(attempt \d+\).*")
_GRACE = 60


class Agy(AgentCli):
    program = "agy"
    family = "google"
    capabilities = frozenset({"calls", "skills"})
    needs_git = True
    keeps_login_in_library = True
    own_variables = ("ANTIGRAVITY_*", "AGY_*")  # some would attach the run to the editor's conversation
    login_variables = ("ANTIGRAVITY_*KEY", "AGY_*KEY", "AGY_*AUTH*")
    choice_variables = ("GOOGLE_*_BASE_URL",)

    def user_choices(self) -> Record:
        return {} if self.config.model else pick(self._settings(), "model")

    def choices(self) -> Record:
        return super().choices() | pick(self._settings(), "modelProvider")

    def credentials(self) -> list[Record]:
        return [read_settings(self.home() / _STATE / _TOKEN)]

    def _settings(self) -> Record:
        return pick(read_settings(self.home() / _STATE / "settings.json"), "model", "modelProvider", "gcp")

    def launch(self, request: Request) -> Launch:
        home = request.scratch / "home"
        env = self.private_home(home) | _ENV
        lent = lend(home / _STATE, self.home() / _STATE, _TOKEN)
        write_settings(home / _STATE / "settings.json", self._settings())
        args = ["--input-format", "stream-json", "--output-format", "stream-json"]
        # Our deadline must come first, as only ours is recorded as a timeout.
        args += ["--print-timeout", f"{math.ceil(request.timeout) + _GRACE}s"]
        if request.role == "judge":  # it has no mode without tools; this way, commands are denied
            args += ["--sandbox", "--disable-slash-commands"]
        else:
            args += ["--dangerously-skip-permissions", "--add-dir", str(request.workspace)]
        message = {"event": "user", "message": {"role": "user", "content": request.prompt}}
        return Launch([*args, *self.options(request)], env, json.dumps(message).encode() + b"\n", lent=lent)

    def read(self, request: Request, launch: Launch, finished: Finished) -> Reply:
        def log_of(conversation: str) -> list[Record]:
            if not re.fullmatch(r"[\w-]{1,128}", conversation, re.ASCII):
                return []
            logs = request.scratch / "home" / _STATE / "brain" / conversation / ".system_generated/logs"
            paths = [logs / "transcript_full.jsonl", logs / "transcript.jsonl"]
            return saved([path for path in paths if path.is_file()][:1])

        records = json_lines(encode(plain_text(finished.stdout)), torn=finished.ending != "finished")
        transcript = agy.read(records, log_of, PurePosixPath(self.skills_dir).name)
        if retries := _RETRY.findall(plain_text(finished.stderr)):
            transcript.retrying = transcript.retrying or failure(retries[-1])
        return reply_from(self.name, transcript, finished, unseen_mention(request, transcript))
