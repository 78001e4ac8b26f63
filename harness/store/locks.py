"""Locks that the system releases when their holder dies, so none stays stuck."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from threading import Event

from harness.errors import Interrupted
from harness.store.store import Store


class Lock:
    """A lock on a path. Its file is removed on release.

    One is taken for every paid call and by every run, and filelock's import alone would cost a no-op run a
    fifth of its time, so filelock serves only where there is no flock.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = os.fspath(path)

    if sys.platform == "win32":

        def try_acquire(self) -> bool:
            import filelock

            self._held = filelock.FileLock(self.path, thread_local=False)
            try:
                self._held.acquire(blocking=False)
            except filelock.Timeout:
                return False
            return True

        def release(self) -> None:
            self._held.release()

    else:

        def try_acquire(self) -> bool:
            import fcntl

            while True:
                try:
                    descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o666)
                except FileNotFoundError:
                    os.makedirs(os.path.dirname(self.path), exist_ok=True)
                    continue
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if os.fstat(descriptor).st_nlink:  # otherwise the last holder removed it under us
                        self._descriptor = descriptor
                        return True
                except OSError as error:
                    os.close(descriptor)
                    if isinstance(error, BlockingIOError):
                        return False
                    raise
                os.close(descriptor)

        def release(self) -> None:
            with contextlib.suppress(OSError):
                os.unlink(self.path)
            os.close(self._descriptor)

    def acquire(self, stopping: Event | None = None) -> None:
        while not self.try_acquire():
            if stopping and stopping.is_set():
                raise Interrupted
            time.sleep(0.02)


@contextlib.contextmanager
def locked(store: Store, name: str, stopping: Event | None = None) -> Iterator[None]:
    """Hold `name` against other threads and runs. This also finds an unwritable store before a call does."""
    lock = Lock(store.path(f"locks/{name}"))
    try:
        lock.acquire(stopping)
    except OSError as error:
        raise store.unwritable(error) from None
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def in_use(store: Store) -> Iterator[None]:
    """Tell `gc` and `list` that a run is going on. A read-only store needs no telling."""
    lock = Lock(store.path(f"locks/run-{os.getpid()}-{os.urandom(4).hex()}"))
    gate = Lock(store.path("locks/gate"))
    held = False
    with contextlib.suppress(OSError):
        gate.acquire()
        try:
            lock.acquire()
            held = True
        finally:
            gate.release()
    try:
        yield
    finally:
        if held:
            lock.release()


def running(store: Store) -> list[int]:
    """The process ids of the runs that are using the store. Dead runs' files are cleared."""
    found = []
    for path in sorted(store.root.glob("locks/run-*")):
        with contextlib.suppress(OSError):
            if (lock := Lock(path)).try_acquire():
                lock.release()
            else:
                found.append(int(path.name.split("-")[1]))
    return found
