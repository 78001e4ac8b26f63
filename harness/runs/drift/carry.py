"""`--changed-only`: which rows of a baseline still stand, and taking them into a new run folder."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.graph.identity import DEFAULT_MODEL
from harness.graph.planner import skip_reason
from harness.graph.project import Project
from harness.runs.details import ActivationLine
from harness.runs.drift.staleness import changes, is_hashed, kinds_of, lacks_trials
from harness.runs.folder import RunFolder
from harness.runs.legacy import rows
from harness.runs.writing.contents import FolderItem
from harness.scoring.row import Row
from harness.suite.model import Definition, Entry
from harness.suite.settings import Settings


class Carried(NamedTuple):
    entry: Definition
    row: Row  # as the new folder has it
    activation: Sequence[ActivationLine]
    source: RunFolder
    recorded: Row

    def item(self) -> FolderItem:
        """What the new folder keeps of it. Outputs are read only now, so only if a folder is written."""
        run = self.source
        if details := run.details(self.recorded):
            today = {name: getattr(self.entry, name) for name in ("name", "file", "known_gap")}
            definition = details.definition.updated(**today, tags=list(self.entry.tags))
            details = details.model_copy(update={"definition": definition})
        read = {trial.place: run.output_or_none(trial.output) for trial in run.trials(self.recorded)}
        outputs = {place: data for place, data in read.items() if data is not None}
        return FolderItem(self.entry, self.row, details, outputs, self.activation)


def as_today(row: Row, entry: Entry | None) -> Row:
    """The row with today's name and known gap, which are no part of a measurement."""
    return row.updated(name=entry.name, known_gap=entry.known_gap) if isinstance(entry, Definition) else row


def sure_to_run(settings: Settings, entry: Entry, row: Row | None, run: RunFolder) -> str | None:
    """Why a row cannot be carried, as far as that is known without hashing."""
    if not isinstance(entry, Definition):
        return "it is broken"
    if reason := skip_reason(entry, settings):
        return reason
    if row is None:
        return "it is new"
    if not row.is_scored:
        return f"its row is {row.status}"
    if not is_hashed(row):
        return "its row is UNHASHED"
    if row.is_legacy:
        # These are no drift in an old row, but it cannot stand for trials that are asked to be different.
        if settings.epoch:
            return "its row is from before this epoch"
        model = settings.model or settings.adapters[settings.adapter].model
        if model and model != (was := rows.agent(row)[1] or DEFAULT_MODEL):
            return f"its row is of the model {was}"
    return lacks_trials(settings, run, row, entry)


def carry(project: Project, run: RunFolder, entry: Entry, row: Row | None) -> Carried | str:
    """The row to carry, or why the definition must run."""
    if reason := sure_to_run(project.settings, entry, row, run):
        return reason
    assert row and isinstance(entry, Definition)
    if found := changes(project, run, row, entry):
        return ", ".join(kinds_of(found))
    run.details(row)  # a damaged line is refused before anything is paid for
    marked = as_today(row, entry).updated(carried_from=row.carried_from or run.name)
    return Carried(entry, marked, run.activation(row), run, row)
