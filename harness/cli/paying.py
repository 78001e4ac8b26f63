"""What every command that may pay needs around it: signals, leftovers, and notice to other runs."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from types import FrameType

from harness.errors import Interrupted
from harness.execution import process
from harness.graph.project import Project
from harness.report.text import say, warn
from harness.store import rescue
from harness.store.locks import in_use

_GRACE = 3  # seconds for calls that are not processes, such as a download, to notice
_STOPPED = "stopped. Finished work is stored; run the same command again to continue."


@contextlib.contextmanager
def paying(project: Project) -> Iterator[None]:
    with project, _stoppable(project), in_use(project.store):
        project.temp_dirs.clear_leftovers()
        try:
            rescue.file_kept(project.store.root)
        except OSError as error:
            project.store.failure = str(project.store.unwritable(error))
            warn(f"results of an earlier run still wait in the temporary folder: {project.store.failure}")
        yield


@contextlib.contextmanager
def _stoppable(project: Project) -> Iterator[None]:
    """Ctrl-C, SIGTERM and a hang-up end every call in flight. Under nohup a hang-up stays ignored."""
    received: list[int] = []

    def give_up() -> None:
        say(f"error: {_STOPPED}", sys.stderr)
        project.temp_dirs.close()
        os._exit(128 + received[0])

    timer = threading.Timer(_GRACE, give_up)
    timer.daemon = True

    def stop(number: int, _: FrameType | None) -> None:
        received.append(number)
        if len(received) == 1:
            process.stop_all()
            timer.start()

    numbers = [signal.SIGINT, signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    except Interrupted:
        stopped = Interrupted(_STOPPED)
        stopped.exit_code = 128 + received[0] if received else stopped.exit_code
        raise stopped from None
    finally:
        timer.cancel()
        for number, handler in before.items():
            signal.signal(number, handler)
