"""doit's own report of a run, as `-r NAME` asks for it."""

import contextlib
import sys
from collections.abc import Container, Mapping
from functools import partialmethod
from typing import Any, TextIO

from doit import reporter
from doit.exceptions import TaskFailed

from harness.graph.nodes.node import Node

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
