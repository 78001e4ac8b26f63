"""Starting a call's process, and ending all that it started, including what left its process group.

A program that owns its process calls `adopt_orphans`. On Linux a daemon then becomes our own child, and no
other process is looked at. Otherwise a daemon is found by the marker in its environment, among the
processes that began during the call.
"""

import atexit
import contextlib
import functools
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

MARKER = "EVAL_HARNESS_CALL"
CMD_SWITCHES = ["/d", "/s", "/c"]  # no AutoRun, and the command is all that stands between the outer quotes
Process = subprocess.Popen[bytes]

# Outlives a `kill -9` of the harness by just long enough to end the calls in flight. It catches up five
# times a second and when its pipe is closed, as waking for each line would cost more than reading it.
_WATCHDOG = """
import os, select
groups, rest, closing = set(), b"", select.poll()
closing.register(0, 0)
while chunk := os.read(0, 65536):
    *lines, rest = (rest + chunk).split(b"\\n")
    for group in map(int, lines):
        groups.add(group) if group > 0 else groups.discard(-group)
    closing.poll(200)
for group in groups:
    try:
        os.killpg(group, 9)
    except OSError:
        pass
"""

_live: dict[int, Process] = {}  # the calls in flight, of every run in this process
_lock = threading.RLock()
_watchdog: Process | None = None
_sharers = 0  # the open blocks of `sharing_a_watchdog`
_owns_process = False


def adopt_orphans() -> None:
    """Declare that this process is ours alone, so that any orphan that it adopts may be ended.

    The command and a cluster's workers do. A library call must not: the orphans could be its host's.
    """
    global _owns_process
    if not _owns_process:
        _owns_process = True
        atexit.register(_at_exit)


def owns_process() -> bool:
    """Whether `adopt_orphans` was called. Otherwise this is a library, and stderr and logging are its host's."""
    return _owns_process


@contextlib.contextmanager
def sharing_a_watchdog() -> Iterator[None]:
    """Keep the watchdog from one call to the next. After the last such block, a host has no child of ours."""
    global _sharers, _watchdog
    with _lock:
        _sharers += 1
    try:
        yield
    finally:
        with _lock:
            _sharers -= 1
            if _watchdog and not _sharers and not _owns_process:
                with _watchdog:  # closes its pipe, and reaps it
                    _watchdog.kill()
                _watchdog = None


@contextlib.contextmanager
def started(argv: list[str], cwd: str | Path, env: dict[str, str]) -> Iterator[Process]:
    """A process with three pipes. When the block ends, it and all that it started are ended."""
    token = os.urandom(8).hex()
    earlier = set() if _adopts() else _all_pids()
    with sharing_a_watchdog():
        process = _start(argv, cwd, env | {MARKER: token})
        try:
            yield process
        finally:
            kill(process)
            process.wait()
            del _live[process.pid]
            _tell_watchdog(-process.pid)
            if _adopts():
                with contextlib.suppress(ChildProcessError):
                    while True:
                        os.waitpid(-process.pid, 0)
                _end_orphans(token)
            else:
                _end_marked(token, earlier)


def kill(process: Process) -> None:
    """Kill a call's process group. Leaving `started` does the rest."""
    if not _adopts() and process.poll() is None:
        import psutil

        with contextlib.suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    child.kill()
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)


def _for_windows(argv: list[str]) -> list[str] | str:
    """What Popen is given there. It would write a quote in a list as \\", which cmd.exe does not understand."""
    return f'{subprocess.list2cmdline(argv[:-1])} "{argv[-1]}"' if argv[1:-1] == CMD_SWITCHES else argv


def _start(argv: list[str], cwd: str | Path, env: dict[str, str]) -> Process:
    _start_watchdog()
    # The main thread's children are listed among the orphans, so its call must be in `_live` before anyone looks.
    with _lock if threading.current_thread() is threading.main_thread() else contextlib.nullcontext():
        process = subprocess.Popen(
            _for_windows(argv) if sys.platform == "win32" else argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same on Windows
        )
        _live[process.pid] = process
    _tell_watchdog(process.pid)
    return process


def _all_pids() -> set[int]:
    import psutil

    return set(psutil.pids())


def _end_marked(token: str, earlier: set[int]) -> None:
    """Kill the processes that carry the call's marker. One may start another just before it dies."""
    import psutil

    seen, found = set(earlier), True
    while found:
        found = False
        for pid in _all_pids() - seen:
            seen.add(pid)
            with contextlib.suppress(psutil.Error, OSError):
                if (process := psutil.Process(pid)).environ().get(MARKER) == token:
                    process.kill()
                    found = True


def _end_orphans(token: str | None) -> None:
    """End the adopted children of one call, or of all. Ending one may hand us its children in turn."""
    with _lock:
        while doomed := [pid for pid in _orphans() if token is None or _belongs(pid, token)]:
            for pid in doomed:
                try:
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)
                except OSError:
                    return  # one that we may not end must not hold the run up


def _orphans() -> list[int]:
    listing, found = b"", []
    while more := os.pread(_opened(_children_file()), 4096, len(listing)):
        listing += more
    for pid in map(int, listing.split()):
        if pid not in _live and not (_watchdog and pid == _watchdog.pid):
            with contextlib.suppress(OSError):
                if os.getsid(pid) != os.getsid(0):  # our own session holds the children of other code
                    found.append(pid)
    return found


def _belongs(pid: int, token: str) -> bool:
    """Whether an orphan is this call's. One that dropped its marker goes once no call is running."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/environ", "rb") as environment:
        if f"{MARKER}={token}\0".encode() in environment.read():
            return True
    return not _live


def _children_file() -> str:
    return f"/proc/self/task/{os.getpid()}/children"


@functools.cache
def _opened(path: str) -> int:
    """A descriptor of a file that is read after every call. It stays open."""
    return os.open(path, os.O_RDONLY)


def _adopts() -> bool:
    return _owns_process and _become_subreaper()


@functools.cache
def _become_subreaper() -> bool:
    if sys.platform != "linux" or not os.path.exists(_children_file()):
        return False
    import ctypes

    set_child_subreaper = 36
    return bool(ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0) == 0)


def _start_watchdog() -> None:
    global _watchdog
    with _lock:
        if _watchdog is None and sys.platform != "win32":
            _watchdog = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _WATCHDOG],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                cwd="/",
                start_new_session=True,
            )


def _tell_watchdog(group: int) -> None:
    """Name a process group that began, or with a minus sign one that ended."""
    if (watchdog := _watchdog) and watchdog.stdin:
        with contextlib.suppress(OSError, ValueError):
            watchdog.stdin.write(b"%d\n" % group)


def _at_exit() -> None:
    if _watchdog or _live:  # otherwise no call was ever made
        for process in list(_live.values()):
            kill(process)
        if _adopts():
            _end_orphans(None)
        if _watchdog and _watchdog.stdin:  # it ends any call that a daemon thread has just started
            _watchdog.stdin.close()
            _watchdog.wait()
