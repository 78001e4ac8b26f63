"""Print a run's summary as Markdown."""

from argparse import ArgumentParser, Namespace

from harness.commands import options
from harness.report import markdown, text
from harness.runs.folder import find_run

EXAMPLE = "report --markdown"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "run", nargs="?", metavar="RUN", help="a run folder, by path or name (default: latest)"
    )
    parser.add_argument("--markdown", action="store_true", help="print a summary for a CI job")


def run(args: Namespace) -> int:
    found = find_run(options.settings_of(args).results, args.run)
    text.say(markdown.summary(found.name, found.rows, []))
    return 0
