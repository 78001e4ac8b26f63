"""The tasks that users put in dodo.py beside ours. The stock doit runs them."""

import os
from argparse import Namespace
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.graph.engine import with_graph
from harness.graph.tasks import Graph, serving
from harness.suite.selection import is_target

_OURS = ("task_trial", "task_judgment", "task_eval", "task_activation")


class Dodo:
    def __init__(self, args: Namespace, root: Path) -> None:
        self._load, self._path = args.load_dodo, root / "dodo.py"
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
        if self._load:
            return dict(self._load())
        return vars(loader.get_module(str(self._path), os.getcwd())) if self._path.is_file() else {}

    @cached_property
    def tasks(self) -> dict[str, Any]:
        from doit.loader import load_tasks

        return {
            task.name: task for task in load_tasks({k: v for k, v in self.names.items() if k not in _OURS})
        }

    def matching(self, word: str) -> list[str]:
        return [name for name, task in self.tasks.items() if fnmatchcase(name, word) or word in task.targets]

    def verdicts_needed(self, names: Sequence[str]) -> list[str]:
        """The targets of ours that these tasks depend on, however indirectly."""
        pending, seen = list(names), dict.fromkeys(names)
        while pending:
            if task := self.tasks.get(pending.pop()):
                new = [
                    name for name in (*task.task_dep, *task.wild_dep, *task.setup_tasks) if name not in seen
                ]
                seen |= dict.fromkeys(new)
                pending += new
        return [name for name in seen if is_target(name)]

    def stock(self, graph: Graph, words: Sequence[str]) -> int:
        """Run one of doit's own commands over the graph and the user's tasks."""
        from doit.cmd_base import ModuleTaskLoader
        from doit.doit_cmd import DoitMain

        class Main(DoitMain):  # type: ignore[misc]
            def process_args(self, arguments: list[str]) -> list[str]:
                return list(arguments)  # the variables are set already

        config = {"GLOBAL": {"backend": "sqlite3", "dep_file": ":memory:", "par_type": "thread"}}
        with serving(graph):
            loader = ModuleTaskLoader(with_graph(graph, self.names))
            return int(Main(loader, config_filenames=(), extra_config=config).run(list(words)) or 0)
