"""Paid calls: access is probed first, failures are retried a little, and the guards are obeyed."""

import math
import os
import re
import threading
from collections.abc import Callable
from typing import NamedTuple

from harness.adapters.executor import Job, JobResult, WorkspaceError
from harness.adapters.outcome import Unusable, interpret
from harness.adapters.protocol import Role
from harness.errors import Interrupted, UsageError
from harness.execution import process
from harness.graph.guards import Breaker, Budget, Throttle
from harness.graph.project import Project
from harness.graph.tools import Endpoint, Tool
from harness.trace.observation import Observation
from harness.workspace.fixtures import FixtureError

PROBE = "Reply with exactly: OK"
_RETRIES, _RATE_LIMIT_RETRIES = 1, 3
_LONGEST_WAIT = 300  # seconds; a server that asks for more is left for the next run


class Answered(NamedTuple):
    observation: Observation
    done: JobResult


class Failed(NamedTuple):
    cause: str
    done: JobResult | None = None  # None where no call was made
    hung: bool = False


def seconds_from(variable: str, default: float) -> float:
    try:
        value = float(os.environ.get(variable) or default)
    except ValueError:
        value = -1
    if not 0 <= value < math.inf:
        raise UsageError(f'{variable} must be a number of seconds, not "{os.environ[variable]}".')
    return value


class Caller:
    def __init__(self, project: Project, budget: Budget, warn: Callable[[str], None]) -> None:
        self.project, self.budget, self._warn = project, budget, warn
        self.access: dict[Endpoint, str | None] = {}  # each probed one: why it is dead, or None
        self._probe_timeout = seconds_from("EVAL_PROBE_TIMEOUT", 30)
        self._backoff = seconds_from("EVAL_RETRY_BACKOFF", 1)
        self._probing: dict[Endpoint, threading.Lock] = {}
        self._breakers: dict[tuple[Endpoint, Role], Breaker] = {}
        self._throttles: dict[str, Throttle] = {}

    def denied(self, endpoint: Endpoint, role: Role) -> str | None:
        """Why this endpoint cannot be used. The first to ask makes the one probe."""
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
        job = Job(role, PROBE, endpoint.model, self._probe_timeout, probe=True)
        try:
            result = interpret(job, self.project.executor.run(tool.adapter, job), PROBE)
        except WorkspaceError as error:
            return str(error)
        if isinstance(result, Unusable):
            return f"failed its probe: {result.cause}"
        if not re.search(r"(?<![^\W_])OK(?![^\W_])", result.answer):
            return f"failed its probe: it replied {result.answer[:200]!r}"
        return tool.changed()

    def refusal(self, endpoint: Endpoint, role: Role, group: str) -> str | None:
        """Why no call may be made now, without making one. A judge that is dead needs no budget to say so."""
        if process.stopping.is_set():
            raise Interrupted
        dead = self.access.get(endpoint) or endpoint.tool.absent()
        return (
            (None if dead else self.project.store.failure or self.budget.refusal())
            or self.denied(endpoint, role)
            or self._breaker(endpoint, role).refusal(group)
        )

    def call(
        self,
        endpoint: Endpoint,
        job: Job,
        group: str,
        *,
        failed_before: Callable[[], bool],
        reject: Callable[[Answered], str | None] = lambda _: None,
    ) -> Answered | Failed:
        """`group` names the definition. An answer that `reject` finds fault with is asked for once more."""
        tool, breaker = endpoint.tool, self._breaker(endpoint, job.role)
        throttle = self._throttles.get(tool.name) or self._throttles.setdefault(
            tool.name, Throttle(tool.adapter.config.concurrency or tool.adapter.concurrency)
        )
        failure, attempts = None, 0
        while True:
            with throttle.turn():
                if refusal := self.refusal(endpoint, job.role, group) or self.budget.take(job.role):
                    return failure or Failed(refusal)
                try:
                    done = self.project.executor.run(tool.adapter, job)
                except (FixtureError, WorkspaceError) as error:
                    self.budget.give_back(job.role)
                    return Failed(self.project.redactor.message(str(error)))
            result = self._interpret(tool, job, done)
            if cause := tool.changed():
                breaker.open(cause)
                self._warn(cause)
                return Failed(cause)
            attempts += 1
            if isinstance(result, Unusable):
                failure, wait = Failed(result.cause, done, result.hung), self._wait(result, done, attempts)
            elif fault := reject(Answered(result, done)):
                failure, wait = Failed(fault, done), 0 if attempts <= _RETRIES else None
            else:
                breaker.succeeded(group)
                throttle.succeeded()
                return Answered(result, done)
            if done.reply.rate_limited and wait is not None:
                throttle.back_off(wait)
            elif wait is None:
                weight = (
                    3 if done.reply.permanent or done.reply.rate_limited else 0.25 if failed_before() else 1
                )
                breaker.failed(group, failure.cause, weight)
                if (done.reply.retry_after or 0) > _LONGEST_WAIT:
                    breaker.open(f"{tool.name} asks to wait {done.reply.retry_after:g} s: {failure.cause}")
                return failure
            elif process.stopping.wait(wait):
                raise Interrupted

    def _interpret(self, tool: Tool, job: Job, done: JobResult) -> Observation | Unusable:
        result = interpret(job, done, self.project.redactor.text(job.prompt))
        costs = [event.get("cost_usd") for event in done.reply.events if event.get("type") == "usage"]
        known = [cost for cost in costs if isinstance(cost, int | float)]
        if known or (job.role == "agent" and "cost" in tool.adapter.capabilities):
            whole = isinstance(result, Observation) and done.reply.ending == "finished"
            self.budget.spend(sum(known) if known else None, expected=whole)
        return result

    def _wait(self, result: Unusable, done: JobResult, attempts: int) -> float | None:
        """Seconds before another attempt, or None for none."""
        reply = done.reply
        if not result.retry or attempts > (_RATE_LIMIT_RETRIES if reply.rate_limited else _RETRIES):
            return None
        wait = self._backoff * 2.0 ** (attempts - 1) if reply.retry_after is None else reply.retry_after
        return wait if wait <= _LONGEST_WAIT else None

    def _breaker(self, endpoint: Endpoint, role: Role) -> Breaker:
        return self._breakers.get((endpoint, role)) or self._breakers.setdefault((endpoint, role), Breaker())
