"""What a command is asked: its selections and flags as typed values, and the project that they open."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from harness import limits
from harness.errors import HarnessError, UsageError, suggest
from harness.graph.nodes import NODE_KINDS
from harness.graph.project import Project
from harness.graph.session import Shard
from harness.runs.folder import LATEST, RunFolder, find_run
from harness.suite.model import Entry
from harness.suite.selection import KINDS, Selection, is_target, select
from harness.suite.settings import Settings, load_settings

MOST_WORKERS = 1024


def parse_shard(word: Any) -> Any:
    """A shard from its written form, I/N."""
    if word is None or isinstance(word, Shard):
        return word
    if not (match := re.fullmatch(r"(\d+)/(\d+)", str(word))) or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError(f'must be I/N with I from 1 to N, such as 1/4, not "{word}"')
    return Shard(int(match[1]), int(match[2]))


Word = Annotated[
    str, BeforeValidator(lambda word: os.fspath(word) if isinstance(word, os.PathLike) else word)
]
Words = Annotated[
    list[Word], BeforeValidator(lambda one: [one] if isinstance(one, str | os.PathLike) else one)
]
Trials = Annotated[int, Field(ge=1, le=limits.TRIALS)]


class Flags(BaseModel):
    """The flags that change what is measured. Each beats the settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    adapter: str | None = None
    model: str | None = None
    trials: Trials | None = None
    epoch: str | None = None
    judge: Word | None = None
    adaptive: bool | None = None
    max_trials: Trials | None = None

    @classmethod
    def checked(cls, **given: Any) -> Self:
        """These values, or a UsageError that names the first wrong one."""
        try:
            options = cls(**given)
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0])
            if fault["type"] == "extra_forbidden":
                raise UsageError(f'unknown option "{name}".' + suggest(name, cls.model_fields)) from None
            raise UsageError(f"{name}: {fault['msg'].removeprefix('Value error, ')}.") from None
        if options.trials and options.max_trials and options.max_trials < options.trials:
            raise UsageError("--max-trials cannot be less than --trials.")
        return options

    def flags(self) -> dict[str, Any]:
        """The flags that were given, by name."""
        return {name: value for name in Flags.model_fields if (value := getattr(self, name)) is not None}


class Options(Flags):
    """A selection of definitions, and the flags."""

    targets: Words = []
    all: bool = False
    definition: Words = []
    tag: Words = []


class PlanOptions(Options):
    """The options of `list`, which are those that decide what a run would call."""

    retry_errors: bool = False
    refresh_fixtures: bool = False


class RunOptions(PlanOptions):
    """The options of `run`."""

    workers: Annotated[int, Field(ge=0, le=MOST_WORKERS)] | None = None
    dry_run: bool = False
    max_calls: Annotated[int, Field(ge=0)] | None = None
    max_cost: Annotated[float, Field(ge=0)] | None = None
    shard: Annotated[Shard | None, BeforeValidator(parse_shard)] = None
    cluster: str | None = None
    junit: Word | None = None
    whole_graph: bool = False
    skip_completed: Word | None = None
    changed_only: Word | None = None
    judge_only: Word | None = None

    def earlier_run_flag(self) -> str | None:
        """The flag that builds this run on an earlier one, if one is given."""
        runs = {
            "--skip-completed": self.skip_completed,
            "--changed-only": self.changed_only,
            "--judge-only": self.judge_only,
        }
        given = [flag for flag, run in runs.items() if run is not None]
        if given[1:]:
            raise UsageError(f"{given[1]} is not allowed with {given[0]}.")
        return given[0] if given else None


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
