"""Handing plans to doit, which decides what is up to date, schedules the rest, and gives its own report."""

import contextlib
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partialmethod
from typing import Any, Self, TextIO

from doit import reporter
from doit.control import TaskControl
from doit.dependency import Dependency, JsonDB
from doit.exceptions import TaskFailed
from doit.loader import generate_tasks
from doit.runner import MThreadRunner, Runner

from harness.execution.exhaustion import require_threads
from harness.graph.engine.tasks import WorkGraph
from harness.graph.nodes.node import Node
from harness.graph.plan import Plan, with_awaited
from harness.graph.session import Session

REPORTERS = {
    "console": reporter.ConsoleReporter,
    "executed-only": reporter.ExecutedOnlyReporter,
    "json": reporter.JsonReporter,
    "zero": reporter.ZeroReporter,
    "error-only": reporter.ErrorOnlyReporter,
}


class DoitReport:
    """One report over all the passes of doit that a run takes. It is the reporter of each, and `close` ends it."""

    def __init__(self, name: str, stream: TextIO) -> None:
        # The JSON reporter takes over both streams until it completes. Our own output must get through.
        with contextlib.redirect_stdout(sys.stdout), contextlib.redirect_stderr(sys.stderr):
            self._reporter = REPORTERS[name](stream, {})
            self._stdout, self._stderr = sys.stdout, sys.stderr
        self.runtime_error, self.cleanup_error = self._reporter.runtime_error, self._reporter.cleanup_error
        self._reported: set[str] = set()
        self._hidden: set[str] = set()
        self._nodes: Mapping[str, Node] = {}

    def of_work(self, nodes: Mapping[str, Node]) -> Self:
        """Begin a pass over our own tasks, of which `nodes` are the paid ones."""
        self._nodes, self._hidden = nodes, set()
        return self

    def of_users_tasks(self) -> Self:
        """Begin a pass over the user's tasks, in which those of earlier passes only stand in."""
        self._nodes, self._hidden = {}, set(self._reported)
        return self

    def _tell(self, event: str, task: Any, *more: Any) -> None:
        if task.name not in self._hidden:
            self._reported.add(task.name)
            getattr(self._reporter, event)(task, *more)

    get_status = partialmethod(_tell, "get_status")
    execute_task = partialmethod(_tell, "execute_task")
    add_failure = partialmethod(_tell, "add_failure")
    skip_uptodate = partialmethod(_tell, "skip_uptodate")
    skip_ignore = partialmethod(_tell, "skip_ignore")
    teardown_task = partialmethod(_tell, "teardown_task")

    def add_success(self, task: Any) -> None:
        """Report a success. A call that gave no data succeeds too, so that its verdict runs, but is shown failed."""
        node = self._nodes.get(task.name)
        if node is None or node.is_stored():
            self._tell("add_success", task)
        elif node.cause and node.cause.kind == "shard":
            self.skip_ignore(task)
        else:
            self.add_failure(task, TaskFailed(f"no data: {node.cause}"))

    def complete_run(self) -> None:
        """The report goes on, with the next pass."""

    def close(self) -> None:
        with contextlib.redirect_stdout(self._stdout), contextlib.redirect_stderr(self._stderr):
            self._reporter.complete_run()


class _NoDatabase(JsonDB):  # type: ignore[misc]
    def dump(self) -> None:
        """Nothing is saved: the store is the only state."""


@dataclass
class Engine:
    """Runs a session's work under doit, on `workers` threads."""

    session: Session
    workers: int = 1
    dodo: Mapping[str, Any] | None = None  # the names in the project's dodo.py
    report: DoitReport | None = None
    whole: bool = False  # doit also gets the nodes of current plans, as it does for a report
    _settled: set[Node] = field(default_factory=set, init=False)

    def conclude(self, plans: Sequence[Plan]) -> None:
        """Bring each plan to its verdict.

        An adaptive plan takes a pass of doit for each round. Under a budget, each plan is finished before the
        next begins.
        """
        whole = self.whole or self.report is not None
        batches = [[plan] for plan in plans] if self.session.budget.limited else [list(plans)]
        for pending in map(with_awaited, batches):
            while pending:
                graph = WorkGraph(self.session, self._settled).add_plans(pending, whole=whole)
                # Each plan by name: under one group task, every verdict would wait for the last trial.
                self._run(graph, [plan.name for plan in pending])
                pending = [plan for plan in pending if plan not in self.session.results]

    def make(self, nodes: Mapping[Node, Plan] | Mapping[Node, None]) -> None:
        """Make these nodes of these plans or of none, and what they need, with no verdict."""
        graph = WorkGraph(self.session, self._settled)
        self._run(graph, [name for node, plan in nodes.items() for name in graph.add_nodes([node], plan)])

    def _run(self, graph: WorkGraph, targets: list[str]) -> None:
        owed = [node for node in graph.nodes.values() if not (node.is_stored() or node.cause)]
        self.session.announce(owed)
        with graph.served():
            creators = graph.creators(self.dodo).items()
            groups = [generate_tasks(name.removeprefix("task_"), create()) for name, create in creators]
        graph.tasks.clear()  # doit has its own now
        control = TaskControl([task for group in groups for task in group])
        control.process(targets)
        report = self.report.of_work(graph.nodes) if self.report else reporter.ZeroReporter(sys.stderr, {})
        database = Dependency(_NoDatabase, "")
        if self.workers > 1 and owed:
            require_threads(self.workers)
            runner = MThreadRunner(database, report, continue_=True, num_process=self.workers)
        else:
            runner = Runner(database, report, continue_=True)
        runner.run_all(control.task_dispatcher())
        if graph.faults:
            raise graph.faults[0]
        self.session.project.cancellation.check()
        self.session.wait_for_probes()
        self._settled.update(graph.nodes.values())
