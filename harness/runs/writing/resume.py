"""`--skip-completed`: what a run folder has completed, and appending the rest to it."""

from collections.abc import Sequence
from pathlib import Path

from harness.graph.plan import Result
from harness.runs.details import activation_lines
from harness.runs.drift.carry import as_today
from harness.runs.files import to_line
from harness.runs.folder import RunFolder, last_of_each
from harness.runs.writing.contents import ACTIVATION_FILES, Contents, item_of
from harness.runs.writing.meta import activation_summary, current_commit
from harness.runs.writing.writer import (
    Describe,
    Writer,
    claim_timestamp,
    refresh_latest,
    write_json,
    write_meta,
)
from harness.scoring.row import Row
from harness.suite.model import Entry
from harness.suite.settings import Settings


def completed(rows: Sequence[Row], adapter: str | None) -> set[str]:
    """The ids that have a verdict: under `adapter`, or without one under any."""
    return {row.id for row in rows if row.is_scored and adapter in (None, row.adapter)}


def standing_rows(before: Sequence[Row], fresh: Sequence[Row], entries: Sequence[Entry]) -> list[Row]:
    """The folder's rows after a resume. A SKIP that another adapter has made good no longer counts."""
    by_id = {entry.id: entry for entry in entries}
    rows = last_of_each([*(as_today(row, by_id.get(row.id)) for row in before), *fresh])
    done = completed(rows, None)
    return [row for row in rows if row.status != "SKIP" or row.id not in done or row in fresh]


class ResumeWriter(Writer):
    """Appends lines and adds files to an earlier run's folder. What it holds already stays as it is."""

    def __init__(
        self,
        settings: Settings,
        run: RunFolder,
        before: Sequence[Row],
        pending: Sequence[Entry],
        describe: Describe,
    ) -> None:
        self._settings, self._run, self._before, self._describe = settings, run, before, describe
        self._pending, self._last = pending, {row.key: row for row in before}
        self._contents = Contents(run.path, settings, (row.name for row in before if row.is_scored))
        self._lines = {to_line(line) for name in ACTIVATION_FILES for line in run.lines(name)}
        self._results: list[Result] = []
        self._moment = claim_timestamp(run.path, "resume")
        self._opened = {
            "run": run.name,
            "resume_of": run.name,
            "timestamp": self._moment,
            "commit": current_commit(settings.root),
            "rows": [[entry.id, settings.adapter] for entry in pending],
        }
        self._write_meta(None)

    def concluded(self, result: Result) -> None:
        self._results.append(result)
        row = result.row
        last = self._last.get(row.key)
        same_skip = last and row.status == last.status == "SKIP" and row.reason == last.reason
        # A shard's row reads the same however many of its trials are made, and only its details name them.
        if row.skipped_for == "shard" or not (row == last or same_skip):
            self._guarded(lambda: self._add(result))

    def _add(self, result: Result) -> None:
        item = item_of(result)
        # Scripts count the lines of activation.jsonl, and an attempt that ended in ERROR left some there.
        new = [line for line in item.activation if to_line(line) not in self._lines]
        self._contents.add(item._replace(activation=new))

    def finish(self) -> Path | None:
        self._guarded(self._close)
        return None if self.failure else self._run.path

    def _close(self) -> None:
        path, fresh = self._run.path, {result.row.key for result in self._results}
        lines = [line for result in self._results for line in activation_lines(result)]
        kept = [row for row in self._before if row.key not in fresh]
        earlier = [line for row in kept for line in self._run.activation(row)]
        has_summary = (path / "summary.json").exists()
        if lines or (earlier and not has_summary):
            about = {"timestamp": self._moment, "tool": self._settings.adapter}
            name = f"summary-resume-{self._moment}.json" if has_summary else "summary.json"
            write_json(path / name, about | activation_summary([*earlier, *lines]))
        self._write_meta([*kept, *(result.row for result in self._results)])
        refresh_latest(path)

    def _write_meta(self, rows: Sequence[Row] | None) -> None:
        path = self._run.path / f"meta-resume-{self._moment}.json"
        write_meta(path, self._opened | self._describe(rows), self._pending)
