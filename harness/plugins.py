"""Our commands as plugins of the stock `doit`. A project's doit settings name them as `harness.plugins:NAME`."""

import os
from collections.abc import Mapping
from typing import Any

from doit import cmd_help, doit_cmd
from doit.cmd_base import Command, DodoTaskLoader

from harness.cli.main import COMMANDS, GUARDED, dispatch, overview, parser_for


class Loader(DodoTaskLoader):  # type: ignore[misc]
    """Loads dodo.py as usual. It is made before doit reads the arguments, which is the one chance to keep them.

    doit takes every word with a `=` for a variable, even an option's value, and crashes on an empty one. Its
    `--help` would list our commands by alphabet.
    """

    def __init__(self) -> None:
        super().__init__()
        doit_cmd.reset_vars()
        doit_cmd.DoitMain.process_args = lambda _, words: list(words)
        cmd_help.Help.print_usage = _print_usage


def _print_usage(_: Any, commands: Mapping[str, Any]) -> None:
    others = ", ".join(sorted(commands.keys() - COMMANDS.keys()))
    print(f"{overview('doit')}\ndoit's other commands: {others}")


class _Plugin(Command):  # type: ignore[misc]
    def __init__(self, task_loader: Any = None, **options: Any) -> None:
        super().__init__(**options)
        self._loader = task_loader

    def parse_execute(self, words: list[str]) -> int:
        file = self.opt_vals.get("dodoFile") or self.config_vals.get("dodoFile") or "dodo.py"
        if folder := self.opt_vals.get("cwdPath") or os.path.dirname(file):
            file = os.path.abspath(file)
            os.chdir(folder)

        def load_dodo() -> Mapping[str, Any]:
            self._loader.setup({"dodoFile": file, "cwdPath": os.getcwd(), "seek_file": False})
            return dict(self._loader.namespace)

        load = load_dodo if os.path.isfile(file) else None
        return dispatch(self.name, words, "doit", load, self.config_vals)

    def help(self) -> str:
        return parser_for(self.name, "doit")[0].format_help()


def __getattr__(attribute: str) -> type:
    name = attribute.replace("_", "-")
    if name not in (*COMMANDS, *GUARDED):
        raise AttributeError(attribute)
    purpose = COMMANDS.get(name, "for your own tasks only")
    return type(attribute, (_Plugin,), {"name": name, "doc_purpose": purpose})
