"""Score the stored traces of each task's treatment with today's checks. No agent, judge or probe is called.

Where the skill, the fixture or the agent has changed since, the newest trace for the prompt is scored and
marked stale: that tests the checks, not the new skill. It exits 1 on a failed case outside the known gaps,
else 2 if something is broken, else 0.
"""

import sys
from argparse import ArgumentParser, Namespace

from harness.analysis.replay.cases import replay
from harness.api.options import Options
from harness.api.preflight import stand_in_notice
from harness.cli import options
from harness.cli.signals import checking
from harness.graph.planner import skip_reason
from harness.report.replay import as_json, as_lines
from harness.report.text import say
from harness.suite.model import Definition

EXAMPLE = "replay\nreplay eval:crew --json"


def configure(parser: ArgumentParser) -> None:
    options.add(parser, *options.SELECTION, *options.FLAGS, "--json")


def run(args: Namespace) -> int:
    request = options.open_selection(Options, args)
    project, entries = request.project, request.entries()
    with checking(project, entries):
        result = replay(project, entries)
    options.show(args, as_json(result), as_lines(result))
    own = {e.id for e in entries if isinstance(e, Definition) and not skip_reason(e, project.settings)}
    current = any(case.id in own and case.traces and not case.stale for case in result.cases)
    if current and (notice := stand_in_notice(project)):
        say(notice, sys.stderr if args.json else None)
    return result.exit_code
