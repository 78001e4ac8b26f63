"""Stopping a command that may pay, on Ctrl-C, SIGTERM or a hang-up."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from types import FrameType

from harness.errors import Interrupted
from harness.graph.plan import has_run_checks
from harness.graph.project import Project
from harness.report.text import say, warn
from harness.suite.model import Entry

_GRACE = 3  # seconds for calls that are not processes, such as a download, to notice
_STOPPED = "stopped. Finished work is stored; run the same command again to continue."


@contextlib.contextmanager
def stoppable(project: Project) -> Iterator[None]:
    """Have a signal cancel the project's work. Under nohup a hang-up stays ignored."""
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
            project.cancellation.cancel()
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


@contextlib.contextmanager
def working(project: Project) -> Iterator[None]:
    """Hold the project for work that a signal can stop."""
    with stoppable(project), project.working(warn):
        yield


@contextlib.contextmanager
def checking(project: Project, entries: Iterable[Entry]) -> Iterator[None]:
    """Hold the project for free checks. A `run` check's processes must end with ours, and a Python one may print."""
    with working(project) if has_run_checks(entries) else project, contextlib.redirect_stdout(sys.stderr):
        yield
