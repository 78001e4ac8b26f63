"""One run: the paid work that its plans lack, and each verdict as soon as it can be given."""

import contextlib
import threading
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from harness.errors import HarnessError, Interrupted
from harness.execution.process import stopping
from harness.graph import results
from harness.graph.calls import Caller
from harness.graph.guards import Budget
from harness.graph.plan import Plan, missing, specs_of
from harness.graph.project import Project
from harness.graph.results import Result
from harness.graph.rounds import HALTED, Evidence, Reach
from harness.graph.specs import JudgmentSpec, Spec, TrialSpec
from harness.graph.tools import Endpoint
from harness.graph.work import Worker
from harness.store.facts import last_note, save_note


class Listener:
    """Told what happens in a run, one thing at a time."""

    def planned(self, specs: Sequence[Spec]) -> None:
        """More work is about to be tried."""

    def paying(self) -> None:
        """The first paid call is about to be made."""

    def attempted(self, spec: Spec) -> None:
        pass

    def concluded(self, result: Result) -> None:
        pass

    def warn(self, message: str) -> None:
        pass


class Shard(NamedTuple):
    number: int  # from 1
    of: int


class Session:
    def __init__(
        self,
        project: Project,
        listeners: Sequence[Listener] = (),
        budget: Budget | None = None,
        *,
        retry_errors: bool = False,
    ) -> None:
        self.project, self.budget = project, budget or Budget()
        self.results: dict[Plan, Result] = {}
        self.caller = Caller(project, self.budget, self.warn)
        self.worker = Worker(self.caller, retry_errors=retry_errors, paying=self._paying)
        checker = project.checker()
        checker.retry_failed = retry_errors
        self.evidence = Evidence(checker)
        self.listeners = list(listeners)
        self._telling = threading.RLock()
        self._warned: set[str] = set()
        self._paid = False
        self._unprobed: dict[Endpoint, str] = {}  # the judges that have work, with their names
        self._probes: list[threading.Thread] = []
        self._elsewhere: str | None = None  # the cause of work that belongs to another shard

    def warn(self, message: str) -> None:
        with self._telling:
            if message not in self._warned:
                self._warned.add(message)
                for listener in self.listeners:
                    listener.warn(message)

    def _paying(self) -> None:
        if self._unprobed:
            self._probe_ahead()
        if not self._paid:
            with self._telling:
                for listener in () if self._paid else self.listeners:
                    listener.paying()
                self._paid = True

    def _probe_ahead(self) -> None:
        """Once the agent has answered, its judges are probed while the first trials run, not after them."""
        with self._telling:
            while self._unprobed:
                probe = threading.Thread(target=self._probe, args=self._unprobed.popitem(), daemon=True)
                self._probes.append(probe)
                probe.start()

    def _probe(self, endpoint: Endpoint, name: str) -> None:
        with contextlib.suppress(HarnessError):  # the judgment that needs this probe meets it again
            if cause := self.caller.denied(endpoint, "judge"):
                self.warn(f"the judge {name} was left out: {cause}")

    def settle(self) -> None:
        """Wait for probes that no judgment waited for."""
        for probe in self._probes:
            probe.join()

    def keep_shard(self, plans: Sequence[Plan], shard: Shard) -> None:
        """Deal the trials out in the order of their digests, which no store, tool version or machine changes."""
        specs = {slot.trial for plan in plans for slot in plan.slots if slot.trial}
        self._elsewhere = f"shard {shard.number}/{shard.of}: the rest of its trials belong to other shards"
        for position, spec in enumerate(sorted(specs, key=lambda spec: (spec.family, spec.number))):
            if position % shard.of != shard.number - 1:
                spec.cause = self._elsewhere
                for judgment in spec.judgments.values():
                    judgment.cause = self._elsewhere

    @property
    def _halted(self) -> set[str]:
        return set(filter(None, (self.budget.reached, self.project.store.failure)))

    def _reach(self, plan: Plan) -> Reach:
        return self.evidence.reach(
            plan, _given_up, lambda spec: spec.cause in self._halted and not self._was_silent(plan, spec)
        )

    def _was_silent(self, plan: Plan, spec: Spec) -> bool:
        """Whether this is a stored trial's judgment, by a judge that the last verdict did without."""
        if not (isinstance(spec, JudgmentSpec) and spec.trial.found):
            return False
        note = last_note(self.project.store, plan.entry.id, self.project.settings.adapter) or {}
        return spec.seat.name in note.get("silent", ())

    def rounds(self, plan: Plan) -> int:
        """How many rounds of the plan are needed, as far as is known now."""
        return self._reach(plan).rounds if plan.runs else 0

    def owed(self, plans: Iterable[Plan]) -> list[Spec]:
        """What is missing and has not been tried."""
        found = dict.fromkeys(spec for plan in plans for spec in missing(plan.upto(self.rounds(plan))))
        return [spec for spec in found if not spec.cause]

    def announce(self, specs: Sequence[Spec]) -> None:
        with self._telling:
            self._warn_of_damage()
            seats = (spec.seat for spec in specs if isinstance(spec, JudgmentSpec))
            self._unprobed = {
                seat.endpoint: seat.name for seat in seats if seat.endpoint not in self.caller.access
            }
            for listener in self.listeners:
                listener.planned(specs)

    def attempt(self, spec: Spec) -> None:
        if stopping.is_set():
            raise Interrupted
        self.worker.make(spec)
        with self._telling:
            self._warn_of_damage()
            for listener in self.listeners:
                listener.attempted(spec)

    def _warn_of_damage(self) -> None:
        for message in list(self.project.store.damaged.values()):
            self.warn(f"{message}. It counts as missing, and is kept in damaged/ when it is made again.")

    def conclude(self, plan: Plan) -> Result | None:
        """The plan's result, or None while an adaptive run wants another round."""
        if stopping.is_set():
            raise Interrupted
        if plan not in self.results and (result := self._result(plan)):
            with self._telling:
                self.results[plan] = result
                for listener in self.listeners:
                    listener.concluded(result)
        return self.results.get(plan)

    def _result(self, plan: Plan) -> Result | None:
        project = self.project
        if not plan.runs:
            return results.unplanned(project, plan)
        reach = self._reach(plan)
        if reach.stopped is None:
            return None
        lacking = missing(plan.upto(reach.rounds))
        trials = [spec for spec in lacking if isinstance(spec, TrialSpec)]
        result = results.measured(project, plan, self.evidence.samples(plan, reach.rounds), reach)
        row, dead = result.row, self.caller.access.get(project.agent)
        if dead and any(spec.cause == dead for spec in trials) and row["status"] == "ERROR":
            return results.skipped(project, plan, "access", f"no access to {project.agent.tool.name}: {dead}")
        if self._elsewhere and any(spec.cause == self._elsewhere for spec in trials):
            if failed := [spec.cause for spec in trials if spec.cause != self._elsewhere]:
                return result._replace(row=row | {"status": "ERROR", "reason": failed[0]})
            # With its samples, so that the run folder names this shard's records for `export` and `gc`.
            return result._replace(row=results.skipped(project, plan, "shard", self._elsewhere).row)
        if cause := self._unfinished(plan, lacking, reach, row["status"]):
            return result._replace(row=row | {"status": "ERROR", "reason": f"not finished: {cause}"})
        silent = sorted({spec.seat.name for spec in lacking if isinstance(spec, JudgmentSpec)})
        reason = row["reason"] if row["status"] == "ERROR" else None
        note = {"inputs": row["inputs"], "status": row["status"], "reason": reason, "silent": silent}
        save_note(project.store, plan.entry.id, project.settings.adapter, note)
        return result

    def _unfinished(self, plan: Plan, lacking: Sequence[Spec], reach: Reach, status: str) -> str | None:
        """Why a run that had to stop calling has no verdict yet, if it has none.

        A verdict allows for trials that were not made. Judges that were never asked are no reduced panel.
        """
        if not (owed := [spec for spec in lacking if spec.cause in self._halted]):
            return None
        judgments = (spec for spec in owed if isinstance(spec, JudgmentSpec) and spec.trial.found)
        unasked = not all(self._was_silent(plan, spec) for spec in judgments)
        return owed[0].cause if unasked or status == "ERROR" or reach.stopped == HALTED else None

    def reused(self) -> dict[str, int]:
        """The stored trials and judgments that the results rest on, and that this run did not pay for."""
        slots = (
            slot for plan, result in self.results.items() for slot in plan.upto(result.row.get("trials", 0))
        )
        kept = [spec for spec in set(specs_of(slots)) if spec.found and not spec.made]
        agent = sum(isinstance(spec, TrialSpec) for spec in kept)
        return {"agent": agent, "judge": len(kept) - agent}


def _given_up(spec: Spec) -> bool:
    return spec.cause is not None
