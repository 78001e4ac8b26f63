"""Running one program with a deadline, a cap on its output, and nothing left behind."""

import contextlib
import math
import os
import select
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Literal, NamedTuple, cast

from harness import limits
from harness.errors import UsageError
from harness.execution import cancellation, descendants
from harness.execution.exhaustion import patiently
from harness.wording import one_line

Ending = Literal["finished", "timeout", "stopped", "flooded", "max_turns"]  # only a conversation has the last
_TICK = 0.05
_SPILL_BYTES = 256 * 1024
_CAN_POLL = hasattr(select, "poll")  # Windows cannot
# What `git rev-parse --local-env-vars` lists. Git sets these for a hook, and they lead to the user's repository.
GIT_SETTINGS = ("GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS")
_GIT_LOCATIONS = (
    *("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_CONFIG"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE"),
    *("GIT_NO_REPLACE_OBJECTS", "GIT_REPLACE_REF_BASE", "GIT_PREFIX", "GIT_INTERNAL_SUPER_PREFIX"),
    *("GIT_NAMESPACE", "GIT_QUARANTINE_PATH"),  # not in that list, but set for the hooks of a push
)


class Finished(NamedTuple):
    """What a program printed, and how it ended."""

    code: int
    stdout: bytes
    stderr: bytes
    ending: Ending  # `code` means something only when this is "finished"

    def last_words(self) -> str:
        """The end of what it printed, on one line, for an error message."""
        text = (self.stderr.strip() or self.stdout.strip())[-2000:].decode("utf-8", "replace")
        return one_line(" ".join(text.splitlines()[-4:]))


class Response(NamedTuple):
    """What is said to a running program after one line of its output."""

    data: bytes = b""
    last: bool = False  # its stdin is then closed
    restarts_clock: bool = False


Talk = Callable[[bytes], Response]
Spill = Callable[[bytearray], int]  # moves the start of some output to the disk, and returns how much


def inherited_environment(keep: Sequence[str] = ()) -> dict[str, str]:
    """Our environment as other programs get it: without what would tie their git to the user's repository."""
    dropped = {*_GIT_LOCATIONS, *GIT_SETTINGS}.difference(keep)
    return {name: value for name, value in os.environ.items() if name not in dropped}


def seconds_from(variable: str, default: float) -> float:
    """The number of seconds that an environment variable holds, or `default` if it is not set."""
    try:
        value = float(os.environ.get(variable) or default)
    except ValueError:
        value = -1
    if not 0 <= value < math.inf:
        raise UsageError(f'{variable} must be a number of seconds, not "{os.environ[variable]}".')
    return value


def shell(command: str) -> list[str]:
    """The arguments that run a command of a definition or fixture in the shell. Prompts never come this way."""
    if os.name == "nt":
        return [os.environ.get("COMSPEC", "cmd.exe"), *descendants.CMD_SWITCHES, command]
    return ["/bin/sh", "-c", command]


def run(
    argv: Sequence[str],
    *,
    cwd: str | Path,
    timeout: float,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    until: Callable[[bytes], bool] | None = None,
    talk: Talk | None = None,
    spill: Spill | None = None,
) -> Finished:
    """Run `argv`, closing its stdin once written. Raises OSError if it cannot start.

    `until` is shown the output so far from time to time, and stops the program by returning true.
    `talk` is shown each line, and stdin stays open until its last response.
    Without either, the start of a long output goes to `spill`, and is not returned.
    """
    run = cancellation.current()
    run.check()
    # Some agents trust PWD over their real folder, and OLDPWD would point them at the project.
    environment = dict(inherited_environment() if env is None else env, PWD=os.fspath(cwd))
    environment.pop("OLDPWD", None)
    with (
        descendants.started(list(argv), cwd, environment) as process,
        run.on_cancel(lambda: descendants.kill(process)),
    ):
        pipes = _Pipes(process, stdin, talk, None if until or talk else spill)
        ending = _wait(process, pipes, timeout, until)
    patiently(pipes.drain)
    if ending != "finished" or process.returncode != 0:  # a whole answer is kept even then
        run.check()
    stdout, stderr = bytes(pipes.stdout[: limits.OUTPUT_BYTES - pipes.spilled]), bytes(pipes.stderr)
    return Finished(process.returncode, stdout, stderr, "flooded" if pipes.flooded else ending)


class _Pipes:
    """Feeds a process, and collects its stdout and the end of its stderr.

    The caller's thread does so in `pump`. Where pipes cannot be polled each gets a thread, which costs more.
    """

    def __init__(
        self, process: descendants.Process, stdin: bytes, talk: Talk | None, spill: Spill | None
    ) -> None:
        self.stdout, self.stderr, self._unsent = bytearray(), bytearray(), bytearray(stdin)
        self._process, self._talk, self._heard = process, talk, 0
        self._spill, self.spilled = spill, 0
        pipes = cast("list[IO[bytes]]", [process.stdin, process.stdout, process.stderr])
        self.open = {pipe.fileno(): pipe for pipe in pipes}
        if _CAN_POLL:
            os.set_blocking(pipes[0].fileno(), False)
            self._move(pipes[0].fileno())
        else:
            for descriptor in list(self.open):
                threading.Thread(target=self._move_all, args=[descriptor], daemon=True).start()

    @property
    def flooded(self) -> bool:
        return self.spilled + len(self.stdout) > limits.OUTPUT_BYTES

    def pump(self) -> bool:
        """Move what is ready within a tick. Returns false if nothing was."""
        if not _CAN_POLL:
            time.sleep(_TICK / 10)
            return True
        poll = select.poll()
        for descriptor, pipe in self.open.items():
            if pipe is not self._process.stdin:
                poll.register(descriptor, select.POLLIN)
            elif not self._is_listening:
                poll.register(descriptor, select.POLLOUT)
        for descriptor, _ in (ready := poll.poll(_TICK * 1000)):
            self._move(descriptor)
        return bool(ready)

    def respond(self) -> bool:
        """Show `talk` each new line, and queue its responses. Returns whether one restarts the clock."""
        restarted = False
        while self._talk and (end := self.stdout.find(b"\n", self._heard) + 1):
            response, self._heard = self._talk(bytes(self.stdout[self._heard : end])), end
            self._unsent += response.data
            self._talk, restarted = (
                None if response.last else self._talk,
                restarted or response.restarts_clock,
            )
        return restarted

    @property
    def _is_listening(self) -> bool:
        """Whether there is nothing to write now, though there may be later."""
        return bool(self._talk and not self._unsent)

    def drain(self) -> None:
        """Collect what is left, but not for long: something that we could not end may hold a pipe open."""
        self._talk = None
        deadline = time.monotonic() + 1
        while self.open and time.monotonic() <= deadline:
            if not self.pump():
                break
        if _CAN_POLL:  # a thread closes its own pipe, since closing one under a blocked read would block too
            for pipe in self.open.values():
                pipe.close()

    def _move_all(self, descriptor: int) -> None:
        while descriptor in self.open:
            if self.open[descriptor] is self._process.stdin and self._is_listening:
                time.sleep(_TICK / 10)
            else:
                self._move(descriptor)

    def _move(self, descriptor: int) -> None:
        """Write or read one chunk, and close the pipe if that was the last."""
        pipe, more = self.open[descriptor], False
        with contextlib.suppress(OSError):
            if pipe is self._process.stdin:
                del self._unsent[: pipe.write(self._unsent[:65536]) or 0]
                more = bool(self._talk or self._unsent)
            elif chunk := pipe.read(65536):
                patiently(
                    partial((self.stdout if pipe is self._process.stdout else self.stderr).extend, chunk)
                )
                del self.stderr[: -limits.STDERR_BYTES]
                more = not self.flooded
        if not more:
            self.open.pop(descriptor).close()
        elif self._spill and pipe is self._process.stdout and len(self.stdout) > _SPILL_BYTES:
            self._spill_over(self._spill)

    def _spill_over(self, spill: Spill) -> None:
        """Move the output to the disk, so that it need not fit in memory. What finds no room there stays."""
        try:
            self.spilled += spill(self.stdout)
        except OSError:
            self._spill = None


def _wait(
    process: descendants.Process, pipes: _Pipes, timeout: float, until: Callable[[bytes], bool] | None
) -> Ending:
    next_look, deadline = 0.0, time.monotonic() + timeout
    while True:
        if pipes.open:
            patiently(pipes.pump)
        else:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_TICK)
        if process.poll() is not None:
            return "finished"
        if pipes.flooded:
            return "flooded"
        if pipes.respond():
            deadline = time.monotonic() + timeout
        now = time.monotonic()
        if now > deadline or cancellation.current().cancelled:
            return "timeout"
        if until and now >= next_look:
            if until(bytes(pipes.stdout)):
                return "stopped"
            next_look = now + 10 * (time.monotonic() - now)  # looking takes a tenth of the time at most
