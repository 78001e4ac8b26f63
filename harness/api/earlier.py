"""The modes that build on an earlier run: resuming it, or carrying its unchanged rows."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from harness.api.modes import RunMode
from harness.api.options import as_flag
from harness.errors import UsageError
from harness.graph.session import Session
from harness.report.text import columns, count
from harness.runs.details import ActivationLine
from harness.runs.drift.carry import carry, sure_to_run
from harness.runs.drift.staleness import kinds_of, recorded_flags, survey
from harness.runs.folder import RunFolder, no_rows
from harness.runs.writing.contents import Carried
from harness.runs.writing.resume import ResumeWriter, completed, rows_after_resume
from harness.runs.writing.writer import Describe, RunWriter, Writer, folder_lock
from harness.scoring.row import Row
from harness.suite.model import Entry


class Resume(RunMode):
    """`--skip-completed`: run what a folder lacks, and append it there."""

    def __init__(
        self, session: Session, entries: Sequence[Entry], run: RunFolder, flags: dict[str, Any]
    ) -> None:
        super().__init__(session, entries)
        self._run, self._flags = run, flags
        if not (run.path / "scores.jsonl").is_file():
            raise UsageError(
                f"{run.name} is an activation folder of the bash harness, which has no rows to append to. "
                "Run its definitions afresh: eval-harness run activation"
            )

    def preview(self) -> Sequence[Entry]:
        run, adapter = self._run, self.settings.adapter
        if not (run.rows or run.meta.to_json()):
            raise no_rows(run)
        done = completed(run.rows, adapter if "adapter" in self._flags else None)
        self._pending = [entry for entry in self.entries if entry.id not in done]
        skipped = {entry.id for entry in self.entries} & done
        self.session.note(f"Resuming {run.name}: {len(skipped)} completed, {len(self._pending)} left.")
        if others := skipped - completed(run.rows, adapter):
            self.session.note(
                f"{len(others)} of them under another adapter than {adapter}; --adapter {adapter} runs those too."
            )
        return self._pending

    @contextlib.contextmanager
    def begun(self) -> Iterator[Sequence[Entry]]:
        lock, name = folder_lock(self.settings, self._run.path), self._run.name
        if not lock.try_acquire():
            raise UsageError(f"{name} is still being written by another run. Let that one end first.")
        try:
            self._run = self._run.with_definitions(self._run.entries)  # afresh, as nothing can now add to it
            pending = self.preview()
            self._warn_of_differences()
            yield pending
        finally:
            lock.release()

    def _warn_of_differences(self) -> None:
        run, warn = self._run, self.session.warn
        was = recorded_flags(run.meta.config) | {"adapter": run.meta.tool}
        now = self._flags | {"adapter": self.settings.adapter}
        differing = {name: value for name, value in was.items() if value not in (None, now.get(name))}
        if differing and self._pending:
            flags = " ".join(f"{as_flag(name)} {value}" for name, value in differing.items())
            warn(f"{run.name} was run with {flags}, and the rest of it will not be.")
        for row, found in survey(self.settings, run, {}, warn, [row for row in run.rows if row.is_scored]):
            if found:
                kinds = ", ".join(kinds_of(found))
                warn(f"{row.name} is completed, but shows {kinds}. --changed-only would run it again.")

    def writer(self, describe: Describe) -> Writer:
        return ResumeWriter(self.settings, self._run, self._pending, describe)

    def rows(self, fresh: Sequence[Row]) -> Sequence[Row]:
        return rows_after_resume(self._run, fresh)

    def activation(self, fresh: Sequence[Row]) -> list[ActivationLine]:
        run, replaced = self._run, {row.key for row in fresh}
        return [line for row in run.rows if row.key not in replaced for line in run.activation(row)]


class ChangedOnly(RunMode):
    """`--changed-only`: run what drifted from an earlier run, and carry its other rows."""

    def __init__(self, session: Session, entries: Sequence[Entry], run: RunFolder) -> None:
        super().__init__(session, entries)
        if not run.rows:
            raise no_rows(run)
        self._run, self._carried, adapter = run, list[Carried](), self.settings.adapter
        self._rows = {row.id: row for row in run.rows if row.adapter == adapter}
        if not self._rows:
            theirs = ", ".join(sorted({row.adapter for row in run.rows}))
            session.warn(
                f"{run.name} has rows of {theirs} and none of {adapter}, so every definition is new."
            )

    def preview(self) -> Sequence[Entry]:
        sure = [e for e in self.entries if sure_to_run(self.settings, e, self._rows.get(e.id), self._run)]
        if unsure := [entry.id for entry in self.entries if entry not in sure]:
            self.session.note(
                f"Not counted below, since they run only if they drifted from {self._run.name}, "
                f"which `staleness` tells: {', '.join(unsure)}."
            )
        return sure

    @contextlib.contextmanager
    def begun(self) -> Iterator[Sequence[Entry]]:
        pending, reasons = [], []
        for entry in self.entries:
            outcome = carry(self.session.project, self._run, entry, self._rows.get(entry.id))
            if isinstance(outcome, Carried):
                self._carried.append(outcome)
            else:
                pending.append(entry)
                reasons.append((f"  {entry.name}", outcome))
        carried = count(len(self._carried), "unchanged row")
        for note in (f"Carrying {carried} from {self._run.name}; {len(pending)} left.", *columns(reasons)):
            self.session.note(note)
        yield pending

    def writer(self, describe: Describe) -> Writer:
        def with_baseline(rows: Sequence[Row] | None) -> dict[str, Any]:
            meta = describe(rows)
            own = {"changed_only_baseline": self._run.name, "skipped_as_current": len(self._carried)}
            return meta | {"identity": meta["identity"] | own}

        return RunWriter(self.settings, self.entries, with_baseline, self._carried)

    def rows(self, fresh: Sequence[Row]) -> Sequence[Row]:
        by_id = {row.id: row for row in (*fresh, *(one.row for one in self._carried))}
        return [by_id[entry.id] for entry in self.entries]

    def activation(self, fresh: Sequence[Row]) -> list[ActivationLine]:
        return [line for one in self._carried for line in one.activation]
