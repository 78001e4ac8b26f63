"""Compare a run with a baseline run: new failures, known gaps, fixes, and changes of score with their noise.

Rows are joined on id and adapter. Runs of two different adapters are set side by side, joined on id.
Exit 1: a new failure, or with --fail-on-drop a drop. 2: none, but something in RUN could not be measured.
It pays nothing.
"""

from argparse import ArgumentParser, Namespace

from harness.analysis.comparison import compare
from harness.cli import options
from harness.errors import UsageError
from harness.report.comparison import as_json, as_lines, as_markdown
from harness.runs.folder import find_run, run_before
from harness.suite.loading import load_suite

EXAMPLE = "compare\ncompare previous --fail-on-drop\ncompare 2026-03-01T09-30-00Z\ncompare baseline latest --markdown"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "base", nargs="?", metavar="BASE", help="a folder, its name, or previous (the default)"
    )
    parser.add_argument("run", nargs="?", metavar="RUN", help="the newer run (default: latest)")
    parser.add_argument("--markdown", action="store_true", help="for a baseline record or a pull request")
    parser.add_argument("--fail-on-drop", action="store_true", help="exit 1 on a drop beyond the noise too")
    options.add(parser, "--json")


def run(args: Namespace) -> int:
    if args.json and args.markdown:
        raise UsageError("give --json or --markdown, not both.")
    settings = options.settings_of(args)
    newer = find_run(settings.results, args.run)
    base = find_run(settings.results, args.base) if args.base else run_before(settings.results, newer)
    entries = load_suite(settings).entries
    comparison = compare(base.with_definitions(entries), newer.with_definitions(entries))._replace(
        drops_fail=args.fail_on_drop
    )
    lines = (as_markdown if args.markdown else as_lines)(comparison, base.name, newer.name)
    options.show(args, as_json(comparison, base.name, newer.name), lines)
    return comparison.exit_code
