"""List the runs that SKIP rows still owe: definitions that need another adapter, or one that had no access.

A PASS or FAIL under that adapter settles one, in any run folder here, imported ones included.
"""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.analysis.deferred import Debt, Ledger, history, payment, unpaid
from harness.authoring.editing import Lines
from harness.cli import options
from harness.files import read_bytes, write_atomic
from harness.graph.project import Project
from harness.report.text import columns, count, say, say_json
from harness.runs.folder import all_runs, find_run

EXAMPLE = "deferred\ndeferred --update"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "run", nargs="?", metavar="RUN", help="only this run's SKIP rows (default: every run's)"
    )
    parser.add_argument("--update", action="store_true", help="add to the ledger, and fill in what has run")
    parser.add_argument(
        "--ledger", type=Path, metavar="FILE", help="the ledger (default: the ledger setting)"
    )
    options.add_json(parser)


def run(args: Namespace) -> int:
    with Project(options.settings_of(args)) as project:
        settings, entries = project.settings, project.suite.entries
    chosen = [find_run(settings.results, args.run)] if args.run else []
    runs = {found.path.resolve(): found for found in (*all_runs(settings.results), *chosen)}
    seen = history(runs.values(), entries)
    types = {name: config.type for name, config in settings.adapters.items()}
    retired = {entry.id for entry in entries if entry.retired}

    path = (args.ledger or settings.ledger).absolute()
    shown = settings.shown(path)
    text = Lines.of(read_bytes(path, shown) if path.exists() else b"", shown)
    ledger = Ledger(text, {*(entry.id for entry in entries), *(entry.row.id for entry in seen)})
    names = {found.name for found in chosen}
    debts = unpaid(seen, types, lambda debt, name: (not names or name in names) and not ledger.settles(debt))
    waiting = {line: debt for line, debt in ledger.rows.items() if debt.filled is None}
    filled = {
        line: paid
        for line, debt in waiting.items()
        if not any(map(debt.same_run, debts)) and (paid := payment(debt, seen, types))
    }
    added = [
        debt for debt in debts if debt.id not in retired and not any(map(debt.same_run, waiting.values()))
    ]
    owed = [debt for line, debt in waiting.items() if line not in filled and debt.id not in retired] + added
    if chosen:
        owed = [debt for debt in owed if any(map(debt.same_run, debts))]
    if args.update and (added or filled):
        _save(path, ledger.updated(filled, added))
    if args.json:
        settled = [waiting[line]._replace(filled=paid).to_json() for line, paid in filled.items()]
        changes = {"added": [debt.to_json() for debt in added], "filled": settled}
        say_json(
            {"owed": [debt.to_json() for debt in owed], "ledger": shown, "updated": args.update, **changes}
        )
        return 0
    _show(owed)
    if args.update:
        say(f"{shown}: {count(len(added), 'row')} added, {len(filled)} filled in.")
    elif added or filled:
        say(f"--update would add {count(len(added), 'row')} to {shown}, and fill in {len(filled)}.")
    return 0


def _save(path: Path, text: Lines) -> None:
    real = os.path.realpath(path)
    mode = os.stat(real).st_mode if os.path.exists(real) else None
    write_atomic(real, text.encoded())
    if mode is not None:
        os.chmod(real, mode)


def _show(owed: list[Debt]) -> None:
    if not owed:
        say("No run is owed.")
        return
    table = [
        (debt.id, " or ".join(debt.adapters), debt.since, " ".join(debt.reason.split())) for debt in owed
    ]
    say("\n".join(columns([("definition", "adapter", "owed since", "reason"), *table])))
    say(f"\n{count(len(owed), 'run')} owed.")
