"""`--skip-completed`: what a run folder has completed, and appending the rest to it."""

from collections.abc import Sequence
from pathlib import Path

from harness.graph.plan import Result
from harness.runs.folder import RunFolder, as_today, last_of_each
from harness.runs.git import current_commit
from harness.runs.recording import activation_lines
from harness.runs.writing.contents import Contents, item_of
from harness.runs.writing.writer import Describe, Writer, claim_timestamp, refresh_latest
from harness.scoring.row import Row
from harness.suite.model import Entry
from harness.suite.settings import Settings


def completed(rows: Sequence[Row], adapter: str | None) -> set[str]:
    """The ids that have a verdict: under `adapter`, or without one under any."""
    return {row.id for row in rows if row.is_scored and adapter in (None, row.adapter)}


def rows_after_resume(run: RunFolder, fresh: Sequence[Row]) -> list[Row]:
    """The folder's rows after a resume. A SKIP that another adapter has made good no longer counts."""
    by_id = {entry.id: entry for entry in run.entries}
    rows = last_of_each([*(as_today(row, by_id.get(row.id)) for row in run.rows), *fresh])
    done = completed(rows, None)
    return [row for row in rows if row.status != "SKIP" or row.id not in done or row in fresh]


class ResumeWriter(Writer):
    """Appends lines and adds files to an earlier run's folder. What it holds already stays as it is."""

    path: Path

    def __init__(
        self, settings: Settings, run: RunFolder, pending: Sequence[Entry], describe: Describe
    ) -> None:
        super().__init__(settings, pending, describe)
        self.path, self._run, self._before = run.path, run, {row.key: row for row in run.rows}
        self._contents = Contents(run.path, settings, (row.name for row in run.rows if row.is_scored))
        self._moment = claim_timestamp(run.path, "resume")
        self._opened = {
            "run": run.name,
            "resume_of": run.name,
            "timestamp": self._moment,
            "commit": current_commit(settings.root),
            "rows": [[entry.id, settings.adapter] for entry in pending],
        }
        self._meta_file = run.path / f"meta-resume-{self._moment}.json"
        self._write_meta(self._meta_file, None)

    def concluded(self, result: Result) -> None:
        self._results[result.plan.entry.id] = result
        row, last = result.row, self._before.pop(result.row.key, None)  # what is left of them still counts
        same_skip = last and row.status == last.status == "SKIP" and row.reason == last.reason
        # A shard's row reads the same however many of its trials are made, and only its details name them.
        if row.skipped_for == "shard" or not (row == last or same_skip):
            self._guarded(lambda: self._contents.add(item_of(result)))

    def _complete(self) -> None:
        kept, results = self._before.values(), self._results.values()
        earlier = [line for row in kept for line in self._run.activation(row)]
        lines = [line for result in results for line in activation_lines(result)]
        has_summary = (self.path / "summary.json").exists()
        if lines or (earlier and not has_summary):
            name = f"summary-resume-{self._moment}.json" if has_summary else "summary.json"
            self._write_summary(self.path / name, [*earlier, *lines])
        self._write_meta(self._meta_file, [*kept, *(result.row for result in results)])
        refresh_latest(self.path)
