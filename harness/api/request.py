"""From options to an open project, and what in it they select."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from harness.api.options import Flags, Options, PlanOptions
from harness.errors import HarnessError, UsageError, suggest
from harness.graph.nodes import NODE_KINDS
from harness.graph.project import Project
from harness.runs.folder import LATEST, RunFolder, find_run
from harness.suite.model import Entry
from harness.suite.selection import KINDS, Selection, is_target, select
from harness.suite.settings import Settings, load_settings


class Request(NamedTuple):
    """An open project, and a command's targets sorted by what they name."""

    project: Project
    start: Path  # the folder that relative paths start from
    selection: Selection
    paid_tasks: list[str]  # such as trial:ID/CONDITION/task0/trial1
    others: list[str]  # words that name nothing of ours; they may be the user's own tasks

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


def open_request(options: Options, start: Path, *, pinning: bool = False) -> Request:
    """Open the project that `start` lies in. With `pinning`, fixtures' branches may be pinned in its store."""
    targets, folders, paid_tasks, others = [], [], [], []
    for word in options.targets:
        path = start / word
        if is_target(word):
            targets.append(word)
        elif word and ((path / "SKILL.md").is_file() or (path.name == "SKILL.md" and path.is_file())):
            folder = path.parent if path.is_file() else path
            folders.append(folder.resolve() if ".." in folder.parts else folder)
        elif any(word.partition(":")[0] == kind.kind for kind in NODE_KINDS):
            paid_tasks.append(word)
        else:
            others.append(word)
    refresh = isinstance(options, PlanOptions) and options.refresh_fixtures
    project = Project(settings_under(options, start), folders, pinning=pinning, refresh=refresh)
    return Request(
        project, start, Selection(targets, options.definition, options.tag, folders), paid_tasks, others
    )


def settings_under(flags: Flags, start: Path) -> Settings:
    """The settings found from `start` upwards, with the flags laid over them."""
    given = flags.flags()
    if flags.max_trials:
        given.setdefault("adaptive", True)  # a flag beats the settings
    return load_settings(start, given)


def portable_flags(flags: Flags, settings: Settings, start: Path) -> dict[str, Any]:
    """The flags that were given, in a form that means the same from any folder."""
    return flags.flags() | ({"judge": settings.shown(start / flags.judge)} if flags.judge else {})


def open_run(settings: Settings, given: str | None, start: Path, warn: Callable[[str], None]) -> RunFolder:
    """The run folder that `given` names: a path from `start`, or a name in the results folder."""
    is_path = given not in (None, LATEST) and (start / str(given)).exists()
    run = find_run(settings.results, str(start / str(given)) if is_path else given)
    if run.damage and run.lines("scores.jsonl"):  # without any, the error says it
        warn(f"{run.damage}.")
    return run


@contextlib.contextmanager
def system_errors_as_ours() -> Iterator[None]:
    """Turn an OSError into a HarnessError that names its file."""
    try:
        yield
    except OSError as error:
        raise HarnessError(f"{error.filename or 'the system'}: {error.strerror or error}.") from error
