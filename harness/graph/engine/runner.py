"""Handing plans to doit, which decides what is up to date, schedules the rest, and gives its own report."""

import contextlib
import sys
from collections.abc import Container, Mapping, Sequence
from functools import partialmethod
from typing import Any, TextIO

from doit import reporter
from doit.control import TaskControl
from doit.dependency import Dependency, JsonDB
from doit.exceptions import TaskFailed
from doit.loader import generate_tasks
from doit.reporter import ZeroReporter
from doit.runner import MThreadRunner, Runner

from harness.graph.engine.tasks import WorkGraph
from harness.graph.nodes.node import Node
from harness.graph.plan import Plan
from harness.graph.session import Session

REPORTERS = {
    "console": reporter.ConsoleReporter,
    "executed-only": reporter.ExecutedOnlyReporter,
    "json": reporter.JsonReporter,
    "zero": reporter.ZeroReporter,
    "error-only": reporter.ErrorOnlyReporter,
}


class DoitReport:
    """One report over all the passes of doit that a run takes. `complete` ends it."""

    def __init__(self, name: str, stream: TextIO) -> None:
        # The JSON reporter takes over both streams until it completes. Our own output must get through.
        with contextlib.redirect_stdout(sys.stdout), contextlib.redirect_stderr(sys.stderr):
            self._reporter = REPORTERS[name](stream, {})
            self._its_streams = sys.stdout, sys.stderr
        self._reported: set[str] = set()

    def of_work(self, nodes: Mapping[str, Node]) -> "_Pass":
        """The reporter for one pass over our own tasks, of which `nodes` are the paid ones."""
        return _Pass(self._reporter, self._reported, nodes, hidden=())

    def of_users_tasks(self) -> "_Pass":
        """The reporter for one pass over the user's tasks, in which those of earlier passes only stand in."""
        return _Pass(self._reporter, self._reported, {}, hidden=set(self._reported))

    def complete(self) -> None:
        with (
            contextlib.redirect_stdout(self._its_streams[0]),
            contextlib.redirect_stderr(self._its_streams[1]),
        ):
            self._reporter.complete_run()


class _Pass:
    """The reporter of one pass of doit, which hands its news on to the run's."""

    def __init__(
        self, reporter: Any, reported: set[str], nodes: Mapping[str, Node], hidden: Container[str]
    ) -> None:
        self._reporter, self._reported, self._nodes, self._hidden = reporter, reported, nodes, hidden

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
        if node and not node.is_stored():
            self.add_failure(task, TaskFailed(f"no data: {node.cause}"))
        else:
            self._tell("add_success", task)

    def runtime_error(self, message: str) -> None:
        self._reporter.runtime_error(message)

    def cleanup_error(self, error: Exception) -> None:
        self._reporter.cleanup_error(error)

    def complete_run(self) -> None:
        """The report goes on, with the next pass."""


class _NoDatabase(JsonDB):  # type: ignore[misc]
    def dump(self) -> None:
        """Nothing is saved: the store is the only state."""


class Engine:
    """Runs a session's work under doit, on `workers` threads.

    `dodo` holds the names in the project's dodo.py. With `whole`, doit also gets the nodes of current plans.
    """

    def __init__(
        self,
        session: Session,
        workers: int = 1,
        *,
        dodo: Mapping[str, Any] | None = None,
        report: DoitReport | None = None,
        whole: bool = False,
    ) -> None:
        self._session, self._workers, self._dodo, self._report = session, workers, dodo, report
        self._whole = whole or report is not None
        self._settled: set[Node] = set()

    def conclude(self, plans: Sequence[Plan]) -> None:
        """Bring each plan to its verdict.

        An adaptive plan takes a pass of doit for each round. Under a budget, each plan is finished before the
        next begins.
        """
        for pending in [[plan] for plan in plans] if self._session.budget.limited else [list(plans)]:
            while pending:
                graph = WorkGraph(self._session, self._settled).add_plans(pending, whole=self._whole)
                # Each plan by name: under one group task, every verdict would wait for the last trial.
                self._run(graph, [plan.name for plan in pending])
                pending = [plan for plan in pending if plan not in self._session.results]

    def make(self, nodes: Mapping[Node, Plan]) -> None:
        """Make these nodes of these plans, and what they need, with no verdict."""
        graph = WorkGraph(self._session, self._settled)
        self._run(graph, [name for node, plan in nodes.items() for name in graph.add_nodes([node], plan)])

    def _run(self, graph: WorkGraph, targets: list[str]) -> None:
        owed = [node for node in graph.nodes.values() if not (node.is_stored() or node.cause)]
        self._session.announce(owed)
        with graph.served():
            creators = graph.creators(self._dodo).items()
            groups = [generate_tasks(name.removeprefix("task_"), create()) for name, create in creators]
        control = TaskControl([task for group in groups for task in group])
        control.process(targets)
        reporter = self._report.of_work(graph.nodes) if self._report else ZeroReporter(sys.stderr, {})
        database = Dependency(_NoDatabase, "")
        if self._workers > 1 and owed:
            runner = MThreadRunner(database, reporter, continue_=True, num_process=self._workers)
        else:
            runner = Runner(database, reporter, continue_=True)
        runner.run_all(control.task_dispatcher())
        if graph.faults:
            raise graph.faults[0]
        self._session.project.cancellation.check()
        self._session.wait_for_probes()
        self._settled.update(graph.nodes.values())
