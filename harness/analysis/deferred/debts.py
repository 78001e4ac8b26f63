"""The runs that SKIP rows owe, and the verdicts that settle them."""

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
    """As much of a row and its run as debts rest on. A year's whole rows would fill the memory."""

    id: str
    adapter: str
    verdict: str | None  # PASS or FAIL
    debt: Debt | None  # of a SKIP row
    run: str
    moment: str


def history(runs: Iterable[RunFolder], entries: Sequence[Entry]) -> list[Seen]:
    """Every row, oldest first."""
    read = (run.with_definitions(entries) for run in by_age(runs))
    return [
        Seen(
            row.id, row.adapter, row.status if row.is_scored else None, _debt(run, row), run.name, run.moment
        )
        for run in read
        for row in run.rows
    ]


def _debt(run: RunFolder, row: Row) -> Debt | None:
    needed = run.needed_adapters(row)
    if not (needed or (row.status == "SKIP" and row.skipped_for in (None, "access"))):
        return None
    adapters = tuple(needed or [ALIASES.get(row.adapter, row.adapter)])
    return Debt(row.id, adapters, row.reason, since=run.moment[:10], scoped=bool(needed))


def payment(debt: Debt, seen: Iterable[Seen], types: Mapping[str, str]) -> str | None:
    """The first verdict that settles a debt, as the ledger words it. `types` has each adapter's type."""
    for row in seen:
        if row.id != debt.id or not row.verdict:
            continue
        able = {row.adapter, ALIASES.get(row.adapter), types.get(row.adapter)}.intersection(debt.adapters)
        if able and (debt.scoped or row.moment >= debt.since):
            return f"{row.moment[:10]}: {row.verdict} in {row.run}"
    return None


def unpaid(seen: Sequence[Seen], types: Mapping[str, str], wanted: Callable[[Debt, str], bool]) -> list[Debt]:
    """What SKIP rows still owe: each debt once, with the date that it arose. `wanted` is given its run too."""
    by_id: dict[str, list[Seen]] = {}
    for entry in seen:
        by_id.setdefault(entry.id, []).append(entry)
    debts: list[Debt] = []
    for entries in by_id.values():
        own: list[Debt] = []
        for position, row in enumerate(entries):
            if (debt := row.debt) and wanted(debt, row.run) and not any(map(debt.same_run, own)):
                paid = payment(debt, entries if debt.scoped else entries[position:], types)
                own += [] if paid else [debt]
        debts += own
    return debts
