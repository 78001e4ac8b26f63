"""The runs that SKIP rows owe, and the verdicts that have since paid them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from harness.runs.folder import RunFolder, by_age
from harness.scoring.row import Row
from harness.suite.model import Entry
from harness.suite.settings import ALIASES


class Debt(NamedTuple):
    """A run that a definition is owed."""

    id: str
    adapters: tuple[str, ...]  # any one of them will do
    reason: str
    since: str  # a date
    scoped: bool  # skipped for its `adapters`, as in every run of another adapter, and not for want of access
    filled: str | None = None

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if name != "scoped"}

    def same_run(self, other: "Debt") -> bool:
        return self.id == other.id and not set(self.adapters).isdisjoint(other.adapters)


class Seen(NamedTuple):
    """A row, and the run that holds it."""

    run: RunFolder
    row: Row


def history(runs: Iterable[RunFolder], entries: Sequence[Entry]) -> list[Seen]:
    """Every row, oldest first."""
    read = (run.with_definitions(entries) for run in by_age(runs))
    return [Seen(run, row) for run in read for row in run.rows]


def payment(debt: Debt, seen: Iterable[Seen], types: Mapping[str, str]) -> str | None:
    """The first verdict that settles a debt, as the ledger words it. `types` has each adapter's type."""
    for run, row in seen:
        if row.id != debt.id or not row.is_scored:
            continue
        able = {row.adapter, ALIASES.get(row.adapter), types.get(row.adapter)}.intersection(debt.adapters)
        if able and (debt.scoped or run.moment >= debt.since):
            return f"{run.moment[:10]}: {row.status} in {run.name}"
    return None


def unpaid(seen: Sequence[Seen], types: Mapping[str, str], wanted: Callable[[Debt, str], bool]) -> list[Debt]:
    """What SKIP rows still owe: each debt once, with the date that it arose. `wanted` is given its run too."""
    by_id: dict[str, list[Seen]] = {}
    for entry in seen:
        by_id.setdefault(entry.row.id, []).append(entry)
    debts: list[Debt] = []
    for entries in by_id.values():
        for position, (run, row) in enumerate(entries):
            if row.status != "SKIP" or row.skipped_for == "shard":
                continue
            needed = run.needed_adapters(row)
            adapters = tuple(needed or [ALIASES.get(row.adapter, row.adapter)])
            debt = Debt(row.id, adapters, row.reason, since=run.moment[:10], scoped=bool(needed))
            new = wanted(debt, run.name) and not any(map(debt.same_run, debts))
            if new and not payment(debt, entries if debt.scoped else entries[position:], types):
                debts.append(debt)
    return debts
