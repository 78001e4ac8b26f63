"""Why a definition came out as it did: its weakest task, each trial's scores and reasons, and likely causes.

It reads a run folder, by default the newest that has the definition, and pays nothing.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from harness.analysis.explanation import explain
from harness.api.request import open_run
from harness.cli import options
from harness.errors import UsageError, suggest
from harness.report.explanation import as_json, as_lines
from harness.report.text import warn
from harness.runs.folder import RunFolder, all_runs
from harness.scoring.row import Row
from harness.suite.loading import load_suite
from harness.suite.model import Definition, Entry
from harness.suite.selection import without_kind

EXAMPLE = "explain commit-format\nexplain commit-format 2026-03-01T09-30-00Z --task 2"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the definition's id or name")
    parser.add_argument("run", nargs="?", metavar="RUN", help="a run folder or its name")
    parser.add_argument("--task", type=options.whole_number(0), metavar="N", help="show this task, from 0")
    parser.add_argument("--adapter", dest="under", metavar="NAME", help="only a row of this adapter")
    options.add(parser, "--json")


def run(args: Namespace) -> int:
    name, settings = without_kind(args.id), options.settings_of(args)
    entries = load_suite(settings).entries
    named = [entry for entry in entries if entry.id == name] or [e for e in entries if e.name == name]
    first = open_run(settings, args.run, Path.cwd(), warn)
    runs = [first] if args.run else [first, *reversed(all_runs(settings.results))]
    runs = [folder.with_definitions(entries) for folder in runs]
    folder, row = _find(runs, name, named[0] if named else None, args.under)
    found = explain(settings, folder, row, args.task, warn)
    options.show(args, as_json(found, settings.shown), as_lines(found, settings.shown))
    return 0


def _find(
    runs: Sequence[RunFolder], name: str, entry: Entry | None, adapter: str | None
) -> tuple[RunFolder, Row]:
    """The first row that is not a SKIP, or else the first."""
    skill = entry.skill if isinstance(entry, Definition) and entry.kind == "activation" else None
    skipped, known, names = None, {entry.id for entry in runs[0].entries}, set()
    for folder in runs:
        for row in reversed(folder.rows):
            known.add(row.id)
            names.add(row.name)
            named = row.id == entry.id if entry else name in (row.id, row.name)
            same_skill = row.synthesised and row.skill == skill
            if (named or same_skill) and adapter in (None, row.adapter):
                if row.status != "SKIP":
                    return folder, row
                skipped = skipped or (folder, row)
    if skipped:
        return skipped
    if entry and name in names:  # a new definition's id may be what an earlier one is called
        return _find(runs, name, None, adapter)
    if entry or name in known:
        where = f"the run {runs[0].name} has no row" if len(runs) == 1 else "no run has a row"
        under = f" under {adapter}" if adapter else ""
        raise UsageError(f"{where} for {name}{under}. Make one with: eval-harness run --definition {name}")
    raise UsageError(f'"{name}" matches no definition.' + suggest(name, known))
