"""kiro-cli, in a private home that shares only the user's login and default model."""

import os
import re
import sys
import threading
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from harness.adapters import AdapterConfig, Finished, Launch, Reply, Request
from harness.adapters.agent_cli import AgentCli
from harness.adapters.agents import kiro_plain
from harness.adapters.helpers.transcripts import json_lines, reply_from, unseen_mention
from harness.adapters.helpers.user_state import pick, read_settings, write_settings
from harness.adapters.program import plain_text
from harness.files import encode
from harness.trace.formats import kiro
from harness.trace.tree import TraceError

_ENGINE_FLAGS = ("--v1", "--v2", "--v3", "--agent-engine", "--classic", "--legacy-ui")
_STREAM_LINE = re.compile(r'^\{.*"(?:runStarted|sessionUpdate|runFinished|runError)"', re.M)


class Kiro(AgentCli):
    program = "kiro-cli"
    family = "anthropic"
    capabilities = frozenset({"calls", "skills"})
    needs_git = True
    keeps_login_in_library = True
    secret_variables = ("KIRO_API_KEY",)
    shows_steering_names = True
    default_skills_dir = ".kiro/skills"
    own_variables = ("KIRO_*",)
    login_variables = ("KIRO_*KEY", "KIRO_*TOKEN", "KIRO_*REGION", "KIRO_DISABLE_TELEMETRY")

    def __init__(self, config: AdapterConfig) -> None:
        super().__init__(config)
        self._help: str | None = None
        self._asking = threading.Lock()

    def steering_files(self, steering: Mapping[str, str]) -> dict[str, str]:
        return {f".kiro/steering/{name.removesuffix('.md')}.md": text for name, text in steering.items()}

    def user_choices(self) -> dict[str, Any]:
        settings = read_settings(self.folder("KIRO_HOME", ".kiro") / "settings/cli.json")
        return {} if self.config.model else pick(settings, "chat.defaultModel")

    def former_identities(self) -> list[dict[str, Any]]:
        return []  # its identity has always held all that chooses its model

    def call(self, request: Request) -> Reply:
        if self.config.output != "text" and not self.absent() and not self._read_help():
            return Reply(error=f"{self.name} did not answer `chat --help`")
        return super().call(request)

    def _read_help(self) -> bool:
        """Read its help, which tells for free whether it has the JSON stream. Returns whether to go on."""
        with self._asking:
            if self._help is None:
                try:
                    finished = self.ask_program([*self.command(), "chat", "--help"])
                except OSError:
                    return True  # the call itself will say why it cannot start
                if finished.ending == "finished":
                    self._help = plain_text(finished.stdout + finished.stderr)
            return self._help is not None

    def _output_args(self) -> list[str]:
        usage, output = self._help or "", self.config.output
        if output == "text" or (output is None and "--output-format" not in usage):
            return ["--wrap", "never"] if "--wrap" in usage else []
        stream = ["--output-format", "stream-json"]
        if any(word.startswith(_ENGINE_FLAGS) for word in (*self.config.command, *self.config.args)):
            return stream
        if "--v2" in usage:
            return [*stream, "--v2"]
        return [*stream, "--agent-engine", "v2"] if "--agent-engine" in usage else stream

    def launch(self, request: Request) -> Launch:
        home = request.scratch / "home"
        env = self.private_home(home)  # its newest engine ignores KIRO_HOME in part
        data = self.folder("XDG_DATA_HOME", ".local/share")
        env |= {"KIRO_HOME": str(home / ".kiro"), "XDG_DATA_HOME": str(data), "NO_COLOR": "1"}
        write_settings(home / ".kiro/settings/cli.json", self.user_choices())
        trust = "--trust-tools=" if request.role == "judge" else "--trust-all-tools"
        args = ["chat", "--no-interactive", trust, *self._output_args(), *self.options(request)]
        return Launch(args, env, state=[self._data_folder(), self.home() / ".aws/sso"])

    def _data_folder(self) -> Path:
        if os.name == "nt":
            return self.folder("LOCALAPPDATA", "AppData/Local") / "kiro-cli"
        if sys.platform == "darwin":
            return self.home() / "Library/Application Support/kiro-cli"
        return self.folder("XDG_DATA_HOME", ".local/share") / "kiro-cli"

    def read(self, request: Request, launch: Launch, finished: Finished) -> Reply:
        output, folder = plain_text(finished.stdout), PurePosixPath(self.skills_dir).name
        asked_for_stream = "stream-json" in launch.args
        # A wrapper may ask for the stream itself. A plain answer may quote one, but does not open with it.
        if _STREAM_LINE.search(output) if asked_for_stream else _STREAM_LINE.match(output.lstrip()):
            transcript = kiro.read(json_lines(encode(output), torn=finished.ending != "finished"), folder)
        elif asked_for_stream and re.search(r'\A\s*\[?\{|^\{"type"', output, re.M):
            raise TraceError(f"its JSON is of an unknown kind: {output.strip()[:80]!r}")
        else:
            stored = kiro_plain.stored_conversation(self._data_folder() / "data.sqlite3", request.workspace)
            transcript = kiro_plain.read(finished, stored, folder)
            if not stored:
                if asked_for_stream and transcript.complete and not re.search(r"(?:^|\r)> ", output, re.M):
                    raise TraceError(f"it is not the stream that was asked for: {output.strip()[:80]!r}")
                return reply_from(self.name, transcript, finished, ("calls", "skills"))
        return reply_from(self.name, transcript, finished, unseen_mention(request, transcript))
