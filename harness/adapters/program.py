"""The base class of the adapters that run a program."""

import contextlib
import os
import re
import shutil
import tempfile
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.adapters.helpers.hashed_files import HashedFiles
from harness.adapters.helpers.user_state import hand_back, private_home
from harness.adapters.protocol import Adapter, Reply, Request
from harness.errors import UsageError
from harness.execution import machine, process
from harness.execution.exhaustion import giving_back
from harness.execution.process import Finished, Talk
from harness.files import encode
from harness.hashing import digest
from harness.suite.named_files import named_files, portable
from harness.trace.skill_loads import has_loaded
from harness.trace.tree import TraceError

_ESCAPES = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[()][0-9A-B]|[0-9=>@-Z\\^_])"
)
_PLACEHOLDER = re.compile(r"\{(root|model)\}")
_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")
QUESTION_TIMEOUT = 60


def plain_text(output: bytes) -> str:
    """Output as text, without the terminal's escape sequences."""
    return _ESCAPES.sub("", output.decode("utf-8", "replace")).replace("\r\n", "\n")


@dataclass(frozen=True)
class Launch:
    """How to start one call."""

    args: Sequence[str]  # after the program's name
    env: Mapping[str, str | None] = field(default_factory=dict)  # over the inherited one; None removes
    stdin: bytes | None = None  # None sends the prompt
    state: Sequence[Path] = ()  # what else it must write outside the workspace and scratch, where that exists
    lent: Mapping[Path, Path] = field(default_factory=dict)  # links in scratch to the user's login files
    talk: Talk | None = None  # answers it while it runs


class ProgramAdapter(Adapter):
    """An adapter that runs a program. A subclass says how to start it and how to read what it printed."""

    model_variables: tuple[str, ...] = ()  # inherited variables that choose the model, and so enter the key
    home_variable = ""  # moves its own folder, in which even `--version` would leave files
    own_folders: tuple[str, ...] = ()  # with the user's skills, such as ".acme"; `private_home` omits them
    keeps_login_in_library = False  # on macOS, so its private home needs ~/Library
    _known_version: str | None = None

    @abstractmethod
    def launch(self, request: Request) -> Launch:
        """Prepare one call. Its arguments include `self.options(request)`, or `self.extra_args(request)`."""

    @abstractmethod
    def read(self, request: Request, launch: Launch, finished: Finished) -> Reply:
        """Turn output into events, or raise TraceError. Unless it ended by itself, the output may be torn.

        With `request.stop_on` this is also asked while the program runs, with the ending "stopped".
        `call` fills in `raw` and `ending`, and makes a non-zero exit an error.
        """

    def call(self, request: Request) -> Reply:
        if reason := self.absent():
            return Reply(error=f"{self.name}: {reason}", permanent=True)
        ran = request.receipt.paid(f"output {request.turn}", lambda: self._run(request))
        if isinstance(ran, Reply):
            return ran
        launch, finished, room = ran
        finished = finished._replace(stdout=request.receipt.whole_output(request.turn, finished.stdout))
        if request.dialogue and request.receipt.was_replayed:
            self._hear_again(request, finished.stdout)
        crashed = self.has_crashed(finished)
        try:
            reply = giving_back(lambda: self.read(request, launch, finished))
        except TraceError as error:
            tool = f"{self.name} {self._known_version or ''}".strip()
            reply = Reply(error=None if crashed else f"the output of {tool} was not understood: {error}")
        if crashed and not reply.error:
            words = plain_text(encode(finished.last_words()))
            exited = f"{self.name} exited with {finished.code}"
            reply = replace(reply, error=f"{exited}: {words}" if words else exited)
        if fault := machine.fault(request.workspace, finished, room):
            reply = replace(reply, error=f"{self.name} {fault}", permanent=finished.code == 0)
        return replace(reply, raw=reply.raw or finished.stdout, ending=finished.ending)

    def _run(self, request: Request) -> tuple[Launch, Finished, machine.Room] | Reply:
        """Run the program, and read nothing of what it printed. A Reply says why it could not start."""
        launch = self.launch(request)
        argv = [*self.command(request.model), *launch.args]
        if request.confine:
            writes = [*launch.state, *launch.lent.values()]
            argv = request.confine(argv, writes, [Path(argv[0]), *self.project_files()])
        try:
            finished = process.run(
                argv,
                cwd=request.workspace,
                env={**self.environment(launch), **(request.session.env if request.session else {})},
                stdin=encode(request.prompt) if launch.stdin is None else launch.stdin,
                timeout=request.timeout,
                until=(lambda output: self._has_loaded(request, launch, output)) if request.stop_on else None,
                talk=launch.talk,
                spill=request.receipt.spill(request.turn),
            )
        except OSError as error:
            return Reply(error=f"{self.name} could not start: {error}", permanent=True)
        finally:
            hand_back(launch.lent)
        room = machine.room_after(request.workspace, finished, writes=request.role == "agent")
        return replace(launch, talk=None), finished, room

    def _hear_again(self, request: Request, output: bytes) -> None:
        """Take the dialogue through the output of a conversation that an earlier run held."""
        talk = self.launch(replace(request, scratch=request.scratch / "again")).talk
        for line in output.split(b"\n")[:-1]:
            if not talk or talk(line + b"\n").last:
                break

    def has_crashed(self, finished: Finished) -> bool:
        return finished.ending == "finished" and finished.code != 0

    def _has_loaded(self, request: Request, launch: Launch, output: bytes) -> bool:
        try:
            events = self.read(request, launch, Finished(0, output, b"", "stopped")).events
        except TraceError:
            return False
        return has_loaded(events, request.stop_on)

    def environment(self, launch: Launch) -> dict[str, str]:
        """The whole environment of one call."""
        kept = {
            name: x for name, x in self._inherited.items() if name in self.config.env or self.inherits(name)
        }
        return {name: value for name, value in {**kept, **launch.env}.items() if value is not None}

    def inherits(self, name: str) -> bool:
        """Whether a call is given this variable of our environment."""
        return True

    @cached_property
    def _inherited(self) -> dict[str, str]:
        own = {name: self._fill(value, None) for name, value in self.config.env.items()}
        return process.inherited_environment() | own

    def variable(self, name: str) -> str | None:
        """An environment variable as the program would inherit it."""
        return self._inherited.get(name)

    def unless_set(self, variables: Mapping[str, str | None]) -> dict[str, str | None]:
        """The `variables` that the adapter's own `env` leaves alone."""
        return {name: value for name, value in variables.items() if name not in self.config.env}

    def home(self) -> Path:
        """The user's home folder as the program would find it."""
        return Path(self.variable("USERPROFILE" if os.name == "nt" else "HOME") or Path.home())

    def folder(self, variable: str, default: str) -> Path:
        """The folder that `variable` names, or else `default` in the user's home."""
        return Path(self.variable(variable) or self.home() / default).absolute()

    def private_home(self, folder: Path) -> dict[str, str | None]:
        """Make `folder` its home for one call, and return the variables that lead there."""
        config = self.folder("XDG_CONFIG_HOME", ".config")
        shared = ("Library",) if self.keeps_login_in_library else ()
        return private_home(folder, self.home(), config, shared, hidden=self.own_folders)

    def user_choices(self) -> dict[str, Any]:
        """The user's own settings that choose the model. They enter the key."""
        return {}

    def options(self, request: Request) -> list[str]:
        """`--model MODEL` if a model is chosen, and then the `args` of the settings."""
        return [*(["--model", request.model] if request.model else []), *self.extra_args(request)]

    def extra_args(self, request: Request) -> list[str]:
        """The `args` of the settings, with their placeholders filled in."""
        return [self._fill(word, request.model) for word in self.config.args]

    def command(self, model: str | None = None) -> list[str]:
        """The program, by its full path if it was found, and its first arguments."""
        program, *words = self.config.command or (self.program,)
        return [self._executable or self._fill(program, model), *(self._fill(word, model) for word in words)]

    @cached_property
    def _executable(self) -> str | None:
        return self._find(self._fill((self.config.command or (self.program,))[0], None))

    def _find(self, program: str) -> str | None:
        where = self.config.root / program if os.path.dirname(program) else program
        found = shutil.which(where, path=self.variable("PATH"))
        return os.path.abspath(found) if found else None

    def _fill(self, word: str, model: str | None) -> str:
        if "{" not in word:
            return word
        values = {"root": self._root_as_text, "model": model or ""}
        return _PLACEHOLDER.sub(lambda match: values[match[1]], word)

    @cached_property
    def _root_as_text(self) -> str:
        return str(self.config.root)

    def absent(self) -> str | None:
        if self._executable:
            return None
        return f"{self.command()[0]} is not executable" if self.config.command else "not on PATH"

    def stamp(self) -> object:
        try:
            status = os.stat(self._executable or "")
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_ctime_ns

    def version(self) -> str | None:
        words = [self._fill(word, None) for word in self.config.version_command]
        if self.absent():
            return None
        if not words and not self.program:
            return ""
        argv = [self._find(words[0]) or words[0], *words[1:]] if words else [*self.command(), "--version"]
        try:
            finished = self.ask_program(argv)
        except OSError:
            return None
        lines = plain_text(finished.stdout or finished.stderr).strip().splitlines()
        if finished.code != 0 or not lines:
            return None
        self._known_version = next((line for line in lines if re.search(r"\d\.\d", line)), lines[0]).strip()
        return self._known_version

    def ask_program(self, argv: list[str]) -> Finished:
        """Run a command that costs nothing, such as `--version`. Raises OSError if it cannot start."""
        env = dict(self._inherited)
        with contextlib.ExitStack() as stack:
            if self.home_variable:
                folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
                env[self.home_variable] = stack.enter_context(folder)
            return process.run(argv, cwd=tempfile.gettempdir(), env=env, timeout=QUESTION_TIMEOUT)

    def identity(self) -> dict[str, Any]:
        variables = {name: self.variable(name) for name in self.model_variables if self.variable(name)}
        variables |= {name: portable(self.config.root, value) for name, value in self.config.env.items()}
        keyed = {name: portable(self.config.root, self.variable(name) or "") for name in self.config.key_env}
        parts = {
            **self._configured_identity,
            "env": digest(variables) if variables else None,
            "key_env": digest(keyed) if any(keyed.values()) else None,
            "user": digest(choices) if (choices := self.user_choices()) else None,
            "skills_dir": self.skills_dir,
            "files": self._digests(self.project_files()),
        }
        return {name: value for name, value in parts.items() if value}

    @cached_property
    def _configured_identity(self) -> dict[str, Any]:
        """The part of its identity that cannot change during a run. The rest is worked out after every call."""
        config, root = self.config, self.config.root
        command = [portable(root, word) for word in config.command]
        if self.program and len(command) == 1 and not command[0].startswith("{root}"):
            command = []  # where a known tool is installed says nothing; its version does
        return {
            "type": config.type,
            "command": digest(command) if command else None,
            "args": digest([portable(root, word) for word in config.args]) if config.args else None,
            "settings": digest(own) if (own := config.own_settings()) else None,
            "output": config.output,
        }

    def project_files(self) -> list[Path]:
        """The project's files that are part of this agent: those named in its command, and `inputs`."""
        return [path for path in self._matched_files() if path.name not in _LITTER]

    def litter(self) -> dict[str, str]:
        return self._digests(path for path in self._matched_files() if path.name in _LITTER)

    def _digests(self, paths: Iterable[Path]) -> dict[str, str]:
        return dict(map(self._hashed_files.entry, paths))

    @cached_property
    def _hashed_files(self) -> HashedFiles:
        return HashedFiles(self.config.root)

    def _matched_files(self) -> list[Path]:
        if not self.config.inputs:
            return self._named_files
        try:
            matched = [path for pattern in self.config.inputs for path in self.config.root.glob(pattern)]
        except (ValueError, NotImplementedError) as error:
            raise UsageError(f"adapters.{self.name}.inputs: {error}.") from None
        inputs = [file for path in matched for file in (path.rglob("*") if path.is_dir() else [path])]
        found = {*self._named_files, *(p for p in inputs if p.is_file() and "__pycache__" not in p.parts)}
        return sorted(found)

    @cached_property
    def _named_files(self) -> list[Path]:
        config = self.config
        return sorted({*command_files(config.root, config.command, *config.args, *config.env.values())})


def command_files(root: Path, command: Sequence[str], *more_words: str) -> list[Path]:
    """The project's files that a command names. Its program may be given relative to the project."""
    program = [os.path.join("{root}", word) for word in command[:1] if os.path.dirname(word)]
    return named_files(root, [*program, *command, *more_words])
