"""Each definition's verdicts across the runs of a results folder."""

from typing import NamedTuple

from harness.errors import UsageError
from harness.runs.folder import RunFolder, all_runs
from harness.scoring.row import Row

MOST_RUNS, MOST_STEPS = 100, 12
_INPUTS = {
    "skill_hash": "skill",
    "def_hash": "definition",
    "judge_hash": "judge template",
    "env_id": "environment",
}


class HistoryStep(NamedTuple):
    """One result. Runs that only reused it are no further evidence, so they share its step."""

    runs: list[str]
    row: Row
    changed: list[str]  # since the step before


class History:
    """The steps of each row of a run, through the newest runs beside it."""

    def __init__(self, run: RunFolder) -> None:
        self._own = run.name
        self._steps: dict[tuple[str, str], list[HistoryStep]] = {row.key: [] for row in run.rows}
        self.unreadable: list[str] = []
        runs = all_runs(run.path.parent)
        runs = [other for other in runs[:-MOST_RUNS] if other.name == run.name] + runs[-MOST_RUNS:]
        for other in runs if any(other.name == run.name for other in runs) else [*runs, run]:
            try:
                theirs = {row.key: row for row in other.with_definitions(run.entries, lenient=True).rows}
            except UsageError:
                self.unreadable.append(other.name)
                continue
            for row in run.rows:
                found = theirs.get(row.key) or next((x for x in theirs.values() if _same_skill(row, x)), None)
                if found and found.status != "SKIP":
                    _add(self._steps[row.key], other.name, found)

    def of(self, row: Row) -> list[HistoryStep]:
        """A row's newest steps, oldest first, and always the one of the run that is reported."""
        steps = self._steps[row.key]
        return [step for step in steps[:-MOST_STEPS] if self._own in step.runs] + steps[-MOST_STEPS:]


def _add(steps: list[HistoryStep], run: str, row: Row) -> None:
    may_be_reused = row.carried_from or not row.is_legacy
    if steps and may_be_reused and row.to_json() == steps[-1].row.to_json():
        steps[-1].runs.append(run)
    else:
        steps.append(HistoryStep([run], row, _changed(steps[-1].row, row) if steps else []))


def _same_skill(row: Row, other: Row) -> bool:
    """Whether two activation rows are of one skill, where one of them has no id of its own."""
    if not (row.synthesised or other.synthesised):
        return False
    return (row.kind, row.skill, row.adapter) == (other.kind, other.skill, other.adapter)


def _changed(before: Row, after: Row) -> list[str]:
    if before.hash_algorithm != after.hash_algorithm:
        return ["harness"]
    if before.inputs and after.inputs:
        was, now = (
            {(group, *part) for group, parts in row.inputs.items() for part in parts.items()}
            for row in (before, after)
        )
        return sorted({name for _, name, _ in was ^ now})
    hashes = ((word, getattr(before, name), getattr(after, name)) for name, word in _INPUTS.items())
    return [word for word, old, new in hashes if old and new and old != new]
