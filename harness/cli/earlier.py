"""How a run stands to earlier ones: apart from them, resuming one, or carrying the unchanged rows of one."""

import contextlib
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness.cli import options
from harness.graph.project import Project
from harness.report import text
from harness.runs.folder import Row, RunFolder, find_run
from harness.runs.writing.writer import Describe, RunWriter, Writer
from harness.suite.model import Entry
from harness.suite.settings import Settings

_FLAGS = {
    "--skip-completed": "skip the definitions scored in RUN, and append the rest to it",
    "--changed-only": "run only what drifted from RUN or is new, and carry its other rows",
    "--judge-only": "score RUN's retained outputs with today's judges; no agent is called",
}


def add_earlier(parser: ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    for flag, purpose in _FLAGS.items():
        group.add_argument(flag, metavar="RUN", help=purpose)


def earlier_flag(args: Namespace) -> str | None:
    return next((flag for flag in _FLAGS if getattr(args, flag[2:].replace("-", "_")) is not None), None)


def open_run(settings: Settings, given: str | None) -> RunFolder:
    run = find_run(settings.results, given)
    if run.damage and run.rows:  # without any, the error says it
        text.warn(f"{run.damage}.")
    return run


def portable_flags(args: Namespace, settings: Settings) -> dict[str, Any]:
    """The flags that were given, in a form that means the same from any folder."""
    flags = {name: value for name, value in options.flags_of(args).items() if value is not None}
    return flags | ({"judge": settings.shown(Path.cwd() / flags["judge"])} if "judge" in flags else {})


class Fresh:
    """A run that takes nothing from another."""

    def __init__(self, project: Project, entries: Sequence[Entry]) -> None:
        self.project, self.settings, self.entries = project, project.settings, entries
        self.notes: list[str] = []  # for the user, before anything runs

    def preview(self) -> Sequence[Entry]:
        """What is sure to run, found without hashing or writing."""
        return self.entries

    @contextlib.contextmanager
    def begun(self) -> Iterator[Sequence[Entry]]:
        """What is to run."""
        yield self.entries

    def writer(self, describe: Describe) -> Writer:
        return RunWriter(self.settings, self.entries, describe)

    def rows(self, fresh: Sequence[Row]) -> Sequence[Row]:
        """All that the summary and the exit code cover."""
        return fresh

    def activation(self, fresh: Sequence[Row]) -> list[Row]:
        """The activation lines of the rows that are not `fresh`."""
        return []


def course_of(args: Namespace, project: Project, entries: Sequence[Entry]) -> Fresh:
    settings = project.settings
    if args.skip_completed is not None:
        from harness.cli.skip_completed import Resume

        run = open_run(settings, args.skip_completed)
        return Resume(project, entries, run, portable_flags(args, settings))
    if args.changed_only is not None:
        from harness.cli.changed_only import ChangedOnly

        return ChangedOnly(project, entries, open_run(settings, args.changed_only))
    return Fresh(project, entries)
