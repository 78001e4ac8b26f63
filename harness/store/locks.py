"""Locks that the system releases when their holder dies, so none stays stuck."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from harness.errors import StoreError
from harness.files import create
from harness.store.store import Store

_POLL = 0.02  # seconds


class Cancellable(Protocol):
    def check(self) -> None:
        """Raise if the wait should end."""


class Lock:
    """A lock on a path, against other threads and processes. Its file is removed on release.

    filelock locks a file that is opened here. Its `FileLock` would leave a file behind for each paid call,
    and takes over ten times as long.
    """

    def __init__(self, path: str | Path) -> None:
        self._path = path
        self._descriptor: int | None = None  # while it is held

    def try_acquire(self) -> bool:
        from filelock import lock_descriptor  # here, so that commands which lock nothing do not load it

        while True:
            descriptor, is_held = create(self._path, os.O_RDWR), False
            try:
                if not lock_descriptor(descriptor, blocking=False):
                    return False
                if is_held := bool(os.fstat(descriptor).st_nlink):  # or the last holder removed it under us
                    self._descriptor = descriptor
                    return True
            finally:
                if not is_held:
                    os.close(descriptor)

    def acquire(self, cancellation: Cancellable | None = None) -> None:
        while not self.try_acquire():
            if cancellation:
                cancellation.check()
            time.sleep(_POLL)

    @contextlib.contextmanager
    def held(self, cancellation: Cancellable | None = None) -> Iterator[None]:
        self.acquire(cancellation)
        try:
            yield
        finally:
            self.release()

    def release(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is None:
            return
        if sys.platform == "win32":  # it removes no open file; elsewhere, only a holder may remove it
            os.close(descriptor)
        with contextlib.suppress(OSError):
            os.unlink(self._path)
        if sys.platform != "win32":
            os.close(descriptor)


@contextlib.contextmanager
def locked(store: Store, name: str, cancellation: Cancellable | None = None) -> Iterator[None]:
    """Hold `name` against other threads and runs. This also finds an unwritable store before a call does."""
    lock = Lock(store.path(f"locks/{name}"))
    try:
        lock.acquire(cancellation)
    except OSError as error:
        raise store.unwritable(error) from None
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def in_use(store: Store) -> Iterator[None]:
    """Tell `gc` and `list` that a run is going on. A read-only store needs no telling."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(StoreError), locked(store, "gate"):
            held.enter_context(locked(store, f"run-{os.getpid()}-{os.urandom(4).hex()}"))
        yield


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
