"""`--changed-only`: which rows of a baseline still stand, and taking them into a new run folder."""

from harness.graph.check_inputs import check_inputs, reason_to_check_again
from harness.graph.identity import DEFAULT_MODEL
from harness.graph.planner import make_plans, skip_reason
from harness.graph.project import Project
from harness.runs.drift.staleness import changes, is_hashed, kinds_of, lacks_trials
from harness.runs.folder import RunFolder, as_today
from harness.runs.legacy import rows
from harness.runs.writing.contents import Carried
from harness.scoring.row import Row
from harness.suite.model import Definition, Entry
from harness.suite.settings import Settings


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
    if not row.is_legacy and row.inputs.get("checks") != check_inputs(entry).get("checks"):
        [plan] = make_plans(project, [entry])
        if reason := reason_to_check_again(plan, row.inputs):
            return reason
    run.details(row)  # a damaged line is refused before anything is paid for
    marked = as_today(row, entry).without_change().updated(carried_from=row.carried_from or run.name)
    return Carried(entry, marked, run.activation(row), run, row)
