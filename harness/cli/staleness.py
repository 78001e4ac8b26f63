"""Tell which rows of a run still describe the tree, as JSON. It makes no paid call.

Each row is held to the adapter and flags that it was run with, unless you give others.
Exit 0: no drift. 1: drift. 3: no such run.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from typing import Any

from harness.api.options import Flags
from harness.api.request import open_run
from harness.cli import options
from harness.report import text
from harness.runs.drift.staleness import SurveyedRow, kinds_of, survey

EXAMPLE = "staleness --brief\nstaleness results/2026-03-01T09-00-00Z --trials 5"
_STATES = ("current", "drifted", "skipped", "unhashed")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("run", nargs="?", metavar="RUN", help="a run folder, by path or name (the latest)")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--brief", action="store_true", help="a line for each finding")
    form.add_argument("--json", action="store_true", help="print the result as JSON (the default)")
    options.add(parser, *options.FLAGS)


def run(args: Namespace) -> int:
    flags, here = options.typed(Flags, args), Path.cwd()
    settings = flags.settings(here)
    earlier = open_run(settings, args.run, here, text.warn)
    earlier.warn_if_unfinished(text.warn)
    findings = survey(settings, earlier, flags.portable(settings, here), text.warn)
    counts = Counter(finding.state for finding in findings)
    listed = [_described(finding) for finding in findings if finding.changes]
    if args.brief:
        for line in text.columns([(x["name"], ",".join(x["kinds"]), x["detail"]) for x in listed]):
            text.say(" ".join(line.splitlines()))
        text.say(f"{earlier.name}: " + ", ".join(f"{counts[s]} {s}" for s in _STATES) + ".", sys.stderr)
    else:
        status = next(state for state in ("drifted", "unhashed", "current", "skipped") if counts[state])
        summary = {state: counts[state] for state in _STATES}
        text.say_json({"status": status, "run": earlier.name, "summary": summary, "findings": listed})
    return 1 if counts["drifted"] else 0


def _described(finding: SurveyedRow) -> dict[str, Any]:
    row, changes = finding
    return {
        "name": row.name,
        "kinds": kinds_of(changes),
        "detail": "; ".join(change.detail for change in changes),
        "id": row.id,
        "adapter": row.adapter,
        "files": list(dict.fromkeys(change.file for change in changes if change.file)),
    }
