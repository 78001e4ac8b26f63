"""Handing the graph to doit, which decides what is up to date and schedules the rest."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from harness.errors import Interrupted
from harness.execution import process
from harness.graph.plan import Plan
from harness.graph.session import Session
from harness.graph.specs import Spec
from harness.graph.tasks import Graph, serving, task_name

Namespace = Mapping[str, Any]


def bring_up_to_date(
    session: Session,
    plans: Sequence[Plan],
    *,
    workers: int = 1,
    dodo: Namespace | None = None,
    whole: bool = False,
) -> None:
    """An adaptive run takes a pass for each round. Under a budget, each definition is finished before the next."""
    for pending in [[plan] for plan in plans] if session.budget.limited else [list(plans)]:
        while pending:
            graph = Graph(session, pending, whole=whole)
            session.announce(graph.owed)
            if graph.owed or whole:
                # Each definition by name: under one group task, every verdict would wait for the last trial.
                execute(graph, [plan.name for plan in pending], workers, dodo)
            else:  # there is nothing to schedule
                for plan in pending:
                    session.conclude(plan)
            session.settle()
            pending = [plan for plan in pending if plan not in session.results]


def make_missing(session: Session, specs: Sequence[Spec], workers: int = 1) -> None:
    """Work that belongs to no plan. Each spec needs a name of its own."""
    graph = Graph(session, [], loose=[spec for spec in specs if not spec.find()])
    session.announce(graph.owed)
    execute(graph, [task_name(spec) for spec in graph.owed], workers)
    session.settle()


def with_graph(graph: Graph, dodo: Namespace | None) -> dict[str, Any]:
    """A dodo.py's names, with the graph's task creators where it has none of its own."""
    return {**graph.creators(), **(dodo or {})}


def execute(graph: Graph, targets: Sequence[str], workers: int = 1, dodo: Namespace | None = None) -> None:
    from doit.control import TaskControl
    from doit.dependency import Dependency, JsonDB
    from doit.loader import generate_tasks
    from doit.reporter import ZeroReporter
    from doit.runner import MThreadRunner, Runner

    class NoDatabase(JsonDB):  # type: ignore[misc]
        def dump(self) -> None:
            """The store is the only state."""

    namespace = with_graph(graph, dodo)
    with serving(graph):
        groups = [generate_tasks(name.removeprefix("task_"), namespace[name]()) for name in graph.creators()]
    control = TaskControl([task for group in groups for task in group])
    control.process(list(targets))
    arguments = Dependency(NoDatabase, ""), ZeroReporter(sys.stderr, {}), True
    threaded = workers > 1 and graph.owed
    runner = MThreadRunner(*arguments, num_process=workers) if threaded else Runner(*arguments)
    runner.run_all(control.task_dispatcher())
    if graph.faults:
        raise graph.faults[0]
    if process.stopping.is_set():
        raise Interrupted
