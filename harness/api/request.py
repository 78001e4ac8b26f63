"""What a command is asked: its options, its targets sorted by what they name, and the project that they open."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Generic, TypeVar

from harness.api.options import Options, PlanOptions
from harness.errors import UsageError, suggest
from harness.graph.nodes import NODE_KINDS
from harness.graph.project import Project
from harness.runs.folder import RunFolder, find_run
from harness.suite.model import Entry
from harness.suite.selection import KINDS, Selection, is_target, select
from harness.suite.settings import Settings

T = TypeVar("T", bound=Options)


class Request(Generic[T]):
    """Options, and the project that `start` lies in. Relative paths start there too.

    With `pinning`, fixtures' branches may be pinned in the project's store.
    """

    def __init__(self, options: T, start: Path, *, pinning: bool = False) -> None:
        self.options, self.start = options, start
        self.paid_tasks: list[str] = []  # such as trial:ID/CONDITION/task0/trial1
        self.others: list[str] = []  # words that name nothing of ours; they may be the user's own tasks
        targets, folders = [], []
        for word in options.targets:
            path = start / word
            if is_target(word):
                targets.append(word)
            elif word and ((path / "SKILL.md").is_file() or (path.name == "SKILL.md" and path.is_file())):
                folder = path.parent if path.is_file() else path
                folders.append(folder.resolve() if ".." in folder.parts else folder)
            elif any(word.partition(":")[0] == kind.kind for kind in NODE_KINDS):
                self.paid_tasks.append(word)
            else:
                self.others.append(word)
        self.selection = Selection(targets, options.definition, options.tag, folders)
        self.selects = any(self.selection) or options.all  # whether any word or flag asks for definitions
        refresh = isinstance(options, PlanOptions) and options.refresh_fixtures
        self.project = Project(options.settings(start), folders, pinning=pinning, refresh=refresh)
        self.project.refresh_judgments = isinstance(options, PlanOptions) and options.refresh_judgments

    def entries(self) -> list[Entry]:
        return select(self.project.suite, self.selection)

    def refuse_unknown(self, known: Iterable[str] = (), *, paid_tasks: bool = False) -> None:
        """Raise UsageError if a word names nothing that the command takes. `known` are more names to suggest."""
        for word in self.others if paid_tasks else (*self.others, *self.paid_tasks):
            raise self.unknown_target(word, known)

    def unknown_target(self, word: str, known: Iterable[str]) -> UsageError:
        if (self.start / word).is_dir() and word:
            return UsageError(f"{word} is not a skill's folder: it has no SKILL.md.")
        tasks = {entry.id: f"{entry.kind}:{entry.id}" for entry in self.project.suite.entries}
        names = [*KINDS, *tasks.values(), *known]
        hint = f' Did you mean "{tasks[word]}"?' if word in tasks else suggest(word, names)
        return UsageError(f'"{word}" is not a command, a task or a skill\'s folder.{hint}')

    def earlier_run(self, given: str, warn: Callable[[str], None]) -> RunFolder:
        """The run folder that `given` names, read with today's definitions."""
        run = open_run(self.project.settings, given, self.start, warn)
        return run.with_definitions(self.project.suite.entries)


def open_run(settings: Settings, given: str | None, start: Path, warn: Callable[[str], None]) -> RunFolder:
    """The run folder that `given` names: a path from `start`, or a name in the results folder."""
    run = find_run(settings.results, given, start)
    if run.damage and run.lines("scores.jsonl"):  # without any, the error says it
        warn(f"{run.damage}.")
    return run
