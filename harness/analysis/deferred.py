"""The runs that SKIP rows owe, and the verdicts that have since paid them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from harness.runs.folder import Row, RunFolder, by_age, join_key
from harness.runs.recorded import is_scored, recorded_rows
from harness.suite.model import Entry
from harness.suite.settings import ALIASES

_NEEDS = "needs adapter:"


class Debt(NamedTuple):
    id: str
    adapters: tuple[str, ...]  # any one of them will do
    reason: str
    since: str  # a date
    filled: str | None = None

    @property
    def scoped(self) -> bool:
        """Skipped for its `adapters`, as it is in every run of another adapter, and not for want of access."""
        return self.reason.startswith(_NEEDS)

    def same_run(self, other: "Debt") -> bool:
        return self.id == other.id and not set(self.adapters).isdisjoint(other.adapters)


class Seen(NamedTuple):
    moment: str  # begins with a date
    run: str
    row: Row


def adapter_names(text: str) -> tuple[str, ...]:
    words = (word.strip("`*[]\"'") for word in re.split(r"[\s,/]+", text))
    return tuple(ALIASES.get(word, word) for word in words if word and word != "or")


def history(runs: Iterable[RunFolder], entries: Sequence[Entry]) -> list[Seen]:
    """Every row, oldest first."""
    return [
        Seen(run.moment, run.name, row)
        for run in by_age(runs)
        for row in recorded_rows(run, entries, may_be_none=True)
    ]


def payment(debt: Debt, seen: Iterable[Seen], types: Mapping[str, str]) -> str | None:
    """The first verdict that settles a debt, as the ledger words it. `types` has each adapter's type."""
    for moment, run, row in seen:
        name, adapter = join_key(row)
        if name != debt.id or not is_scored(row):
            continue
        able = {adapter, ALIASES.get(adapter), types.get(adapter)}.intersection(debt.adapters)
        if able and (debt.scoped or moment >= debt.since):
            return f"{moment[:10]}: {row['status']} in {run}"
    return None


def unpaid(seen: Sequence[Seen], types: Mapping[str, str], wanted: Callable[[Debt, str], bool]) -> list[Debt]:
    """What SKIP rows still owe: each debt once, with the date that it arose. `wanted` is given its run too."""
    by_id: dict[str, list[Seen]] = {}
    for entry in seen:
        by_id.setdefault(join_key(entry.row)[0], []).append(entry)
    debts: list[Debt] = []
    for name, entries in by_id.items():
        for position, (moment, run, row) in enumerate(entries):
            if row.get("status") != "SKIP" or row.get("skipped_for") == "shard":
                continue
            reason = str(row.get("reason") or "")
            needed = reason.removeprefix(_NEEDS) if reason.startswith(_NEEDS) else join_key(row)[1]
            debt = Debt(name, adapter_names(needed), reason, moment[:10])
            new = wanted(debt, run) and not any(map(debt.same_run, debts))
            if new and not payment(debt, entries if debt.scoped else entries[position:], types):
                debts.append(debt)
    return debts
