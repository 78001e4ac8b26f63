"""Stopping one run, and no other run in the same process."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from harness.errors import Interrupted
from harness.execution import descendants


class Cancellation:
    """The switch that stops one run. Each thread that works for the run enters `active()`."""

    def __init__(self) -> None:
        self._event = threading.Event()
        self._callbacks: list[Callable[[], None]] = []

    def cancel(self) -> None:
        """End this run's calls in flight, and refuse new ones."""
        self._event.set()
        for callback in self._callbacks.copy():
            callback()

    @property
    def cancelled(self) -> bool:
        return self._event.is_set()

    def wait(self, seconds: float) -> bool:
        """Sleep until the time is up or the run is cancelled, and return whether it is cancelled."""
        return self._event.wait(seconds) or self.cancelled

    def check(self) -> None:
        """Raise Interrupted if the run is cancelled."""
        if self.cancelled:
            raise Interrupted

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Make this what `current()` returns in this thread. A new thread does not inherit it."""
        token = _current.set(self)
        try:
            with descendants.sharing_a_watchdog():
                yield
        finally:
            _current.reset(token)

    @contextlib.contextmanager
    def on_cancel(self, callback: Callable[[], None]) -> Iterator[None]:
        """Have `cancel()` call `callback` for as long as the block lasts."""
        self._callbacks.append(callback)
        try:
            yield
        finally:
            self._callbacks.remove(callback)


_current: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)


def current() -> Cancellation:
    """The cancellation of the run that this thread works for. Outside any run, one that is never cancelled."""
    return _current.get() or Cancellation()
