"""Move a definition to retired/, with the date and the reason in a comment after its id.

It keeps its id and its results, and runs only when it is named.
"""

import time
from argparse import ArgumentParser, Namespace

from harness.authoring.retire import find_entry, retire
from harness.cli import options
from harness.errors import UsageError
from harness.graph.project import Project
from harness.report.text import say, say_json

EXAMPLE = 'retire commit-format --why "the baseline now does this too"'


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the definition's id or name")
    parser.add_argument("--why", required=True, metavar="TEXT", help="the reason, for later readers")
    options.add_json(parser)


def run(args: Namespace) -> int:
    if not args.why.strip():
        raise UsageError("--why needs a reason.")
    with Project(options.settings_of(args)) as project:
        entry = find_entry(project.suite.entries, args.id)
        target = retire(project.settings, entry, time.strftime("%Y-%m-%d", time.gmtime()), args.why)
    shown = project.settings.shown(target)
    if args.json:
        say_json({"id": entry.id, "from": entry.file, "to": shown})
    else:
        say(f"Retired {entry.id}: {entry.file} is now {shown}.")
    return 0
