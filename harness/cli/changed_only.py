"""`run --changed-only`: run what drifted from a baseline, and carry its other rows."""

import contextlib
from collections.abc import Iterator, Sequence

from harness.cli.earlier import Fresh
from harness.graph.project import Project
from harness.report import text
from harness.report.text import count
from harness.runs.drift.carry import Carried, carry, sure_to_run
from harness.runs.folder import Row, RunFolder
from harness.runs.recorded import fixture_commits, recorded_rows
from harness.runs.writing.writer import Describe, RunWriter, Writer
from harness.suite.model import Entry


class ChangedOnly(Fresh):
    def __init__(self, project: Project, entries: Sequence[Entry], run: RunFolder) -> None:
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
                f"Not counted below, since they run only if they drifted from {self._run.name}, "
                f"which `staleness` tells: {', '.join(unsure)}."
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
