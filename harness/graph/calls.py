"""Paid calls: access is probed first, failures are retried a little, and the guards are obeyed."""

import re
import threading
from collections.abc import Callable
from typing import Literal, NamedTuple

from harness.adapters.executor import Job, JobResult, Unusable, WorkspaceError, interpret
from harness.adapters.protocol import Role
from harness.graph.guards import Breaker, Budget, Throttle
from harness.graph.project import Project
from harness.graph.tools import Endpoint, Tool
from harness.trace.observation import Observation
from harness.workspace.fixtures import FixtureError

PROBE = "Reply with exactly: OK"
_RETRIES, _RATE_LIMIT_RETRIES = 1, 3
_LONGEST_WAIT = 300  # seconds; a server that asks for more is left for the next run


class Cause(NamedTuple):
    """Why a node has no record. The run acts on `kind`; `detail` is only ever shown."""

    kind: Literal["failed", "no access", "budget", "store", "shard"]
    detail: str

    def __str__(self) -> str:
        return self.detail

    @property
    def halts(self) -> bool:
        """Whether the run had to stop calling, which says nothing about this node."""
        return self.kind in ("budget", "store")


class Answer(NamedTuple):
    """A call that gave data."""

    observation: Observation
    result: JobResult


class Failure(NamedTuple):
    """A call that gave no data, or was not made."""

    cause: Cause
    result: JobResult | None = None  # None where no call was made
    hung: bool = False


class Caller:
    """Makes one run's calls. `paying` is told before each one that has passed the guards."""

    def __init__(
        self,
        project: Project,
        budget: Budget,
        warn: Callable[[str], None],
        paying: Callable[[], None] = lambda: None,
    ) -> None:
        self.project, self.budget, self._warn, self._paying = project, budget, warn, paying
        self.access: dict[Endpoint, str | None] = {}  # for each probed endpoint: why it is dead, or None
        self._waits = project.waits
        self._probing: dict[Endpoint, threading.Lock] = {}
        self._breakers: dict[tuple[Endpoint, Role], Breaker] = {}
        self._throttles: dict[str, Throttle] = {}

    def denied(self, endpoint: Endpoint, role: Role) -> str | None:
        """Why this endpoint cannot be used, if it cannot. The first to ask makes the one probe."""
        if role == "judge" and not endpoint.tool.adapter.can_judge:
            return "it is not a judge"
        if endpoint not in self.access:
            with self._probing.setdefault(endpoint, threading.Lock()):
                if endpoint not in self.access:
                    self.access[endpoint] = self._probe(endpoint, role)
        return self.access[endpoint]

    def _probe(self, endpoint: Endpoint, role: Role) -> str | None:
        tool = endpoint.tool
        if reason := tool.absent():
            return reason
        if role == "agent" and tool.installed is None:
            return "its version could not be read, so its trials could not be filed"
        job = Job(role, PROBE, endpoint.model, self._waits.probe_timeout, probe=True)
        try:
            outcome = interpret(job, self.project.executor.run(tool.adapter, job), PROBE)
        except WorkspaceError as error:
            return str(error)
        if isinstance(outcome, Unusable):
            return f"failed its probe: {outcome.cause}"
        if not re.search(r"(?<![^\W_])OK(?![^\W_])", outcome.answer):
            return f"failed its probe: it replied {outcome.answer[:200]!r}"
        return tool.changed()

    def refusal(self, endpoint: Endpoint, role: Role, definition: str) -> Cause | None:
        """Why no call may be made now, if none may. An endpoint that is dead needs no budget to say so."""
        self.project.cancellation.check()
        if not (self.access.get(endpoint) or endpoint.tool.absent()):
            if self.project.store.failure:
                return Cause("store", self.project.store.failure)
            if reached := self.budget.refusal():
                return Cause("budget", reached)
        if denied := self.denied(endpoint, role):
            return Cause("no access", denied)
        broken = self._breaker(endpoint, role).refusal(definition)
        return Cause("failed", broken) if broken else None

    def call(
        self,
        endpoint: Endpoint,
        role: Role,
        definition: str,
        *,
        job: Callable[[], Job],
        fault_in: Callable[[Answer], str | None],
        failed_before: Callable[[], bool],
    ) -> Answer | Failure:
        """Make the call that `job` builds, if the guards allow. A faulty answer is asked for once more."""
        if refusal := self.refusal(endpoint, role, definition):
            return Failure(refusal)
        self._paying()
        built, tool = job(), endpoint.tool
        breaker, throttle = self._breaker(endpoint, role), self._throttle(tool)
        failure, attempts = None, 0
        while True:
            with throttle.turn():
                if refusal := self.refusal(endpoint, role, definition) or self._take_from_budget(role):
                    return failure or Failure(refusal)
                try:
                    result = self.project.executor.run(tool.adapter, built)
                except (FixtureError, WorkspaceError) as error:
                    self.budget.give_back(role)
                    return Failure(Cause("failed", self.project.redactor.message(str(error))))
            outcome = self._interpret(tool, built, result)
            if changed := tool.changed():
                breaker.open(changed)
                self._warn(changed)
                return Failure(Cause("failed", changed))
            attempts += 1
            if isinstance(outcome, Unusable):
                failure = Failure(Cause("failed", outcome.cause), result, outcome.hung)
                wait = self._wait(outcome, result, attempts)
            elif fault := fault_in(Answer(outcome, result)):
                failure = Failure(Cause("failed", fault), result)
                wait = 0 if attempts <= _RETRIES else None
            else:
                breaker.succeeded(definition)
                throttle.succeeded()
                return Answer(outcome, result)
            reply = result.reply
            if wait is None:
                weight = 3 if reply.permanent or reply.rate_limited else 0.25 if failed_before() else 1
                breaker.failed(definition, failure.cause.detail, weight)
                if (reply.retry_after or 0) > _LONGEST_WAIT:
                    breaker.open(f"{tool.name} asks to wait {reply.retry_after:g} s: {failure.cause}")
                return failure
            if reply.rate_limited:
                throttle.back_off(wait)
            else:
                self.project.cancellation.wait(wait)

    def _take_from_budget(self, role: Role) -> Cause | None:
        reached = self.budget.take(role)
        return Cause("budget", reached) if reached else None

    def _interpret(self, tool: Tool, job: Job, result: JobResult) -> Observation | Unusable:
        """What the call showed. Its cost goes to the budget either way."""
        outcome = interpret(job, result, self.project.redactor.text(job.prompt))
        costs = [event.get("cost_usd") for event in result.reply.events if event.get("type") == "usage"]
        known = [cost for cost in costs if isinstance(cost, int | float)]
        if known or (job.role == "agent" and "cost" in tool.adapter.capabilities):
            whole = isinstance(outcome, Observation) and result.reply.ending == "finished"
            self.budget.spend(sum(known) if known else None, expected=whole)
        return outcome

    def _wait(self, outcome: Unusable, result: JobResult, attempts: int) -> float | None:
        """The seconds before another attempt, or None if there is to be none."""
        reply = result.reply
        if not outcome.retry or attempts > (_RATE_LIMIT_RETRIES if reply.rate_limited else _RETRIES):
            return None
        wait = self._waits.backoff * 2.0 ** (attempts - 1) if reply.retry_after is None else reply.retry_after
        return wait if wait <= _LONGEST_WAIT else None

    def _breaker(self, endpoint: Endpoint, role: Role) -> Breaker:
        return self._breakers.setdefault((endpoint, role), Breaker())

    def _throttle(self, tool: Tool) -> Throttle:
        most = tool.adapter.config.concurrency or tool.adapter.concurrency
        return self._throttles.setdefault(tool.name, Throttle(most))
