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


class Step(NamedTuple):
    """One result. Runs that only reused it are no further evidence, so they share its step."""

    runs: list[str]
    row: Row
    changed: list[str]  # since the step before


class History:
    """The rows of the newest runs beside one, and of that one."""

    def __init__(self, run: RunFolder) -> None:
        self._own = run.name
        self.unreadable: list[str] = []
        self._rows: dict[str, dict[tuple[str, str], Row]] = {}
        runs = all_runs(run.path.parent)
        runs = [other for other in runs[:-MOST_RUNS] if other.name == run.name] + runs[-MOST_RUNS:]
        for other in runs if any(other.name == run.name for other in runs) else [*runs, run]:
            try:
                rows = other.with_definitions(run.entries, lenient=True).rows
                self._rows[other.name] = {row.key: row for row in rows}
            except UsageError:
                self.unreadable.append(other.name)

    def of(self, row: Row) -> list[Step]:
        """A row's newest steps, oldest first, and always the one of the run that is reported."""
        steps: list[Step] = []
        for name, rows in self._rows.items():
            found = rows.get(row.key) or next(
                (other for other in rows.values() if _same_skill(row, other)), None
            )
            if found is None or found.status == "SKIP":
                continue
            may_be_reused = found.carried_from or not found.is_legacy
            if steps and may_be_reused and found == steps[-1].row:
                steps[-1].runs.append(name)
            else:
                steps.append(Step([name], found, _changed(steps[-1].row, found) if steps else []))
        return [step for step in steps[:-MOST_STEPS] if self._own in step.runs] + steps[-MOST_STEPS:]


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
