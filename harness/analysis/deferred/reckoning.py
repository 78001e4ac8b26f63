"""What is still owed, going by the run folders and the ledger together."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.analysis.deferred.debts import Debt, history, payment, unpaid
from harness.analysis.deferred.ledger import DebtLedger
from harness.authoring.editing import Lines
from harness.runs.folder import RunFolder, all_runs
from harness.suite.model import Entry
from harness.suite.settings import Settings


class Reckoning(NamedTuple):
    owed: list[Debt]
    added: list[Debt]  # those of them that the ledger lacks
    filled: list[Debt]  # the ledger's open rows that a verdict has settled
    updated: Lines  # the ledger with both changes


def reckon(settings: Settings, entries: Sequence[Entry], text: Lines, only: RunFolder | None) -> Reckoning:
    """The debts of `only` one run, or else of every run and of the ledger, whose lines are `text`."""
    runs = {run.path.resolve(): run for run in (*all_runs(settings.results), only) if run}
    seen = history(runs.values(), entries)
    types = {name: config.type for name, config in settings.adapters.items()}
    retired = {entry.id for entry in entries if entry.retired}
    ledger = DebtLedger(text, {*(entry.id for entry in entries), *(row.id for row in seen)})

    debts = unpaid(seen, types, lambda debt, run: (not only or run == only.name) and not ledger.settles(debt))
    waiting = {line: debt for line, debt in ledger.rows.items() if debt.filled is None}
    filled = {
        line: paid
        for line, debt in waiting.items()
        if not any(map(debt.same_run, debts)) and (paid := payment(debt, seen, types))
    }
    unlisted = [debt for debt in debts if not any(map(debt.same_run, waiting.values()))]
    added = [debt for debt in unlisted if debt.id not in retired]
    owed = [debt for line, debt in waiting.items() if line not in filled and debt.id not in retired] + added
    if only:
        owed = [debt for debt in owed if any(map(debt.same_run, debts))]
    settled = [waiting[line]._replace(filled=paid) for line, paid in filled.items()]
    return Reckoning(owed, added, settled, ledger.updated(filled, added) if filled or added else text)
