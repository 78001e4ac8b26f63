"""Each definition's verdicts across the runs of a results folder."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.errors import UsageError
from harness.report.reading import readable
from harness.runs.folder import Row, RunFolder, all_runs, join_key
from harness.runs.old_activation import rows_of

MOST_RUNS, MOST_STEPS = 100, 12
_INPUTS = {
    "skill_hash": "skill",
    "def_hash": "definition",
    "judge_hash": "judge template",
    "env_id": "environment",
}

Sighting = tuple[str, Row]  # a run's name, and a row as it was written there


class Step(NamedTuple):
    """One result. Runs that only reused it are no further evidence, so they share its step."""

    runs: list[str]
    row: Row
    changed: list[str]  # since the step before


class History:
    def __init__(self, run: RunFolder) -> None:
        self._own = run.name
        self.unreadable: list[str] = []
        self._rows: list[tuple[str, dict[tuple[str, str], Row], list[Row]]] = []
        runs = all_runs(run.path.parent)
        runs = [other for other in runs[:-MOST_RUNS] if other.name == run.name] + runs[-MOST_RUNS:]
        for other in runs if any(other.name == run.name for other in runs) else [*runs, run]:
            try:
                rows = rows_of(other)
            except UsageError:
                self.unreadable.append(other.name)
                continue
            activation = [row for row in rows if row.get("kind") == "activation"]
            self._rows.append((other.name, {join_key(row): row for row in rows}, activation))

    def of(self, row: Row) -> list[Step]:
        """Oldest first: the newest steps, and always the one of the run that is reported."""
        sightings = []
        for name, by_key, activation in self._rows:
            found = by_key.get(join_key(row)) or next((o for o in activation if _same_skill(row, o)), None)
            if found and found.get("status") != "SKIP":
                sightings.append((name, found))
        found_steps = steps(sightings)
        return [step for step in found_steps[:-MOST_STEPS] if self._own in step.runs] + found_steps[
            -MOST_STEPS:
        ]


def _same_skill(row: Row, other: Row) -> bool:
    """The bash harness's activation runs have no ids."""
    without_id = row["synthesised"] or other.get("synthesised")
    same = all(row[name] == other.get(name) for name in ("kind", "skill", "adapter"))
    return bool(without_id and same)


def steps(sightings: Sequence[Sighting]) -> list[Step]:
    found: list[Step] = []
    last = None
    for name, given in sightings:
        if given == last and given.get("hash_algorithm"):  # the bash harness reuses nothing
            found[-1].runs.append(name)
        else:
            row = readable(given)
            found.append(Step([name], row, _changed(found[-1].row, row) if found else []))
        last = given
    return found


def _changed(before: Row, after: Row) -> list[str]:
    if before["hash_algorithm"] != after["hash_algorithm"]:
        return ["harness"]
    if before["inputs"] and after["inputs"]:
        was, now = (
            {(group, *part) for group, parts in row["inputs"].items() for part in parts.items()}
            for row in (before, after)
        )
        return sorted({name for _, name, _ in was ^ now})
    return [
        word for name, word in _INPUTS.items() if before[name] and after[name] and before[name] != after[name]
    ]
