"""Install all the suite's skills together, run each one's positive prompts, and see which skill takes them.

It shows its cost first, and asks at a terminal. Its trials are stored like any other.
Exit 0, or 2 if a prompt stayed undecided.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from harness.cli import options
from harness.cli.paying import paying
from harness.errors import HarnessError, UsageError
from harness.experiments.collisions import tabulate
from harness.graph.engine import bring_up_to_date
from harness.graph.estimate import Estimator
from harness.graph.guards import Budget
from harness.graph.plan import make_plans
from harness.graph.project import Project
from harness.graph.session import Session
from harness.graph.specs import Spec
from harness.report import text, verdicts
from harness.report.collisions import collision_lines
from harness.report.terminal import display
from harness.runs.writing.writer import write_json
from harness.store.store import now
from harness.suite.selection import select
from harness.suite.together import all_skills, crowded

EXAMPLE = "collisions --dry-run\ncollisions -n 4"


def configure(parser: ArgumentParser) -> None:
    options.add_selection(parser)
    options.add_flags(parser, judged=False)
    options.add_workers(parser)
    options.add_json(parser)
    parser.add_argument("--dry-run", action="store_true", help="show the cost and stop")
    parser.add_argument("--yes", action="store_true", help="do not ask before paying")
    parser.add_argument(
        "--max-calls", type=options.whole_number(0), metavar="N", help="make no more calls than this"
    )
    parser.add_argument(
        "--retry-errors", action="store_true", help="also try trials that hung silently twice"
    )


def run(args: Namespace) -> int:
    project, selection = options.open_selection(args, pinning=not args.dry_run)
    if not (entries := crowded(project.suite, select(project.suite, selection))):
        raise UsageError("no selected activation definition has a prompt that should load its skill.")
    skills = sorted(skill.name for skill in all_skills(project.suite))
    screen = display(sys.stderr if args.json else sys.stdout, verdicts_too=False)
    with project if args.dry_run else paying(project):
        session = Session(project, [screen], Budget(args.max_calls), retry_errors=args.retry_errors)
        plans = make_plans(project, entries)
        owed = session.owed(plans)
        screen.line(f"With {text.count(len(skills), 'skill')} installed together: {_cost(project, owed)}")
        if args.dry_run:
            if args.json:
                text.say_json({"dry_run": True, "skills": skills, "agent_calls": len(owed)})
            return 0
        if owed and not args.yes and options.at_terminal() and not options.ask("Go on?"):
            raise HarnessError("nothing was run.")
        try:
            bring_up_to_date(session, plans, workers=options.workers_of(args))
        finally:
            screen.close()
    found = tabulate([session.results[plan] for plan in plans], skills)
    if not found["rows"] and not found["causes"]:
        found["causes"].append(session.results[plans[0]].row["reason"])
    found = {"adapter": project.settings.adapter, "date": now(), "skills": skills, **found}
    if any(row["prompts"] > row["undecided"] for row in found["rows"]):
        inputs = {skill.name: skill.digest for skill in all_skills(project.suite)}
        write_json(project.settings.results / "collisions.json", found | {"inputs": inputs})
    if args.json:
        text.say_json(found)
    else:
        text.say("\n".join(collision_lines(found)))
    screen.line(verdicts.calls(session.budget.calls, session.reused(), session.budget.cost))
    return 2 if found["causes"] else 0


def _cost(project: Project, owed: Sequence[Spec]) -> str:
    seconds, dollars = Estimator(project).of(owed)["agent"]
    known = f", about {text.duration(seconds)} one at a time; cost: {text.money(dollars)}" if seconds else ""
    return f"{text.count(len(owed), 'agent call')} to make{known}."
