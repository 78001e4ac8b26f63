"""A real server's process. It runs in the workspace, on a copy of its files that no other trial shares."""

import contextlib
import io
import os
import shutil
import subprocess
import threading
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from harness.adapters.mcp.errors import ServerError
from harness.execution import cancellation, descendants, process
from harness.execution.sandbox import Sandbox
from harness.files import write_new_files
from harness.suite.mcp.servers import VARIABLE, Server, expanded
from harness.wording import one_line

_LINES_KEPT = 4  # of what it prints on stderr


class RealServer:
    """A running server's pipes."""

    def __init__(self, running: descendants.Process, copy: Path) -> None:
        self._running, self._copy = running, copy
        self._input = io.BufferedWriter(cast(io.FileIO, running.stdin))
        self.receive = io.BufferedReader(cast(io.FileIO, running.stdout)).readline
        self._said: deque[bytes] = deque(maxlen=_LINES_KEPT)
        self._listening = threading.Thread(target=self._listen, daemon=True)
        self._listening.start()

    def _listen(self) -> None:
        with io.BufferedReader(cast(io.FileIO, self._running.stderr)) as errors:
            self._said.extend(filter(bytes.strip, iter(lambda: errors.readline(2000), b"")))

    def send(self, line: bytes) -> None:
        self._input.write(line)
        self._input.flush()

    def ending(self, patience: float = 0) -> str | None:
        """How it ended and its last words, if it has ended or does within `patience` seconds."""
        try:
            code = self._running.wait(patience)
        except subprocess.TimeoutExpired:
            return None
        self._listening.join(1)
        words = one_line(b" ".join(self._said.copy()).decode("utf-8", "replace"))
        return f"it exited with {code}" + (words and ": " + words.replace(str(self._copy), "{root}"))

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._input.close()


@contextlib.contextmanager
def started(server: Server, copy: Path, workspace: Path, sandbox: Sandbox | None) -> Iterator[RealServer]:
    """The server's process, with `{root}` in the empty folder `copy`. Raises ServerError."""
    write_new_files(copy, server.files)
    packages = {copy / path: Path(real) for path, real in server.packages.items() if os.path.isdir(real)}
    for link, real in packages.items():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(real, target_is_directory=True)
    for name, default in VARIABLE.findall(" ".join((*server.command, *server.env.values()))):
        if not default and not os.environ.get(name):
            raise ServerError(server, f"it needs the variable {name}, which is not set")
    own = {name: expanded(value.replace("{root}", str(copy))) for name, value in server.env.items()}
    env = process.inherited_environment() | {"PWD": str(workspace)} | own
    program, *args = (expanded(word.replace("{root}", str(copy))) for word in server.command)
    if not (found := shutil.which(program, path=env.get("PATH"))):
        raise ServerError(server, f"{server.command[0]} is not a program that can be run here")
    argv = [os.path.abspath(found), *args]
    if sandbox:
        argv = sandbox.confine(argv[:1], workspace, env.get)(argv, [copy], list(packages.values()))
    with contextlib.ExitStack() as stack:
        closing = stack.enter_context(contextlib.ExitStack())  # after the kill, when no write can block it
        try:
            running = stack.enter_context(descendants.started(argv, workspace, env))
        except OSError as error:
            raise ServerError(server, f"{server.command[0]}: {error.strerror}") from None
        stack.enter_context(cancellation.current().on_cancel(lambda: descendants.kill(running)))
        yield closing.enter_context(contextlib.closing(RealServer(running, copy)))
