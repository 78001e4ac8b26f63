"""doit's side of a `run`: the user's own tasks, which go before or after the definitions, and doit's report."""

import contextlib
import os
import re
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.api.options import RunOptions
from harness.api.request import SuiteRequest
from harness.cli.main import COMMANDS
from harness.errors import UsageError, suggest
from harness.graph.engine.runner import REPORTERS, DoitReport
from harness.graph.engine.tasks import Graph, graph_of_rows
from harness.graph.engine.user_tasks import Dodo
from harness.scoring.row import Row
from harness.suite.model import Entry
from harness.suite.selection import Selection, is_target, select


class OwnTasks:
    """The user's tasks in one command. Options that are not ours belong to the last task that is named."""

    def __init__(self, request: SuiteRequest[RunOptions], args: Namespace) -> None:
        self.dodo = dodo = Dodo(request.project.settings.root, args.load_dodo)
        self._request, self._args, self._options = request, args, list(args.unknown)
        dodo.variables = [w for w in request.others if re.match(r"\w+=", w) and not Path(w).exists()]
        self.named = [word for word in request.others if word not in dodo.variables]
        self._check()
        if (flag := request.options.earlier_run_flag()) and self.named:
            raise UsageError(f'{flag} takes definitions only. Run the task "{self.named[0]}" by itself.')

        # A bare `doit` runs every definition, and the default tasks of dodo.py.
        bare = not (self.named or request.selects or request.paid_tasks or flag) and bool(dodo.loaded)
        self.selects = bare or request.selects
        if bare:
            defaults = dodo.names.get("DOIT_CONFIG", {}).get("default_tasks", ())
            self.named = [name for name in defaults if not is_target(name)]
        tasks = [name for word in self.named for name in dodo.matching(word)]
        self.verdicts = dodo.verdicts_needed(tasks) if self.named else []  # targets such as eval:ID
        self.first = dodo.before_verdicts(tasks) if self.verdicts else self.named
        self.report = self._report(None if bare or not self.named else self.named[-1])

    def _check(self) -> None:
        dodo, named, program = self.dodo, self.named, self._args.program
        if self._options and not (named and dodo.matching(named[0])):
            raise UsageError(f"unrecognized arguments: {' '.join(self._options)}. See: {program} run --help")
        for word in self._options:
            if is_target(word) or dodo.verdicts_needed(dodo.matching(word)):
                raise UsageError(
                    f'name "{word}" before "{named[-1]}" and its options. If it is a value, write --option={word}.'
                )
        for word in named:
            if not dodo.matching(word):
                raise self._request.unknown_target(word, [*COMMANDS, *dodo.tasks])

    def _report(self, last_task: str | None) -> DoitReport | None:
        """The report that `-r` asks for. If the last task has such an option of its own, it gets it instead."""
        if (name := self._args.reporter) is None:
            return None
        tasks = self.dodo.matching(last_task) if last_task else []
        for param in (param for task in tasks for param in self.dodo.tasks[task].params):
            if param.get("short") == "r" or param.get("long") == "reporter":
                flag = "-r" if param.get("short") == "r" else "--reporter"
                self._options[:0] = [flag, name] if name else [flag]
                return None
        if name not in REPORTERS:
            raise UsageError(f'-r: there is no reporter "{name}".' + suggest(name, REPORTERS))
        if self._args.json:
            raise UsageError("--json and -r both print to stdout. Give one of them.")
        return DoitReport(name, sys.stdout)

    def entries(self) -> list[Entry]:
        """The selected definitions, with those that the tasks need."""
        suite, selected = self._request.project.suite, self._request.entries() if self.selects else []
        ids = {entry.id for entry in (*selected, *select(suite, Selection(self.verdicts)))}
        return [entry for entry in suite.entries if entry.id in ids]

    @property
    def _options_go_first(self) -> bool:
        return bool(self._options) and self.named[-1] in self.first

    def run_first(self) -> int:
        """Run the tasks that need no verdict, and return doit's exit code."""
        if not self._options_go_first:
            return self._run(Graph(), self.first)
        last = self.named[-1]
        return self._run(Graph(), [*(name for name in self.first if name != last), last, *self._options])

    def run_last(self, rows: Sequence[Row]) -> int:
        """Run the tasks that waited for these verdicts, and return doit's exit code."""
        options = [] if self._options_go_first else self._options
        return self._run(graph_of_rows(rows), ["--continue", *self.named, *options], done=self.first)

    def _run(self, graph: Graph, words: Sequence[str], done: Sequence[str] = ()) -> int:
        document = self._args.json or (self.report and self._args.reporter == "json")
        with _stdout_to_stderr() if document else contextlib.nullcontext():
            return self.dodo.run_stock(graph, ["run", *words], done, self.report)


@contextlib.contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Keep stdout for the one document: doit and the commands of its tasks print to stderr."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)
