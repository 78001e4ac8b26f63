"""List the runs that SKIP rows still owe: definitions that need another adapter, or one that had no access.

A PASS or FAIL under that adapter settles one, in any run folder here, imported ones included.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.analysis.deferred.debts import Debt
from harness.analysis.deferred.reckoning import reckon
from harness.authoring.editing import Lines
from harness.cli import options
from harness.files import read_bytes, rewrite
from harness.report.text import columns, count
from harness.runs.folder import find_run
from harness.suite.loading import load_suite
from harness.wording import one_line

EXAMPLE = "deferred\ndeferred --update"


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("run", nargs="?", metavar="RUN", help="only this run's SKIP rows (default: every run's)")
    add("--update", action="store_true", help="add to the ledger, and fill in what has run")
    add("--ledger", type=Path, metavar="FILE", help="the ledger (default: the ledger setting)")
    options.add(parser, "--json")


def run(args: Namespace) -> int:
    settings = options.settings_of(args)
    chosen = find_run(settings.results, args.run) if args.run else None
    path = (args.ledger or settings.ledger).absolute()
    shown = settings.shown(path)
    text = Lines.of(read_bytes(path, shown) if path.exists() else b"", shown)
    owed, added, filled, updated = reckon(settings, load_suite(settings).entries, text, chosen)
    if args.update and (added or filled):
        rewrite(path, updated.encoded())

    lines = _lines(owed)
    if args.update:
        lines.append(f"{shown}: {count(len(added), 'row')} added, {len(filled)} filled in.")
    elif added or filled:
        lines.append(f"--update would add {count(len(added), 'row')} to {shown}, and fill in {len(filled)}.")
    changes = {"added": _as_json(added), "filled": _as_json(filled)}
    options.show(args, {"owed": _as_json(owed), "ledger": shown, "updated": args.update, **changes}, lines)
    return 0


def _as_json(debts: list[Debt]) -> list[object]:
    return [debt.to_json() for debt in debts]


def _lines(owed: list[Debt]) -> list[str]:
    if not owed:
        return ["No run is owed."]
    head = "definition", "adapter", "owed since", "reason"
    table = [(one.id, " or ".join(one.adapters), one.since, one_line(one.reason)) for one in owed]
    return [*columns([head, *table]), f"\n{count(len(owed), 'run')} owed."]
