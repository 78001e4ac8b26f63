"""Compare a run with a baseline run: new failures, known gaps, fixes, and changes of score with their noise.

Rows are joined on id and adapter. Runs of two different adapters are set side by side, joined on id.
Exit 1: a new failure. 2: none, but something in RUN could not be measured. It pays nothing.
"""

from argparse import ArgumentParser, Namespace

from harness.analysis.comparison import compare
from harness.cli import options
from harness.errors import UsageError
from harness.report.comparison import as_json, as_lines, as_markdown
from harness.runs.folder import find_run
from harness.suite.loading import load_suite

EXAMPLE = "compare 2026-03-01T09-30-00Z\ncompare baseline latest --markdown"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("base", metavar="BASE", help="the run to compare with: a folder, or its name")
    parser.add_argument("run", nargs="?", metavar="RUN", help="the newer run (default: latest)")
    parser.add_argument("--markdown", action="store_true", help="for a baseline record or a pull request")
    options.add(parser, "--json")


def run(args: Namespace) -> int:
    if args.json and args.markdown:
        raise UsageError("give --json or --markdown, not both.")
    settings = options.settings_of(args)
    base, newer = (find_run(settings.results, given) for given in (args.base, args.run))
    entries = load_suite(settings).entries
    comparison = compare(base.with_definitions(entries), newer.with_definitions(entries))
    lines = (as_markdown if args.markdown else as_lines)(comparison, base.name, newer.name)
    options.show(args, as_json(comparison, base.name, newer.name), lines)
    return comparison.exit_code
