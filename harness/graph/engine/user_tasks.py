"""The tasks that users put in dodo.py beside ours. The stock doit runs them."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from doit import doit_cmd, loader
from doit.cmd_base import ModuleTaskLoader
from doit.task import Task

from harness.errors import UsageError
from harness.graph.engine.runner import DoitReport
from harness.graph.engine.tasks import Graph
from harness.suite.selection import is_target

_NO_DATABASE = {"GLOBAL": {"backend": "sqlite3", "dep_file": ":memory:", "par_type": "thread"}}


class Dodo:
    """A project's dodo.py. Under doit, `load` gives its names; otherwise it is opened only for a user's task."""

    def __init__(self, root: Path, load: Callable[[], Mapping[str, Any]] | None) -> None:
        self._load, self._path = load, root / "dodo.py"
        self.variables: list[str] = []  # NAME=VALUE words from the command line

    @property
    def loaded(self) -> Mapping[str, Any] | None:
        """The names in dodo.py where the graph comes through that file, which is under doit."""
        return self.names if self._load else None

    @cached_property
    def names(self) -> Mapping[str, Any]:
        """The names that dodo.py defines; none if there is no such file."""
        doit_cmd.reset_vars()
        for variable in self.variables:
            doit_cmd.set_var(*variable.split("=", 1))
        with _their_fault():
            if self._load:
                return dict(self._load())
            return vars(loader.get_module(str(self._path), os.getcwd())) if self._path.is_file() else {}

    @cached_property
    def tasks(self) -> dict[str, Any]:
        """The user's own tasks, by name."""
        ours = Graph().creators()
        theirs = {name: value for name, value in self.names.items() if name not in ours}
        with _their_fault():
            return {task.name: task for task in loader.load_tasks(theirs)}

    def matching(self, word: str) -> list[str]:
        """The user's tasks that a word on the command line names: by name, wildcard or target."""
        return [name for name, task in self.tasks.items() if fnmatchcase(name, word) or word in task.targets]

    def _closure(self, names: Sequence[str]) -> list[str]:
        """These tasks and all that they depend on, however indirectly."""
        makers = {target: name for name, task in self.tasks.items() for target in task.targets}
        pending, seen = list(names), dict.fromkeys(names)
        while pending:
            if task := self.tasks.get(pending.pop()):
                needs = [*task.task_dep, *task.setup_tasks, *filter(None, map(makers.get, task.file_dep))]
                needs += [name for pattern in task.wild_dep for name in self.matching(pattern) or [pattern]]
                new = [name for name in needs if name not in seen]
                seen |= dict.fromkeys(new)
                pending += new
        return list(seen)

    def verdicts_needed(self, names: Sequence[str]) -> list[str]:
        """The verdicts that these tasks depend on, as targets such as eval:ID."""
        return [name for name in self._closure(names) if is_target(name)]

    def before_verdicts(self, names: Sequence[str]) -> list[str]:
        """The tasks, among these and their dependencies, that need no verdict. They may build what is measured."""
        theirs = (name for name in self._closure(names) if name in self.tasks)
        return [name for name in theirs if not self.verdicts_needed([name])]

    def run_stock(
        self, graph: Graph, words: Sequence[str], done: Sequence[str] = (), report: DoitReport | None = None
    ) -> int:
        """The exit code of one of doit's own commands, over `graph` and the user's tasks, of which `done` have run."""
        names = {**self.names, **graph.creators(self.names)}
        if report:
            names["DOIT_CONFIG"] = {**names.get("DOIT_CONFIG", {}), "reporter": report.of_users_tasks()}
        with graph.served():
            main = _Main(_Loader(names, done), config_filenames=(), extra_config=_NO_DATABASE)
            return int(main.run(list(words)) or 0)


class _Main(doit_cmd.DoitMain):  # type: ignore[misc]
    def process_args(self, arguments: list[str]) -> list[str]:
        return list(arguments)  # the variables are set already


class _Loader(ModuleTaskLoader):  # type: ignore[misc]
    """Loads tasks as doit does, with nothing left to do for those that are `done`."""

    def __init__(self, names: Mapping[str, Any], done: Sequence[str]) -> None:
        super().__init__(names)
        self._done = done

    def load_tasks(self, cmd: Any, pos_args: Any) -> list[Any]:
        tasks = super().load_tasks(cmd, pos_args)
        # doit checks every task's dependencies, also of tasks that this command does not run.
        unplanned = set(filter(is_target, {name for task in tasks for name in task.task_dep}))
        tasks += [Task(name, [lambda: False]) for name in unplanned - {task.name for task in tasks}]
        wanted = {name for task in tasks for name, _ in task.getargs.values()}  # values last one run
        finished = set(self._done) - wanted
        return [Task(t.name, None, targets=t.targets) if t.name in finished else t for t in tasks]


@contextlib.contextmanager
def _their_fault() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise UsageError(f"dodo.py: {type(error).__name__}: {error}") from None
