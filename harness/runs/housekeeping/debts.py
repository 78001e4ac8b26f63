"""The runs that SKIP rows owe, and the verdicts that have since paid them."""

import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from harness.runs.folder import Row, Run, join_key
from harness.runs.old_activation import rows_of
from harness.suite.settings import ALIASES

DATE = re.compile(r"\d{4}-\d\d-\d\d")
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


def history(runs: Iterable[Run]) -> list[Seen]:
    """Every row, oldest first."""
    moments = {run: _moment(run) for run in runs}
    ordered = sorted(moments, key=lambda run: (moments[run], run.name))
    return [Seen(moments[run], run.name, row) for run in ordered for row in rows_of(run)]


def _moment(run: Run) -> str:
    for text in (str(run.meta.get("timestamp")), run.name):
        if match := DATE.search(text):
            return text[match.start() :]
    return time.strftime("%Y-%m-%dT%H-%M-%SZ", time.gmtime(run.path.stat().st_mtime))


def payment(debt: Debt, seen: Iterable[Seen], types: Mapping[str, str]) -> str | None:
    """The first verdict that settles a debt, as the ledger words it. `types` has each adapter's type."""
    for moment, run, row in seen:
        name, adapter = join_key(row)
        if name != debt.id or row.get("status") not in ("PASS", "FAIL"):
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
