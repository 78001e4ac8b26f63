"""TRANSITIONAL: each of these is now a method of RunFolder or a property of Row."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from harness.runs.details import TrialPlace
from harness.runs.drift.carry import as_today as _as_today
from harness.runs.folder import RunFolder, no_rows
from harness.runs.legacy.rows import OLD_ALGORITHM as OLD_ALGORITHM
from harness.scoring.values import Value
from harness.suite.model import Entry


class RecordedTrial(NamedTuple):
    place: TrialPlace
    output: str | None
    facts: dict[str, Any]


def is_scored(row: Any) -> bool:
    return row["status"] in ("PASS", "FAIL")


def field(owner: Any, name: str) -> dict[str, Any]:
    value = owner.get(name) if isinstance(owner, dict | Value) else None
    return value if isinstance(value, dict) else {}


def recorded_rows(run: RunFolder, entries: Sequence[Entry], *, may_be_none: bool = False) -> list[Any]:
    if not (rows := run.with_definitions(entries).rows) and not may_be_none:
        raise no_rows(run)
    return rows


def as_today(row: Any, entry: Entry | None) -> Any:
    return _as_today(row, entry)


def fixture_commits(run: RunFolder) -> dict[str, str]:
    return run.fixture_commits


def details_for(run: RunFolder, row: Any) -> dict[str, Any] | None:
    return details.to_json() if (details := run.details(row)) else None


def recorded_trials(run: RunFolder, row: Any) -> list[RecordedTrial]:
    return [RecordedTrial(trial.place, trial.output, trial.to_json()) for trial in run.trials(row)]


def read_output(run: RunFolder, output: str | None) -> bytes | None:
    return run.output_or_none(output)


def recorded_activation(run: RunFolder, row: Any) -> list[Any]:
    return run.activation(row)
