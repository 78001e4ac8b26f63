"""Install all the suite's skills together, run each one's positive prompts, and see which skill takes them.

It shows its cost first, and asks at a terminal. Its trials are stored like any other.
Exit 0, or 2 if a prompt stayed undecided. With --gate, exit 1 if a prompt was taken.
"""

import contextlib
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from typing import Any

from harness.api.options import PlanOptions
from harness.cli import options
from harness.cli.signals import working
from harness.errors import HarnessError, UsageError
from harness.experiments.collisions import record_collisions
from harness.graph.engine.runner import Engine
from harness.graph.estimate import Estimator
from harness.graph.guards import Budget
from harness.graph.nodes.node import Node
from harness.graph.planner import make_plans
from harness.graph.project import Project
from harness.graph.session import Session
from harness.graph.sharing import fetch_ahead, shared
from harness.report import text
from harness.report.terminal import display
from harness.suite.loading import all_skills, crowded

EXAMPLE = "collisions --dry-run\ncollisions -n 4 --gate"


def configure(parser: ArgumentParser) -> None:
    options.add(parser, *options.SELECTION, *options.AGENT_FLAGS, options.WORKERS, "--json")
    parser.add_argument("--dry-run", action="store_true", help="show the cost and stop")
    parser.add_argument("--yes", action="store_true", help="do not ask before paying")
    parser.add_argument("--gate", action="store_true", help="exit 1 if a skill takes another's prompt")
    options.add(parser, "--max-calls", "--retry-errors")


def run(args: Namespace) -> int:
    request = options.open_selection(PlanOptions, args, pinning=not args.dry_run)
    project = request.project
    if not (entries := crowded(project.suite, request.entries())):
        raise UsageError("no selected activation definition has a prompt that should load its skill.")
    skills = sorted(skill.name for skill in all_skills(project.suite))
    screen = display(sys.stderr if args.json else sys.stdout, verdicts_too=False)
    with (
        project if args.dry_run else working(project),
        shared(project, screen.warn, sending=not args.dry_run),
    ):
        session = Session(project, [screen], Budget(args.max_calls), retry_errors=args.retry_errors)
        plans = make_plans(project, entries)
        fetch_ahead(project, plans)
        owed = session.owed(plans)
        screen.note(f"With {text.count(len(skills), 'skill')} installed together: {_cost(project, owed)}")
        if args.dry_run:
            if args.json:
                text.say_json({"dry_run": True, "skills": skills, "agent_calls": len(owed)})
            return 0
        if owed and not args.yes and options.at_terminal() and not options.ask("Go on?"):
            raise HarnessError("nothing was run.")
        with contextlib.closing(screen):
            Engine(session, options.workers_of(args)).conclude(plans)
    found = record_collisions(project, [session.results[plan] for plan in plans])
    options.show(args, found, _lines(found))
    screen.calls(session.calls())
    if args.gate and found["collisions"]:
        return 1
    return 2 if found["causes"] else 0


def _cost(project: Project, owed: Sequence[Node]) -> str:
    calls, expected = text.count(len(owed), "agent call"), Estimator(project.store).by_role(owed)["agent"]
    if not expected.seconds:
        return f"{calls} to make."
    time, cost = text.duration(expected.seconds), text.money(expected.cost_usd)
    return f"{calls} to make, about {time} one at a time; cost: {cost}."


def _lines(found: dict[str, Any]) -> Iterator[str]:
    table: list[tuple[str, ...]] = [("skill", "prompts", "kept", "taken by", "no skill", "undecided")]
    for row in found["rows"]:
        skill, taken_by = row["skill"], row["taken_by"]
        takers = ", ".join(f"{name} ({number})" for name, number in taken_by.items() if name != skill)
        cells = skill, row["prompts"], taken_by.get(skill, 0), takers or "-", row["none"], row["undecided"]
        table.append(tuple(map(str, cells)))
    yield from ["", *text.columns(table), ""]
    for taken in found["collisions"]:
        yield f"{taken['taken_by']} took a prompt of {taken['skill']}: {' '.join(taken['input'].split())[:100]}"
    if found["collisions"]:
        yield "Make each description say what its skill is for, and what it leaves to the other."
    elif not found["causes"]:
        yield "No skill took another's prompts."
    yield from (f"not measured: {cause}" for cause in found["causes"])
