"""Why a definition came out as it did: its weakest task, each trial's scores and reasons, and likely causes.

It reads a run folder, by default the newest that has the definition, and pays nothing.
With --trial it prints one trial whole: its steps, files and judges' replies.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.analysis.explanation import explain, find_row, find_trial
from harness.analysis.work.evidence import Sources
from harness.analysis.work.trial import save_files
from harness.analysis.work.versions import edits, installed, old_version, treatment_trials
from harness.api.request import open_run
from harness.cli import options
from harness.errors import HarnessError, UsageError
from harness.graph.project import Project
from harness.report import whole_trial
from harness.report.explanation import as_json, as_lines
from harness.report.text import warn
from harness.runs.folder import RunFolder, all_runs
from harness.runs.history import History
from harness.scoring.row import Row
from harness.suite.loading import load_suite
from harness.suite.selection import without_kind

EXAMPLE = """
explain commit-format
explain commit-format 2026-03-01T09-30-00Z --task 2
explain commit-format --task 2 --trial 1 --condition baseline --evidence --save work
explain commit-format --diff
"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the definition's id or name")
    parser.add_argument("run", nargs="?", metavar="RUN", help="a run folder or its name")
    parser.add_argument("--task", type=options.whole_number(0), metavar="N", help="show this task, from 0")
    parser.add_argument("--adapter", dest="under", metavar="NAME", help="only a row of this adapter")
    add = parser.add_argument
    add(
        "--trial",
        type=options.whole_number(1),
        metavar="N",
        help="print this trial of the task whole, from 1",
    )
    add("--condition", metavar="NAME", help="the trial's condition; the treatment by default")
    add(
        "--evidence", action="store_true", help="also print what each of the trial's judges was given to read"
    )
    add("--save", type=Path, metavar="DIR", help="also write the trial's changed files into this new folder")
    add(
        "--diff",
        action="store_true",
        help="print how the skill differs from the version it was compared with",
    )
    options.add(parser, "--json")


def run(args: Namespace) -> int:
    if args.trial is None and (args.condition or args.evidence or args.save):
        raise UsageError("--condition, --evidence and --save are about one trial. Name it with --trial N.")
    if args.diff and (args.trial or args.task is not None):
        raise UsageError("--diff is about the skill, and goes with neither --task nor --trial.")
    name, settings = without_kind(args.id), options.settings_of(args)
    entries = load_suite(settings).entries
    named = [entry for entry in entries if entry.id == name] or [e for e in entries if e.name == name]
    first = open_run(settings, args.run, Path.cwd(), warn)
    runs = [first] if args.run else [first, *reversed(all_runs(settings.results))]
    runs = [folder.with_definitions(entries) for folder in runs]
    folder, row = find_row(runs, name, named[0] if named else None, args.under)
    if args.trial or args.diff:
        sources = Sources.of(Project(settings), folder.path)
        return (
            _show_diff(args, folder, row, sources) if args.diff else _show_trial(args, folder, row, sources)
        )
    found = explain(settings, folder, row, args.task, warn)
    options.show(args, as_json(found, settings.shown), as_lines(found, settings.shown))
    return 0


def _show_trial(args: Namespace, folder: RunFolder, row: Row, sources: Sources) -> int:
    entry = find_trial(folder, row, args.task, args.condition, args.trial)
    whole = whole_trial.as_json(folder, row, entry, sources, with_evidence=args.evidence)
    if args.save:
        whole["saved"] = save_files(entry, sources.store, args.save)
    options.show(args, whole, whole_trial.as_lines(whole))
    return 0


def _show_diff(args: Namespace, folder: RunFolder, row: Row, sources: Sources) -> int:
    old = old_version(folder, row, History(folder))
    if old is None:
        raise UsageError(
            f"{row.id} has no earlier result. Compare it with a commit: eval-harness run --against REF"
        )
    before, after = (installed(trials, sources) for trials in (old.trials, treatment_trials(folder, row)))
    if before is None or after is None:
        raise HarnessError(f"the store does not have both versions of what {row.id} installs.")
    found = edits(before, after, sources)
    document = {"id": row.id, "since": old.since, "files": [edit._asdict() for edit in found]}
    options.show(args, document, whole_trial.edit_lines(old.since, found))
    return 0
