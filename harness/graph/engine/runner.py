"""Handing plans to doit, which decides what is up to date and schedules the rest."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from doit.control import TaskControl
from doit.dependency import Dependency, JsonDB
from doit.loader import generate_tasks
from doit.reporter import ZeroReporter
from doit.runner import MThreadRunner, Runner

from harness.graph.engine.reports import DoitReport
from harness.graph.engine.tasks import WorkGraph
from harness.graph.model import Plan
from harness.graph.nodes.node import Node
from harness.graph.session import Session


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
