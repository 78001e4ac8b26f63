"""Move a definition to retired/, with the date and the reason in a comment after its id.

It keeps its id and its results, and runs only when it is named.
"""

import time
from argparse import ArgumentParser, Namespace

from harness.authoring.retire import only_entry, retire
from harness.cli import options
from harness.errors import UsageError
from harness.suite.loading import load_suite

EXAMPLE = 'retire commit-format --why "the baseline now does this too"'


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the definition's id or name")
    parser.add_argument("--why", required=True, metavar="TEXT", help="the reason, for later readers")
    options.add(parser, "--json")


def run(args: Namespace) -> int:
    if not args.why.strip():
        raise UsageError("--why needs a reason.")
    settings = options.settings_of(args)
    entry = only_entry(load_suite(settings).entries, args.id)
    shown = settings.shown(retire(settings, entry, time.strftime("%Y-%m-%d", time.gmtime()), args.why))
    document = {"id": entry.id, "from": entry.file, "to": shown}
    options.show(args, document, [f"Retired {entry.id}: {entry.file} is now {shown}."])
    return 0
