"""Running out of memory or threads, which Python reports in several ways."""

import errno
import sys
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from harness.errors import HarnessError
from harness.execution import descendants

T = TypeVar("T")
_PATIENCE = 50  # tenths of a second
_M_ARENA_MAX = -8
_CURE = "No finished call is lost. Run it again with more room, or with fewer calls at once (-n)."
_UNMAPPED = ("failed to map segment", "cannot allocate memory")  # a library that could not be loaded


def exhaustion(error: BaseException) -> HarnessError | None:
    """The error for the user, if `error` means that this process has too little memory or too few threads."""
    if isinstance(error, RuntimeError) and "can't start new thread" in str(error):
        return HarnessError(f"out of threads, or of the memory for one. {_CURE}")
    unmapped = isinstance(error, ImportError) and any(words in str(error).lower() for words in _UNMAPPED)
    if unmapped or isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return HarnessError(f"out of memory. {_CURE}")
    return None


def patiently(step: Callable[[], T]) -> T:
    """What a small, repeatable step gives. A thread that has taken all memory soon fails and gives it back."""
    for _ in range(_PATIENCE):
        try:
            return step()
        except MemoryError:
            time.sleep(0.1)
    return step()


def giving_back(step: Callable[[], T]) -> T:
    """What a step gives that may fill the memory. If it does, all that it built is freed before anyone is told.

    The error's traceback would hold on to it, and CPython loops for ever if it cannot allocate a number while
    it leaves a `with` or `except` block.
    """
    try:
        return step()
    except MemoryError:
        pass
    raise MemoryError


def _share_one_heap() -> None:
    """Keep glibc from reserving 64 MB for each thread, where a limit such as `ulimit -v` counts what is reserved."""
    if sys.platform == "linux" and descendants.owns_process():
        import ctypes
        import resource

        is_limited = resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY
        if is_limited and (set_option := getattr(ctypes.CDLL(None), "mallopt", None)):
            set_option(_M_ARENA_MAX, 1)


def require_threads(count: int) -> None:
    """Raise what starting this many threads would, while none of them has a call in flight."""
    _share_one_heap()
    done, started = threading.Event(), []
    try:
        for thread in (threading.Thread(target=done.wait, daemon=True) for _ in range(count)):
            thread.start()
            started.append(thread)
    finally:
        done.set()
        for thread in started:
            thread.join()
