"""How a run stands to earlier ones: apart from them, resuming one, or carrying the unchanged rows of one."""

import contextlib
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness.commands import options
from harness.errors import UsageError
from harness.graph.project import Project
from harness.report import text
from harness.report.text import count
from harness.runs.carry import Carried, carry, sure_to_run
from harness.runs.folder import Row, Run, find_run, join_key
from harness.runs.recorded import field, fixture_commits, is_scored, recorded_activation, recorded_rows
from harness.runs.resume import ResumeWriter, completed, standing_rows
from harness.runs.staleness import kinds_of
from harness.runs.survey import recorded_flags, survey
from harness.runs.writer import Describe, RunWriter, Writer, folder_lock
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


class Resume(Fresh):
    def __init__(self, project: Project, entries: Sequence[Entry], run: Run, flags: dict[str, Any]) -> None:
        super().__init__(project, entries)
        self._run, self._flags = run, flags
        if not (run.path / "scores.jsonl").is_file():
            raise UsageError(
                f"{run.name} is an activation folder of the bash harness, which has no rows to append to. "
                "Run its definitions afresh: eval-harness run activation"
            )
        project.known_commits |= fixture_commits(run)

    def preview(self) -> Sequence[Entry]:
        run, adapter = self._run, self.settings.adapter
        self._before = recorded_rows(run, self.project.suite.entries, may_be_none=bool(run.meta))
        done = completed(self._before, adapter if "adapter" in self._flags else None)
        self._pending = [entry for entry in self.entries if entry.id not in done]
        skipped = {entry.id for entry in self.entries} & done
        self.notes.append(f"Resuming {run.name}: {len(skipped)} completed, {len(self._pending)} left.")
        if others := skipped - completed(self._before, adapter):
            self.notes.append(
                f"{len(others)} of them under another adapter than {adapter}; --adapter {adapter} runs those too."
            )
        return self._pending

    @contextlib.contextmanager
    def begun(self) -> Iterator[Sequence[Entry]]:
        if not (lock := folder_lock(self.settings, self._run.path)).try_acquire():
            raise UsageError(
                f"{self._run.name} is still being written by another run. Let that one end first."
            )
        try:
            self._run = Run(self._run.path)  # read again, now that nothing else can add to it
            pending = self.preview()
            self._warn()
            yield pending
        finally:
            lock.release()

    def _warn(self) -> None:
        run = self._run
        was = recorded_flags(field(run.meta, "config")) | {"adapter": run.meta.get("tool")}
        now = self._flags | {"adapter": self.settings.adapter}
        differing = [
            f"--{name.replace('_', '-')} {value}"
            for name, value in was.items()
            if value not in (None, now.get(name))
        ]
        if differing and self._pending:
            text.warn(f"{run.name} was run with {' '.join(differing)}, and the rest of it will not be.")
        for row, found in survey(self.settings, run, {}, text.warn, list(filter(is_scored, self._before))):
            if found:
                text.warn(
                    f"{row['name']} is completed, but shows {', '.join(kinds_of(found))}. "
                    "--changed-only would run it again."
                )

    def writer(self, describe: Describe) -> Writer:
        return ResumeWriter(self.settings, self._run, self._before, self._pending, describe)

    def rows(self, fresh: Sequence[Row]) -> Sequence[Row]:
        return standing_rows(self._before, fresh, self.project.suite.entries)

    def activation(self, fresh: Sequence[Row]) -> list[Row]:
        replaced = set(map(join_key, fresh))
        kept = (row for row in self._before if join_key(row) not in replaced)
        return [line for row in kept for line in recorded_activation(self._run, row)]


class ChangedOnly(Fresh):
    def __init__(self, project: Project, entries: Sequence[Entry], run: Run) -> None:
        super().__init__(project, entries)
        self._run, self._carried = run, list[Carried]()
        rows, adapter = recorded_rows(run, project.suite.entries), self.settings.adapter
        self._rows = {row["id"]: row for row in rows if row["adapter"] == adapter}
        if not self._rows:
            theirs = ", ".join(sorted({row["adapter"] for row in rows}))
            text.warn(f"{run.name} has rows of {theirs} and none of {adapter}, so every definition is new.")
        project.known_commits |= fixture_commits(run)

    def preview(self) -> Sequence[Entry]:
        sure = [
            entry for entry in self.entries if sure_to_run(self.settings, entry, self._rows.get(entry.id))
        ]
        if unsure := [entry.id for entry in self.entries if entry not in sure]:
            self.notes.append(
                f"Carried from {self._run.name} unless they drifted, which `staleness` tells: {', '.join(unsure)}."
            )
        return sure

    @contextlib.contextmanager
    def begun(self) -> Iterator[Sequence[Entry]]:
        pending, reasons = [], []
        for entry in self.entries:
            outcome = carry(self.project, self._run, entry, self._rows.get(entry.id))
            if isinstance(outcome, Carried):
                self._carried.append(outcome)
            else:
                pending.append(entry)
                reasons.append((f"  {entry.name}", outcome))
        carried = count(len(self._carried), "unchanged row")
        self.notes += [
            f"Carrying {carried} from {self._run.name}; {len(pending)} left.",
            *text.columns(reasons),
        ]
        yield pending

    def writer(self, describe: Describe) -> Writer:
        def with_baseline(rows: Sequence[Row] | None) -> Row:
            meta = describe(rows)
            own = {"changed_only_baseline": self._run.name, "skipped_as_current": len(self._carried)}
            return meta | {"identity": meta["identity"] | own}

        return RunWriter(self.settings, self.entries, with_baseline, self._carried)

    def rows(self, fresh: Sequence[Row]) -> Sequence[Row]:
        by_id = {row["id"]: row for row in (*fresh, *(one.row for one in self._carried))}
        return [by_id[entry.id] for entry in self.entries]

    def activation(self, fresh: Sequence[Row]) -> list[Row]:
        return [line for one in self._carried for line in one.activation]


def course_of(args: Namespace, project: Project, entries: Sequence[Entry]) -> Fresh:
    settings = project.settings
    if args.skip_completed is not None:
        run = find_run(settings.results, args.skip_completed)
        return Resume(project, entries, run, portable_flags(args, settings))
    if args.changed_only is not None:
        return ChangedOnly(project, entries, find_run(settings.results, args.changed_only))
    return Fresh(project, entries)
