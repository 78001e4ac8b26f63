"""Why a definition came out as it did: its weakest task, each trial's scores and reasons, and likely causes.

It reads a run folder, by default the newest that has the definition, and pays nothing.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from harness.analysis.explanation import explain, staleness_of
from harness.analysis.outcomes import Outcome, outcomes_of
from harness.cli import options
from harness.cli.earlier import open_run
from harness.errors import UsageError, suggest
from harness.graph.project import Project
from harness.report.explanation import explanation_lines
from harness.report.text import say, say_json, warn
from harness.runs.folder import RunFolder, all_runs
from harness.suite.model import Definition, Entry
from harness.suite.selection import KINDS

EXAMPLE = "explain commit-format\nexplain commit-format 2026-03-01T09-30-00Z --task 2"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the definition's id or name")
    parser.add_argument("run", nargs="?", metavar="RUN", help="a run folder or its name")
    parser.add_argument("--task", type=options.whole_number(0), metavar="N", help="show this task, from 0")
    parser.add_argument("--adapter", dest="under", metavar="NAME", help="only a row of this adapter")
    options.add_json(parser)


def run(args: Namespace) -> int:
    kind, _, rest = args.id.partition(":")
    name = rest if kind in KINDS and rest else args.id
    with Project(options.settings_of(args)) as project:
        settings, entries = project.settings, project.suite.entries
        entry = next((e for e in entries if e.id == name), None) or next(
            (e for e in entries if e.name == name), None
        )
        first = open_run(settings, args.run)
        runs = [first] if args.run else [first, *reversed(all_runs(settings.results))]
        folder, outcome = _find(runs, name, entry, entries, args.under)
        own = entry and (outcome.id == entry.id or outcome.row.get("synthesised"))
        definition = entry if own and isinstance(entry, Definition) else None
        found = explain(folder, outcome, definition, args.task, settings.shown)
        found["findings"][:0] = staleness_of(settings, folder, outcome, warn)
    if args.json:
        say_json(found)
    else:
        say("\n".join(explanation_lines(found)))
    return 0


def _find(
    runs: Sequence[RunFolder], name: str, entry: Entry | None, entries: Sequence[Entry], adapter: str | None
) -> tuple[RunFolder, Outcome]:
    """The first row that is not a SKIP, or else the first."""
    skill = entry.skill if isinstance(entry, Definition) and entry.kind == "activation" else None
    skipped, known, names = None, {entry.id for entry in entries}, set()
    for folder in runs:
        for outcome in reversed(outcomes_of(folder, entries)):
            known.add(outcome.id)
            names.add((row := outcome.row)["name"])
            named = outcome.id == entry.id if entry else name in (outcome.id, row["name"])
            same_skill = row.get("synthesised") and row["skill"] == skill
            if (named or same_skill) and adapter in (None, outcome.adapter):
                if outcome.status != "SKIP":
                    return folder, outcome
                skipped = skipped or (folder, outcome)
    if skipped:
        return skipped
    if entry and name in names:  # a new definition's id may be what an earlier one is called
        return _find(runs, name, None, entries, adapter)
    if entry or name in known:
        where = f"the run {runs[0].name} has no row" if len(runs) == 1 else "no run has a row"
        under = f" under {adapter}" if adapter else ""
        raise UsageError(f"{where} for {name}{under}. Make one with: eval-harness run --definition {name}")
    raise UsageError(f'"{name}" matches no definition.' + suggest(name, known))
