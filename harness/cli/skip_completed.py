"""`run --skip-completed`: run what a folder lacks, and append it there."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from harness.cli.earlier import Fresh
from harness.errors import UsageError
from harness.graph.project import Project
from harness.report import text
from harness.runs.drift.staleness import kinds_of
from harness.runs.drift.survey import recorded_flags, survey
from harness.runs.folder import Row, RunFolder, join_key
from harness.runs.recorded import field, fixture_commits, is_scored, recorded_activation, recorded_rows
from harness.runs.writing.resume import ResumeWriter, completed, standing_rows
from harness.runs.writing.writer import Describe, Writer, folder_lock
from harness.suite.model import Entry


class Resume(Fresh):
    def __init__(
        self, project: Project, entries: Sequence[Entry], run: RunFolder, flags: dict[str, Any]
    ) -> None:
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
            self._run = RunFolder(self._run.path)  # read again, now that nothing else can add to it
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
