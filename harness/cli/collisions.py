"""Install all the suite's skills together, run each one's positive prompts, and see which skill takes them.

It shows its cost first, and asks at a terminal. Its trials are stored like any other.
Exit 0, or 2 if a prompt stayed undecided. With --gate, exit 1 if a prompt was taken, and 2 if no skill ever loaded.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from harness.api.options import PlanOptions
from harness.cli import options, paying
from harness.errors import UsageError
from harness.experiments.collisions import record_collisions
from harness.graph.planner import make_plans
from harness.report import text
from harness.suite.loading import all_skills, crowded
from harness.wording import one_line

EXAMPLE = "collisions --dry-run\ncollisions -n 4 --gate"
_NOTHING_LOADED = (
    "no skill loaded for any prompt, so the gate could not fail. Check that the agent finds them"
)


def configure(parser: ArgumentParser) -> None:
    options.add(parser, *options.SELECTION, *options.AGENT_FLAGS)
    parser.add_argument("--gate", action="store_true", help="exit 1 if a skill takes another's prompt")
    paying.add_flags(parser)


def run(args: Namespace) -> int:
    request = options.open_selection(PlanOptions, args, pinning=not args.dry_run)
    project = request.project
    if not (entries := crowded(project.suite, request.entries())):
        raise UsageError("no selected activation definition has a prompt that should load its skill.")
    skills = sorted(skill.name for skill in all_skills(project.suite))
    with paying.paying(args, project) as payer:
        owed = payer.owed(plans := make_plans(project, entries))
        payer.screen.note(f"With {text.count(len(skills), 'skill')} installed together: {payer.cost(owed)}.")
        if args.dry_run:
            if args.json:
                text.say_json({"dry_run": True, "skills": skills, "agent_calls": len(owed)})
            return 0
        if owed:
            payer.confirm(plans)
        payer.conclude(plans)
    found = record_collisions(project, [payer.session.results[plan] for plan in plans])
    if args.gate and not (found["causes"] or any(row["taken_by"] for row in found["rows"])):
        found["causes"] = [_NOTHING_LOADED]
    options.show(args, found, _lines(found))
    payer.screen.calls(payer.session.calls())
    if args.gate and found["collisions"]:
        return 1
    return 2 if found["causes"] else 0


def _lines(found: dict[str, Any]) -> Iterator[str]:
    table: list[tuple[str, ...]] = [("skill", "prompts", "kept", "taken by", "no skill", "undecided")]
    for row in found["rows"]:
        skill, taken_by = row["skill"], row["taken_by"]
        takers = ", ".join(f"{name} ({number})" for name, number in taken_by.items() if name != skill)
        cells = skill, row["prompts"], taken_by.get(skill, 0), takers or "-", row["none"], row["undecided"]
        table.append(tuple(map(str, cells)))
    yield from ["", *text.columns(table), ""]
    for taken in found["collisions"]:
        yield f"{taken['taken_by']} took a prompt of {taken['skill']}: {one_line(taken['input'])[:100]}"
    if found["collisions"]:
        yield "Make each description say what its skill is for, and what it leaves to the other."
    elif not found["causes"]:
        yield "No skill took another's prompts."
    yield from (f"not measured: {cause}" for cause in found["causes"])
