"""One run: the paid work that its plans lack, and each verdict as soon as it can be given."""

import contextlib
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.errors import HarnessError, StoreError
from harness.graph.calls import Caller
from harness.graph.guards import Budget
from harness.graph.nodes.node import Cause, Node
from harness.graph.nodes.reader import TrialReader
from harness.graph.plan import Plan, Progress, Result, Rounds, missing, nodes_of
from harness.graph.project import Project
from harness.graph.tools import Endpoint
from harness.store.records import Damaged


class Listener:
    """Something that is told what happens in a run, one thing at a time."""

    def planned(self, nodes: Sequence[Node]) -> None:
        """More work is about to be tried."""

    def paying(self) -> None:
        """The first paid call is about to be made."""

    def attempted(self, node: Node) -> None:
        """One node now has a record or a cause."""

    def concluded(self, result: Result) -> None:
        """One plan has its verdict."""

    def note(self, message: str) -> None:
        """There is something that the user may want to know."""

    def warn(self, message: str) -> None:
        """Something is amiss, and the run goes on."""


def _no_calls() -> dict[str, int]:
    return {"agent": 0, "judge": 0}


def _added(first: dict[str, int], second: dict[str, int]) -> dict[str, int]:
    return {name: first.get(name, 0) + second.get(name, 0) for name in first | second}


@dataclass(frozen=True)
class Calls:
    """The calls of one run, by role: those that it paid for, and the stored ones that it rests on."""

    made: dict[str, int] = field(default_factory=_no_calls)
    reused: dict[str, int] = field(default_factory=_no_calls)
    cost_usd: float | None = None  # None if no call reported one
    on_cluster: dict[str, int] = field(default_factory=dict)  # how many were "lost", and "repeated"
    unpriced: int = 0  # the calls that `cost_usd` leaves out, as they reported no cost

    def __add__(self, other: "Calls") -> "Calls":
        costs = [one.cost_usd for one in (self, other) if one.cost_usd is not None]
        left_out = (sum(one.made.values()) if one.cost_usd is None else one.unpriced for one in (self, other))
        return Calls(
            _added(self.made, other.made),
            _added(self.reused, other.reused),
            sum(costs) if costs else None,
            _added(self.on_cluster, other.on_cluster),
            sum(left_out) if costs else 0,
        )

    def to_json(self) -> dict[str, Any]:
        further = self.on_cluster | ({"unpriced": self.unpriced} if self.unpriced else {})
        return {"made": self.made, "reused": self.reused, "cost_usd": self.cost_usd, **further}


class Session:
    """The state of one run. doit's threads call `attempt` and `conclude`."""

    def __init__(
        self,
        project: Project,
        listeners: Sequence[Listener] = (),
        budget: Budget | None = None,
        *,
        retry_errors: bool = False,
    ) -> None:
        self.project, self.listeners, self.budget = project, list(listeners), budget or Budget()
        self.caller = Caller(project, self.budget, self.warn, self._paying)
        self.results: dict[Plan, Result] = {}
        self.used: set[Node] = set()  # the nodes that its results rest on
        self.warnings: dict[str, None] = {}  # each once, in order
        self._retry_errors = retry_errors
        self._rounds = Rounds(project.checker(retry_failed=retry_errors))
        self._telling = threading.RLock()
        self._paid = False
        self._unprobed: dict[Endpoint, str] = {}  # the judges that have work, with their names
        self._probes: list[threading.Thread] = []

    def note(self, message: str) -> None:
        for listener in self.listeners:
            listener.note(message)

    def warn(self, message: str) -> None:
        with self._telling:
            if message not in self.warnings:
                self.warnings[message] = None
                for listener in self.listeners:
                    listener.warn(message)

    def warn_of_dead_judges(self) -> None:
        for judge in self.project.judges:
            self._warn_if_dead(judge.name, self.caller.access.get(judge.endpoint))

    def _warn_if_dead(self, judge: str, cause: str | None) -> None:
        if cause:
            self.warn(f"the judge {judge} was left out: {cause}")

    def _warn_of_damage(self) -> None:
        for message in list(self.project.store.damaged.values()):
            self.warn(f"{message}. It counts as missing, and is kept in damaged/ when it is made again.")

    def _paying(self) -> None:
        """Tell the listeners of the first call, and probe the judges while the first trials run, not after."""
        if self._paid and not self._unprobed:
            return
        with self._telling:
            while self._unprobed:
                probe = threading.Thread(target=self._probe, args=self._unprobed.popitem(), daemon=True)
                self._probes.append(probe)
                probe.start()
            for listener in () if self._paid else self.listeners:
                listener.paying()
            self._paid = True

    def _probe(self, endpoint: Endpoint, name: str) -> None:
        # The judgment that needs this probe meets any error again.
        with contextlib.suppress(HarnessError), self.project.cancellation.active():
            self._warn_if_dead(name, self.caller.denied(endpoint, "judge"))

    def wait_for_probes(self) -> None:
        """Wait for the probes that no judgment waited for."""
        for probe in self._probes:
            probe.join()

    def _progress(self, plan: Plan) -> Progress:
        return self._rounds.progress(plan, lambda node: plan.is_frozen or node.cause is not None)

    def rounds(self, plan: Plan) -> int:
        """How many rounds of the plan are needed, as far as is known now."""
        return self._progress(plan).rounds

    def owed(self, plans: Iterable[Plan]) -> list[Node]:
        """The nodes that are missing and have not been tried."""
        slots = (slot for plan in plans if not plan.is_frozen for slot in plan.upto(self.rounds(plan)))
        return [node for node in missing(slots) if not node.cause]

    def announce(self, nodes: Sequence[Node]) -> None:
        """Tell the listeners that these nodes are about to be tried."""
        with self._telling:
            self._warn_of_damage()
            readers = (node for node in nodes if isinstance(node, TrialReader) and node.role == "judge")
            self._unprobed = {
                n.endpoint: n.judge_name for n in readers if n.endpoint not in self.caller.access
            }
            for listener in self.listeners:
                listener.planned(nodes)

    def attempt(self, node: Node) -> None:
        """Give the node a record or a cause. A failure is data, so it stops nothing that follows."""
        self.project.cancellation.check()
        if node.cause:  # it belongs to another shard
            return
        node.cause = self._make(node)
        with self._telling:
            self._warn_of_damage()
            for listener in self.listeners:
                listener.attempted(node)

    def _make(self, node: Node) -> Cause | None:
        store = self.project.store
        try:
            if lacking := [need for need in node.needs if not need.is_stored()]:
                return Cause("failed", f"there is no {lacking[0].kind} to judge")
            return (None if self._retry_errors else node.held_back()) or self.caller.make(node)
        except StoreError as error:
            store.failure = store.failure or str(error)
            return Cause("store", store.failure)
        except Damaged as error:
            return Cause("failed", str(error))

    def conclude(self, plan: Plan) -> Result | None:
        """The plan's result, or None while it wants another round or waits for another plan."""
        self.project.cancellation.check()
        if plan.waits_for and plan.waits_for not in self.results:
            return None
        if plan not in self.results and (progress := self._progress(plan)).stopped:
            result = plan.result(self._rounds.samples(plan, progress.rounds), progress)
            with self._telling:
                self.results[plan] = result
                self.used.update(nodes_of(plan.upto(result.row.trials or 0)))
                for listener in self.listeners if plan.is_reported else ():
                    listener.concluded(result)
        return self.results.get(plan)

    def calls(self) -> Calls:
        reused = _no_calls()
        for node in self.used:
            # A stand-in for a lost trial lies in a scratch store, and is no call that was saved.
            if (
                node.record
                and node.record.store is self.project.store
                and not (node.made or node.is_foregone)
            ):
                reused[node.role] += 1
        budget = self.budget
        unpriced = sum(budget.calls.values()) - budget.priced if budget.priced else 0
        return Calls(dict(budget.calls), reused, budget.cost, dict(self.project.lost_calls), unpriced)
