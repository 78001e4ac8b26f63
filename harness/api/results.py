"""What a run comes to. That of a dry run is found without hashing, starting or writing anything."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from harness.errors import InputError
from harness.graph.planner import skip_reason, trials_for, warnings_of
from harness.graph.session import Calls
from harness.report.text import agent, count
from harness.scoring.graders.shares import LEAST_VOTES
from harness.scoring.row import Row, tally
from harness.suite.model import Broken, Entry
from harness.suite.settings import Settings

if TYPE_CHECKING:
    from harness.experiments.rejudging.subjects import RowToRejudge


class Preview(NamedTuple):
    """One definition in a dry run, with the calls that it would take if nothing were stored or shared."""

    id: str
    name: str
    kind: str
    status: str  # READY, SKIP or ERROR
    reason: str
    agent_calls: int = 0
    judge_calls: int = 0
    warnings: Sequence[str] = ()


class PaidTask(NamedTuple):
    """A trial or judgment that was asked for by name."""

    name: str
    state: str  # "made", "stored" or "no data"
    detail: str  # the record's path, or why there is none


class MatrixCell(NamedTuple):
    """One agent and model of a matrix, and its run."""

    adapter: str
    model: str | None
    run: Path | None
    rows: list[Row]
    result: "RunResult"


@dataclass(frozen=True)
class RunResult:
    """A run's verdicts, and what it took to reach them. `exit_code` is the command's."""

    exit_code: int
    rows: list[Row] = field(default_factory=list)
    folder: Path | None = None
    calls: Calls = field(default_factory=Calls)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # the store or the run folder could not be written
    notes: list[str] = field(default_factory=list)  # what the command says after its totals
    activation: dict[str, Any] | None = None  # the rates over all activation definitions
    scores: Path | None = None  # where `judge_only` wrote its rows
    definitions: list[Preview] = field(default_factory=list)  # of a dry run
    tasks: list[PaidTask] = field(default_factory=list)
    cells: list[MatrixCell] = field(default_factory=list)  # of a matrix, whose `rows` are those of all

    @property
    def summary(self) -> dict[str, Any]:
        """The counts of verdicts."""
        return tally(self.rows)

    @property
    def test_cases(self) -> list[Row]:
        """The rows for JUnit, where those of a matrix are told apart by their cells."""
        named = [row.updated(adapter=agent(*cell[:2])) for cell in self.cells for row in cell.rows]
        return named or self.rows


def preview_definition(settings: Settings, entry: Entry) -> Preview:
    preview = partial(Preview, entry.id, entry.name, entry.kind)
    if isinstance(entry, Broken):
        return preview("ERROR", entry.error)
    if reason := skip_reason(entry, settings):
        return preview("SKIP", reason)
    try:
        warnings = warnings_of(entry)
    except InputError as error:
        return preview("ERROR", str(error))
    trials, conditions = trials_for(entry, settings), len(entry.conditions)
    shape = f"{count(len(entry.tasks), 'task')} x {count(conditions, 'condition')} x {count(trials, 'trial')}"
    errors = [task.error for task in entry.tasks if task.error]
    sound = [task for task in entry.tasks if not task.error]
    agent_calls = trials * conditions * len(sound)
    judge_calls = trials * conditions * sum(task.judged for task in sound) * _panel_size(settings)
    for check in (check for task in sound for check in task.voted):
        judge_calls += (
            trials * (1 if check.is_indicator else conditions) * max(LEAST_VOTES, _panel_size(settings))
        )
    status, reason = ("ERROR", " ".join(errors)) if errors else ("READY", shape)
    return preview(status, reason, agent_calls, judge_calls, warnings)


def preview_subject(settings: Settings, subject: "RowToRejudge") -> Preview:
    """The preview of a recorded row that `--judge-only` would score again."""
    preview = partial(Preview, subject.row.id, subject.row.name, "eval")
    if isinstance(subject.entry, Broken):
        return preview("ERROR", f"{subject.entry.error} (a dry run does not ask git)")
    outputs, judges = subject.outputs_to_judge(), _panel_size(settings)
    shape = f"{count(outputs, 'output')} x {count(judges, 'judge')}"
    return preview("READY", shape, judge_calls=outputs * judges)


def _panel_size(settings: Settings) -> int:
    return len(settings.judges) or 1
