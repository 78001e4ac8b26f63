"""What stands between the graph and a paid call: the budget, the breaker and the throttle."""

import contextlib
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from harness.execution import cancellation


class Budget:
    """The calls and dollars that a run may spend, and has spent. Retries count; probes do not."""

    _BLIND = 5  # calls that may be stopped early, and so report no cost, before any has reported one

    def __init__(self, max_calls: int | None = None, max_cost: float | None = None) -> None:
        self.max_calls, self.max_cost = max_calls, max_cost
        self.calls = {"agent": 0, "judge": 0}
        self.cost: float | None = None  # unknown until a call reports one
        self.reached: str | None = None  # set once it has refused a call
        self.priced = 0  # the calls that reported a cost
        self._unpriced = 0  # those that did not, though their agent can
        self._silent = False  # one ran to its end and still reported none
        self._reserved = 0  # for the simulated users of conversations that are under way
        self._lock = threading.Condition()

    @property
    def limited(self) -> bool:
        return self.max_calls is not None or self.max_cost is not None

    def refusal(self) -> str | None:
        if self.max_calls is not None and sum(self.calls.values()) >= self.max_calls:
            self.reached = f"the budget of {self.max_calls} calls was reached"
        elif self.max_cost is not None and round(self._estimated(), 9) >= self.max_cost:
            self.reached = f"the budget of ${self.max_cost:g} was reached"
        elif (
            self.max_cost is not None and not self.priced and (self._silent or self._unpriced >= self._BLIND)
        ):
            self.reached = "--max-cost cannot be kept, since the agent reported no cost; use --max-calls"
        return self.reached

    def take(self, role: str, reserve: int = 0) -> str | None:
        """Count one call, or say why it may not be made.

        It may `reserve` more for a simulated user, since a conversation that stopped halfway would be lost.
        """
        with self._lock:
            while not self._has_room(1 + reserve) and self._reserved:
                cancellation.current().check()
                self._lock.wait(0.05)
            if not self.refusal() and not self._has_room(1 + reserve):
                most = f"a conversation, which may take {1 + reserve}"
                self.reached = f"the budget of {self.max_calls} calls has no room for {most}"
            if self.reached:
                return self.reached
            self.calls[role] += 1
            self._reserved += reserve
            return None

    def _has_room(self, calls: int) -> bool:
        return self.max_calls is None or sum(self.calls.values()) + self._reserved + calls <= self.max_calls

    def settle(self, reserved: int, costs: Sequence[float | None]) -> None:
        """Count a simulated user's calls, by their `costs`, among the judges', and free what was `reserved`."""
        with self._lock:
            self._reserved -= reserved
            self.calls["judge"] += len(costs)
            for cost in (cost for cost in costs if cost is not None):
                self.spend(cost, expected=True)
            self._lock.notify_all()

    def give_back(self, role: str) -> None:
        with self._lock:
            self.calls[role] -= 1

    def spend(self, cost: float | None, *, expected: bool) -> None:
        with self._lock:
            if cost is None:
                self._unpriced, self._silent = self._unpriced + 1, self._silent or expected
            else:
                self.cost, self.priced = (self.cost or 0) + cost, self.priced + 1

    def _estimated(self) -> float:
        """The dollars spent. A call that reported no cost was not free, so it counts as an average one."""
        return (self.cost or 0) * (1 + self._unpriced / max(1, self.priced))


class Breaker:
    """A switch that stops the calls to an endpoint that keeps failing: first for one definition, then for all.

    Work that also failed in an earlier run weighs little. Otherwise a few trials that always crash would be
    all that a later run meets first, and would keep it from everything behind them.
    """

    _FOR_ONE, _FOR_ALL = 6, 10

    def __init__(self) -> None:
        self._streaks: dict[str | None, float] = defaultdict(float)
        self._opened: dict[str | None, str] = {}
        self._lock = threading.Lock()

    def refusal(self, definition: str) -> str | None:
        return self._opened.get(None) or self._opened.get(definition)

    def succeeded(self, definition: str) -> None:
        self._streaks[None] = self._streaks[definition] = 0

    def failed(self, definition: str, cause: str, weight: float) -> None:
        with self._lock:
            for scope, most in ((definition, self._FOR_ONE), (None, self._FOR_ALL)):
                self._streaks[scope] += weight
                if self._streaks[scope] >= most:
                    self._opened.setdefault(scope, f"not called, after repeated failures: {cause}")

    def open(self, cause: str) -> None:
        self._opened.setdefault(None, cause)


class Throttle:
    """The limit on one adapter's calls at once. A rate limit halves it, and successes raise it again."""

    def __init__(self, most: int | None, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._ceiling = self._limit = most or math.inf
        self._running = 0
        self._resume = 0.0
        self._changed = threading.Condition()

    @property
    def has_room(self) -> bool:
        """Whether one more call may start now."""
        return self._running + 1 <= self._limit and self._clock() >= self._resume

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """Wait for room, and hold it for the length of one call."""
        with self._changed:
            while not self.has_room:
                cancellation.current().check()
                self._changed.wait(0.05)
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify()

    def back_off(self, seconds: float) -> None:
        """Start no call for this long. It is called within the turn of the call that met the limit."""
        with self._changed:
            if self._clock() >= self._resume:  # the calls of one burst all fail together; halve once
                self._limit = max(1, min(self._limit, self._running) / 2)
            self._resume = max(self._resume, self._clock() + seconds)

    def succeeded(self) -> None:
        self._limit = min(self._ceiling, self._limit + 1 / self._limit)
