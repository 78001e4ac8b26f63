"""Plans as doit tasks: trial -> judgment -> verdict.

A paid task has a file target, and its node's `is_up_to_date` as its check. It has no `file_dep`: doit
saves its own database only at exit, so anything that relied on it would be bought again after a kill.
"""

import contextlib
import inspect
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

from doit.action import BaseAction
from doit.exceptions import TaskFailed

from harness.execution.exhaustion import exhaustion
from harness.graph.nodes import NODE_KINDS
from harness.graph.nodes.node import Node
from harness.graph.plan import Plan, has_run_checks, missing, nodes_of, with_awaited
from harness.graph.project import Project
from harness.graph.session import Session
from harness.graph.status import why_missing
from harness.scoring.row import Row

DoitTask = dict[str, Any]
_QUIET = {"io": {"capture": False}, "verbosity": 0}  # capturing swaps sys.stdout, which threads share


class Graph:
    """The doit tasks that a project's dodo.py yields, by the part of their names before the colon."""

    def __init__(self) -> None:
        self.tasks: dict[str, list[DoitTask]] = defaultdict(list)
        self.nodes: dict[str, Node] = {}  # by the name of their tasks

    def trials(self) -> Iterator[DoitTask]:
        yield from map(dict, self.tasks["trial"])  # copies, since doit changes what it is given

    def judgments(self) -> Iterator[DoitTask]:
        """The tasks of every kind of paid work but trials."""
        kinds = (kind.kind for kind in NODE_KINDS if kind.kind != "trial")
        return (task | {"basename": kind} for kind in kinds for task in self.tasks[kind])

    def verdicts(self, kind: str) -> Iterator[DoitTask]:
        yield from map(dict, self.tasks[kind])

    def creators(self, dodo: Mapping[str, Any] | None = None) -> dict[str, Callable[[], Iterator[DoitTask]]]:
        """The graph's task creators: those of `dodo`, a dodo.py's names, and stand-ins for any that it lacks."""
        stand_ins: dict[str, Callable[[], Iterator[DoitTask]]] = {
            "task_trial": self.trials,
            "task_judgment": self.judgments,
            "task_eval": lambda: self.verdicts("eval"),
            "task_activation": lambda: self.verdicts("activation"),
        }
        return {name: (dodo or {}).get(name, creator) for name, creator in stand_ins.items()}

    @contextlib.contextmanager
    def served(self) -> Iterator[None]:
        """Make this the graph that dodo.py's task creators draw from, in this thread."""
        token = served_graph.set(self)
        try:
            yield
        finally:
            served_graph.reset(token)


served_graph: ContextVar[Graph | None] = ContextVar("served_graph", default=None)


class UpToDate:
    """An up-to-date check. `doit info` prints one that is false, so its repr is the reason."""

    __slots__ = ("_holds", "_why_not")
    __signature__ = inspect.Signature()  # doit asks for it, and it is slow to work out

    def __init__(self, holds: Callable[[], bool], why_not: Callable[[], str]) -> None:
        self._holds, self._why_not = holds, why_not

    def __call__(self) -> bool:
        return self._holds()

    def __repr__(self) -> str:
        return self._why_not()


class _Action(BaseAction):  # type: ignore[misc]
    """A task's action. doit would wrap a function in one of its own, and study its arguments at each call."""

    out = err = result = None
    values = ()

    def __init__(self, graph: "WorkGraph", work: Callable[[], object]) -> None:
        self._graph, self._work = graph, work

    def execute(self, out: object = None, err: object = None) -> object:
        return self._graph.guarded(self._work)


class WorkGraph(Graph):
    """The tasks that do a session's work. `settled` are nodes that an earlier pass of doit has dealt with."""

    def __init__(self, session: Session, settled: Collection[Node] = ()) -> None:
        super().__init__()
        self._session, self._settled = session, settled
        self.faults: list[Exception] = []  # what went wrong in our own code, where doit would swallow it

    def add_plans(self, plans: Iterable[Plan], *, whole: bool, to_run: bool = True) -> "WorkGraph":
        """Add each plan's verdict and all its nodes. Unless `whole`, a current plan is its verdict alone.

        A graph that is only to be looked at, and not `to_run`, works out no verdict.
        """
        for plan in plans:
            slots = [] if plan.is_frozen else plan.upto(self._session.rounds(plan))
            current = plan.runs and not missing(slots)
            needs = self.add_nodes(nodes_of(slots), plan) if whole or not current else []
            holds = partial(self._is_settled, plan) if current and to_run else partial(bool, current)
            fresh, action = UpToDate(holds, partial(why_missing, plan)), partial(self._conclude, plan)
            task = self._task(plan.name.partition(":")[2], needs, fresh, action)
            self.tasks[plan.entry.kind].append(task | {"doc": plan.entry.file})
        return self

    def add_nodes(self, nodes: Iterable[Node], plan: Plan | None) -> list[str]:
        """Add a task for each node and for all that it needs, and return the names of the nodes' tasks."""
        pending = [node for node in nodes if node not in self._settled]
        for node in pending:
            if node.task_name not in self.nodes:
                self._add_node(node, plan)
        return [node.task_name for node in pending]

    def _add_node(self, node: Node, plan: Plan | None) -> None:
        needs = self.add_nodes(node.needs, plan)
        self.nodes[node.task_name] = node
        fresh = UpToDate(node.is_up_to_date, partial(why_missing, plan, node) if plan else str)
        task = self._task(node.name, needs, fresh, partial(self._session.attempt, node))
        self.tasks[node.kind].append(task | {"targets": [node.target]})

    def _task(self, name: str, needs: list[str], fresh: UpToDate, work: Callable[[], object]) -> DoitTask:
        actions = [_Action(self, work)]
        return _QUIET | {"name": name, "task_dep": needs, "uptodate": [fresh], "actions": actions}

    def _is_settled(self, plan: Plan) -> bool:
        """Whether a current plan leaves doit nothing to run. Its verdict is read from the store on the way.

        A verdict that must hold up a user's task has to run, in order to fail. So does one with `run` checks,
        which may be slow and belong on a worker.
        """
        if has_run_checks([plan.entry]):
            return False
        return self.guarded(lambda: self._conclude(plan) is None) is True

    def _conclude(self, plan: Plan) -> TaskFailed | None:
        result = self._session.conclude(plan)
        return _failure(result.row) if result and plan.is_reported else None

    def guarded(self, work: Callable[[], object]) -> object:
        """Do `work` in one of doit's threads. A failed call is data, so an exception ends the run."""
        cancellation, store = self._session.project.cancellation, self._session.project.store
        try:
            with cancellation.active():
                return work()
        except Exception as error:
            self.faults.append(lack := exhaustion(error) or error)
            if lack is error:
                cancellation.cancel()
            else:  # the calls in flight are paid for, so they may finish, and no more begin
                store.failure = store.failure or str(lack)
            return TaskFailed(str(error))


def graph_to_show(project: Project, plans: Iterable[Plan]) -> Graph:
    """All the tasks of these plans, for doit's `list` and `info`."""
    return WorkGraph(Session(project)).add_plans(with_awaited(plans), whole=True, to_run=False)


def graph_of_rows(rows: Sequence[Row]) -> Graph:
    """A graph of verdicts that are known already, for the user's tasks to depend on."""
    graph = Graph()
    for row in rows:
        task = {"name": row.id, "uptodate": [_failure(row) is None], "actions": [(_failure, [row])]}
        graph.tasks[row.kind].append(task | _QUIET)
    return graph


def _failure(row: Row) -> TaskFailed | None:
    """The failure that keeps a user's task from running on this verdict, if there is one."""
    if row.is_new_failure or row.is_unmeasured or row.skipped_for == "shard":
        return TaskFailed(f"{row.status}: {row.reason}")
    return None
