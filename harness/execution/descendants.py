"""Ending everything that a call started, including what left its process group.

On Linux this process adopts orphans, so a daemon becomes our own child and no other process is looked at.
Elsewhere the tree is listed just before it is ended, which misses a daemon that detached earlier.
"""

import atexit
import contextlib
import functools
import os
import signal
import subprocess
import sys
import threading
from typing import Any

MARKER = "EVAL_HARNESS_CALL"
Process = subprocess.Popen[bytes]

# Outlives a `kill -9` of the harness by just long enough to end the calls in flight.
_WATCHDOG = """
import os, sys
groups = set()
for line in sys.stdin.buffer:
    group = int(line)
    groups.add(group) if group > 0 else groups.discard(-group)
for group in groups:
    try:
        os.killpg(group, 9)
    except OSError:
        pass
"""

_live: dict[int, Process] = {}
_lock = threading.RLock()


def start(argv: list[str], **options: Any) -> Process:
    """Start a call as the leader of its own process group."""
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
    else:
        options["start_new_session"] = True
    with _lock:
        _watchdog()
    # The main thread's children are listed among the orphans, so it registers one before anyone looks.
    with _lock if threading.current_thread() is threading.main_thread() else contextlib.nullcontext():
        process = subprocess.Popen(argv, **options)
        _live[process.pid] = process
    _tell_watchdog(process.pid)
    return process


def end(process: Process, token: str) -> None:
    """End and reap `process` and all that it started. `token` is its value of MARKER."""
    _kill(process)
    process.wait()
    del _live[process.pid]
    _tell_watchdog(-process.pid)
    if _adopts():
        with contextlib.suppress(ChildProcessError):
            while True:
                os.waitpid(-process.pid, 0)
        _end_orphans(token)


def kill_all() -> None:
    """Kill every call in flight. Each caller's `end` does the rest."""
    for process in list(_live.values()):
        _kill(process)


def _kill(process: Process) -> None:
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


def _end_orphans(token: str | None) -> None:
    """End the adopted children of one call, or of all. Ending one may hand us its children in turn."""
    with _lock:
        while doomed := [pid for pid in _orphans() if token is None or _belongs(pid, token)]:
            for pid in doomed:
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)
                    continue
                return  # one that we may not end must not hold the run up


def _orphans() -> list[int]:
    with open(_children_file(), "rb", buffering=0) as listing:
        children = [int(pid) for pid in listing.read().split()]
    watchdog = _watchdog()
    found = []
    for pid in children:
        if pid not in _live and not (watchdog and pid == watchdog.pid):
            with contextlib.suppress(OSError):
                if os.getsid(pid) != os.getsid(0):  # our own session holds the children of other code
                    found.append(pid)
    return found


def _belongs(pid: int, token: str) -> bool:
    """One that dropped its marker belongs to nobody that we can name, so it goes once no call is running."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/environ", "rb") as environment:
        if f"{MARKER}={token}\0".encode() in environment.read():
            return True
    return not _live


def _children_file() -> str:
    return f"/proc/self/task/{os.getpid()}/children"


@functools.cache
def _adopts() -> bool:
    if sys.platform != "linux" or not os.path.exists(_children_file()):
        return False
    import ctypes

    set_child_subreaper = 36
    return bool(ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0) == 0)


@functools.cache
def _watchdog() -> Process | None:
    atexit.register(_at_exit)
    _adopts()
    if sys.platform == "win32":
        return None
    return subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _WATCHDOG],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        cwd="/",
        start_new_session=True,
    )


def _tell_watchdog(group: int) -> None:
    if (watchdog := _watchdog()) and watchdog.stdin:
        with contextlib.suppress(OSError, ValueError):
            watchdog.stdin.write(b"%d\n" % group)


def _at_exit() -> None:
    kill_all()
    if _adopts():
        _end_orphans(None)
    if (watchdog := _watchdog()) and watchdog.stdin:
        watchdog.stdin.close()
        watchdog.wait()
