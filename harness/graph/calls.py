"""Paid calls: access is probed first, failures are retried a little, and the guards are obeyed."""

import contextlib
import itertools
import re
import threading
from collections.abc import Callable
from functools import partial

from harness.adapters.executor import WorkspaceError
from harness.adapters.jobs import Job, JobResult
from harness.adapters.outcome import Unusable, interpret
from harness.adapters.protocol import Role
from harness.documents import MachineFault
from harness.execution.exhaustion import giving_back
from harness.graph.guards import Breaker, Budget, Throttle
from harness.graph.nodes.node import RAW_EXCERPT, Answer, Cause, Failure, Node
from harness.graph.project import Project
from harness.graph.tools import Endpoint, Tool
from harness.graph.usage_limits import LONGEST_WAIT, usage_limit
from harness.hashing import digest
from harness.store.failures import find_failures, save_failure
from harness.store.locks import locked
from harness.trace.observation import Observation
from harness.workspace.fixtures import FixtureError

PROBE = "Reply with exactly: OK"
_RETRIES, _RATE_LIMIT_RETRIES = 1, 3


class Caller:
    """Makes one run's calls. `paying` is told before each one that has passed the guards."""

    def __init__(
        self, project: Project, budget: Budget, warn: Callable[[str], None], paying: Callable[[], None]
    ) -> None:
        self.project, self.budget, self._warn, self._paying = project, budget, warn, paying
        self.access: dict[Endpoint, str | None] = {}  # for each probed endpoint: why it is dead, or None
        self._waits = project.waits  # a bad one is refused before anything is paid for
        self._probing: dict[Endpoint, threading.Lock] = {}
        self._breakers: dict[tuple[Endpoint, Role], Breaker] = {}
        self._throttles: dict[str, Throttle] = {}
        self._exhausted: dict[Endpoint, str] = {}  # those at a usage limit, with when to come back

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
        for attempts in itertools.count(1):
            try:
                result = self.project.executor.run(tool.adapter, job)
            except WorkspaceError as error:
                return str(error)
            if not isinstance(outcome := interpret(job, result, PROBE), Unusable):
                break
            if limit := usage_limit(result.reply):
                return limit
            # A CLI that meets a rate limit may still be waiting it out when the probe's short time ends.
            passing = outcome._replace(retry=outcome.retry or attempts <= _RETRIES)
            wait = self._wait(passing, result, attempts)
            if wait is None or not result.reply.rate_limited or result.reply.permanent:
                return f"failed its probe: {outcome.cause}"
            self.project.cancellation.wait(wait)
        assert isinstance(outcome, Observation)
        if not re.search(r"(?<![^\W_])OK(?![^\W_])", outcome.answer):
            return f"failed its probe: it replied {outcome.answer[:200]!r}"
        return tool.changed()

    def make(self, node: Node) -> Cause | None:
        """Lock the key, look again, and only then call. Returns why there is still no record, if there is none."""
        if node.role == "judge" and node.endpoint.tool.absent():
            return None if node.is_stored() else self._refusal(node)  # no lock: a read-only store will do
        with locked(self.project.store, key := node.key, self.project.cancellation):
            if (remote := self.project.store.remote) and not node.is_stored():
                remote.look_again(node.address())
            if node.is_stored():
                return None
            if remote and (barred := remote.bar(node.head.kind, node.possible_keys())):
                return Cause("store", barred)
            ticket = digest([key, str(self.project.store.root)])
            outcome = self._call(node, ticket)
            if isinstance(outcome, Answer):
                node.record, node.made = giving_back(partial(node.save, outcome)), True
                self.project.receipts.settle(ticket)
                return None
            return outcome.cause._replace(detail=outcome.cause.detail[:1000])

    def _refusal(self, node: Node) -> Cause | None:
        """Why no call may be made now, if none may. An endpoint that is dead needs no budget to say so."""
        self.project.cancellation.check()
        if lack := node.lack():
            return Cause("failed", lack)
        if not (self.access.get(node.endpoint) or node.endpoint.tool.absent()):
            if self.project.store.failure:
                return Cause("store", self.project.store.failure)
            if reached := self.budget.refusal():
                return Cause("budget", reached)
        if denied := self.denied(node.endpoint, node.role):
            return Cause("no access", denied)
        if node.user_calls and (denied := self.denied(writer := self.project.writer, "judge")):
            return Cause("failed", f"no access to {writer.tool.name}, which plays the user: {denied}")
        broken = self._exhausted.get(node.endpoint) or self._breaker(node).refusal(node.definition)
        return Cause("failed", broken) if broken else None

    def _call(self, node: Node, ticket: str) -> Answer | Failure:
        """Make the node's call, if the guards allow. A faulty answer is asked for once more."""
        if refusal := self._refusal(node):
            return Failure(refusal)
        self._paying()
        try:
            job, tool = node.job()._replace(ticket=ticket), node.endpoint.tool
        except MachineFault as error:
            return Failure(Cause("failed", str(error)))
        breaker, throttle = self._breaker(node), self._throttle(tool)
        failure, attempts = None, 0
        reserve = node.user_calls and node.user_calls + 1  # one may be retried
        while True:
            with throttle.turn():
                if refusal := self._refusal(node):
                    return failure or Failure(refusal)
                if reached := self.budget.take(node.role, reserve):
                    return failure or Failure(Cause("budget", reached))
                try:
                    result = self._run(tool, job, reserve)
                except (FixtureError, WorkspaceError) as error:
                    self.budget.give_back(node.role)
                    return Failure(Cause("failed", self.project.redactor.message(str(error))))
                outcome = self._interpret(tool, job, result)
                if result.replayed:
                    self.budget.give_back(node.role)
                    if isinstance(outcome, Unusable):  # what failed then says nothing of the endpoint now
                        self.project.receipts.settle(ticket)
                        continue
                attempts += 1
                wait = None
                if isinstance(outcome, Unusable) and not self._meets_usage_limit(node.endpoint, result):
                    wait = self._wait(outcome, result, attempts)
                if result.reply.rate_limited and wait is not None:
                    throttle.back_off(wait)  # within the turn, or a waiting call would start at once
            if changed := tool.changed() or (job.player and self.project.writer.tool.changed()):
                breaker.open(changed)
                self._warn(changed)
                self.project.receipts.settle(ticket)
                return Failure(Cause("failed", changed))
            if isinstance(outcome, Unusable):
                failure = Failure(Cause("failed", outcome.cause), result, outcome.hung)
            elif fault := node.fault_in(Answer(outcome, result)):
                failure = Failure(Cause("failed", fault), result)
                job, wait = node.job_after(job, fault), 0 if attempts <= _RETRIES else None
            else:
                breaker.succeeded(node.definition)
                throttle.succeeded()
                return Answer(outcome, result)
            reply = result.reply
            self._keep(node, failure, result, retried=wait is not None)
            self.project.receipts.settle(ticket)
            if wait is None:
                failed_before = len(find_failures(self.project.store, node.key)) > attempts
                weight = 3 if reply.permanent or reply.rate_limited else 0.25 if failed_before else 1
                if not reply.denied:  # which says nothing of the endpoint
                    breaker.failed(node.definition, failure.cause.detail, weight)
                return Failure(Cause("failed", usage_limit(reply) or failure.cause.detail))
            if not reply.rate_limited:
                self.project.cancellation.wait(wait)

    def _run(self, tool: Tool, job: Job, reserved: int) -> JobResult:
        """Make a call, and count its simulated user's in the place of those that were `reserved`."""
        costs: list[float | None] = []
        try:
            result = self.project.executor.run(tool.adapter, job)
            costs = [call.usage.cost_usd for call in result.exchange.user_calls if not result.replayed]
            return result
        finally:
            self.budget.settle(reserved, costs)

    def _keep(self, node: Node, failure: Failure, result: JobResult, *, retried: bool) -> None:
        head = node.failure_head(failure)
        raw = result.reply.raw[-RAW_EXCERPT:].decode("utf-8", "surrogateescape")
        head = head.model_copy(update={"retried": True}) if retried else head
        events = result.reply.events if node.role == "agent" else ()
        with contextlib.suppress(TypeError, ValueError):  # another package's events may not be JSON
            save_failure(self.project.store, head, raw, events)
            return
        save_failure(self.project.store, head, raw)

    def _meets_usage_limit(self, endpoint: Endpoint, result: JobResult) -> bool:
        """Whether this failure is a limit that outlasts the run. The endpoint is then not called again."""
        if limit := usage_limit(result.reply):
            name = " ".join(filter(None, (endpoint.tool.name, endpoint.model)))
            self._warn(f"{name} is not called again: {self._exhausted.setdefault(endpoint, limit)}")
        return bool(limit)

    def _interpret(self, tool: Tool, job: Job, result: JobResult) -> Observation | Unusable:
        """What the call showed. Its cost goes to the budget either way, unless an earlier run paid it."""
        outcome = interpret(job, result, self.project.redactor.text(job.prompt))
        if result.replayed:
            return outcome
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
        return wait if wait <= LONGEST_WAIT else None

    def _breaker(self, node: Node) -> Breaker:
        key = node.endpoint, node.role
        return self._breakers.get(key) or self._breakers.setdefault(key, Breaker())

    def _throttle(self, tool: Tool) -> Throttle:
        most = tool.adapter.config.concurrency or tool.adapter.concurrency
        return self._throttles.get(tool.name) or self._throttles.setdefault(tool.name, Throttle(most))
