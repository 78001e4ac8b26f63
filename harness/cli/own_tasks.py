"""Which of the user's own doit tasks a `run` names, and which of them go before and after the definitions."""

import re
from argparse import Namespace
from pathlib import Path

from harness.api.request import Request, RunOptions
from harness.cli.commands import COMMANDS
from harness.errors import UsageError
from harness.graph.engine.user_tasks import Dodo
from harness.suite.selection import is_target


class OwnTasks:
    """The user's tasks in one command. Options that are not ours belong to the last task that is named."""

    def __init__(self, dodo: Dodo, request: Request, chosen: RunOptions, args: Namespace) -> None:
        self.dodo, self._options = dodo, list(args.unknown)
        dodo.variables = [
            word for word in request.others if re.match(r"\w+=", word) and not Path(word).exists()
        ]
        self.named = [word for word in request.others if word not in dodo.variables]
        self._check(request, args.program)
        if (flag := chosen.earlier_run_flag()) and self.named:
            raise UsageError(f'{flag} takes definitions only. Run the task "{self.named[0]}" by itself.')

        # A bare `doit` runs every definition, and the default tasks of dodo.py.
        selects = self.named or any(request.selection) or request.paid_tasks or chosen.all or flag
        self.with_definitions = not selects and bool(dodo.loaded)
        if self.with_definitions:
            defaults = dodo.names.get("DOIT_CONFIG", {}).get("default_tasks", ())
            self.named = [name for name in defaults if not is_target(name)]
        tasks = [name for word in self.named for name in dodo.matching(word)]
        self.verdicts = dodo.verdicts_needed(tasks) if self.named else []  # targets such as eval:ID
        self.first = dodo.before_verdicts(tasks) if self.verdicts else self.named

    def _check(self, request: Request, program: str) -> None:
        dodo, named = self.dodo, self.named
        if self._options and not (named and dodo.matching(named[0])):
            raise UsageError(f"unrecognized arguments: {' '.join(self._options)}. See: {program} run --help")
        for word in self._options:
            if is_target(word) or dodo.verdicts_needed(dodo.matching(word)):
                raise UsageError(
                    f'name "{word}" before "{named[-1]}" and its options. If it is a value, write --option={word}.'
                )
        for word in named:
            if not dodo.matching(word):
                raise request.unknown_target(word, [*COMMANDS, *dodo.tasks])

    def takes_option(self, short: str, long: str, value: str) -> bool:
        """Whether the last task has an option of the same name as one of ours. If so, it gets that option."""
        names = self.dodo.matching(self.named[-1]) if self.named and not self.with_definitions else []
        for param in (param for name in names for param in self.dodo.tasks[name].params):
            if param.get("short") == short or param.get("long") == long:
                flag = f"-{short}" if param.get("short") == short else f"--{long}"
                self._options[:0] = [flag, value] if value else [flag]
                return True
        return False

    @property
    def _options_go_first(self) -> bool:
        return bool(self._options) and self.named[-1] in self.first

    def first_words(self) -> list[str]:
        """doit's arguments for the tasks that need no verdict."""
        if not self._options_go_first:
            return self.first
        return [*(name for name in self.first if name != self.named[-1]), self.named[-1], *self._options]

    def last_words(self) -> list[str]:
        """doit's arguments for the tasks that wait for a verdict."""
        return self.named if self._options_go_first else [*self.named, *self._options]
