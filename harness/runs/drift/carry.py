"""`--changed-only`: which rows of a baseline still stand, and taking them into a new run folder."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.graph.identity import DEFAULT_MODEL
from harness.graph.plan import skip_reason
from harness.graph.project import Project
from harness.runs.drift.staleness import changes, is_hashed, kinds_of, lacks_trials
from harness.runs.folder import Row, RunFolder
from harness.runs.recorded import (
    OLD_ALGORITHM,
    agent_of,
    as_today,
    details_for,
    is_scored,
    read_output,
    recorded_activation,
    recorded_trials,
)
from harness.runs.writing.contents import Item
from harness.suite.model import Definition, Entry
from harness.suite.settings import Settings


class Carried(NamedTuple):
    entry: Definition
    row: Row  # as the new folder has it
    activation: Sequence[Row]
    source: RunFolder
    recorded: Row

    def item(self) -> Item:
        """Outputs are read only if a folder is written."""
        details = details_for(self.source, self.recorded)
        if details:
            today = {name: getattr(self.entry, name) for name in ("name", "file", "tags", "known_gap")}
            details = details | {"definition": details["definition"] | today}
        outputs = {
            trial.place: data
            for trial in recorded_trials(self.source, self.recorded)
            if (data := read_output(self.source, trial.output)) is not None
        }
        return Item(self.entry, self.row, details, outputs, self.activation)


def sure_to_run(settings: Settings, entry: Entry, row: Row | None) -> str | None:
    """Why a row cannot be carried, as far as that is known without hashing."""
    if not isinstance(entry, Definition):
        return "it is broken"
    if reason := skip_reason(entry, settings):
        return reason
    if row is None:
        return "it is new"
    if not is_scored(row):
        return f"its row is {row['status']}"
    if not is_hashed(row):
        return "its row is UNHASHED"
    if row["hash_algorithm"] == OLD_ALGORITHM:
        # These are no drift in an old row, but it cannot stand for trials that are asked to be different.
        if settings.epoch:
            return "its row is from before this epoch"
        model = settings.model or settings.adapters[settings.adapter].model
        if model and model != (was := agent_of(row)[1] or DEFAULT_MODEL):
            return f"its row is of the model {was}"
    return lacks_trials(settings, row, entry)


def carry(project: Project, run: RunFolder, entry: Entry, row: Row | None) -> Carried | str:
    """The row to carry, or why the definition must run."""
    if reason := sure_to_run(project.settings, entry, row):
        return reason
    assert row and isinstance(entry, Definition)
    if found := changes(project, run, row, entry):
        return ", ".join(kinds_of(found))
    details_for(run, row)  # a damaged line is refused before anything is paid for
    marked = as_today(row, entry) | {"carried_from": row.get("carried_from") or run.name}
    return Carried(entry, marked, recorded_activation(run, row), run, row)
