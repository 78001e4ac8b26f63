"""The tasks that users put in dodo.py beside ours. The stock doit runs them."""

import contextlib
import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.errors import UsageError
from harness.graph.engine import with_graph
from harness.graph.tasks import Graph, serving
from harness.suite.selection import is_target

_OURS = ("task_trial", "task_judgment", "task_eval", "task_activation")


class Dodo:
    def __init__(self, args: Namespace, root: Path) -> None:
        self._load, self._path = args.load_dodo, root / "dodo.py"
        self._json = getattr(args, "json", False)
        self.variables: list[str] = []

    @property
    def loaded(self) -> Mapping[str, Any] | None:
        """Under doit, the graph comes through dodo.py. The console script opens it only for a user's task."""
        return self.names if self._load else None

    @cached_property
    def names(self) -> Mapping[str, Any]:
        from doit import doit_cmd, loader

        doit_cmd.reset_vars()
        for variable in self.variables:
            doit_cmd.set_var(*variable.split("=", 1))
        with _their_fault():
            if self._load:
                return dict(self._load())
            return vars(loader.get_module(str(self._path), os.getcwd())) if self._path.is_file() else {}

    @cached_property
    def tasks(self) -> dict[str, Any]:
        from doit.loader import load_tasks

        with _their_fault():
            return {
                task.name: task
                for task in load_tasks({k: v for k, v in self.names.items() if k not in _OURS})
            }

    def matching(self, word: str) -> list[str]:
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
        return [name for name in self._closure(names) if is_target(name)]

    def before_verdicts(self, names: Sequence[str]) -> list[str]:
        """Of these tasks and their dependencies, those that need no verdict. They may build what is measured."""
        return [
            name for name in self._closure(names) if name in self.tasks and not self.verdicts_needed([name])
        ]

    def stock(self, graph: Graph, words: Sequence[str], done: Sequence[str] = ()) -> int:
        """Run one of doit's own commands over the graph and the user's tasks, of which `done` have run."""
        from doit.cmd_base import ModuleTaskLoader
        from doit.doit_cmd import DoitMain
        from doit.task import Task

        class Main(DoitMain):  # type: ignore[misc]
            def process_args(self, arguments: list[str]) -> list[str]:
                return list(arguments)  # the variables are set already

        class Loader(ModuleTaskLoader):  # type: ignore[misc]
            def load_tasks(self, cmd: Any, pos_args: Any) -> list[Any]:
                tasks = super().load_tasks(cmd, pos_args)
                # doit checks every task's dependencies, also of tasks that this command does not run.
                unplanned = set(filter(is_target, {name for task in tasks for name in task.task_dep}))
                tasks += [Task(name, [lambda: False]) for name in unplanned - {task.name for task in tasks}]
                wanted = {name for task in tasks for name, _ in task.getargs.values()}  # values last one run
                return [
                    Task(t.name, None, targets=t.targets) if t.name in done and t.name not in wanted else t
                    for t in tasks
                ]

        config = {"GLOBAL": {"backend": "sqlite3", "dep_file": ":memory:", "par_type": "thread"}}
        with serving(graph), _beside_json() if self._json else contextlib.nullcontext():
            loader = Loader(with_graph(graph, self.names))
            return int(Main(loader, config_filenames=(), extra_config=config).run(list(words)) or 0)


@contextlib.contextmanager
def _their_fault() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise UsageError(f"dodo.py: {type(error).__name__}: {error}") from None


@contextlib.contextmanager
def _beside_json() -> Iterator[None]:
    """Stdout is for the one document, so doit and the tasks' commands print to stderr."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)
