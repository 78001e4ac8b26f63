"""What a run comes to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from harness.graph.session import Calls
from harness.scoring.row import Row, tally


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

    @property
    def summary(self) -> dict[str, Any]:
        """The counts of verdicts."""
        return tally(self.rows)
