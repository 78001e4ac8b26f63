"""The plan: a line for each definition, with what is stale, why, and the calls that a run would make.

CURRENT needs no call. NEW has never run. INCOMPLETE lacks some trials or judgments. A kind of drift says what
changed since the last verdict. Calls that definitions share are counted under the first. It pays nothing.
"""

import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from harness.api.options import PlanOptions
from harness.api.planning import PlannedDefinition, PlanResult, plan_request
from harness.cli import options
from harness.graph.engine.tasks import graph_to_show
from harness.graph.engine.user_tasks import Dodo
from harness.graph.planner import Planner
from harness.report import text
from harness.report.text import say

EXAMPLE = "list\nlist --trials 5 --adapter codex\nlist --against main\nlist --all --status"
_MOST_REASONS = 3
_ONLY_FOR_PEOPLE = ("adaptive", "warnings", "notes", "cells")


def configure(parser: ArgumentParser) -> None:
    options.add(parser, "targets", "--definition", "--tag", *options.FLAGS, "--json")
    add = parser.add_argument
    add("--retry-errors", action="store_true", help="count trials that hung twice too")
    options.add(parser, "--refresh-judgments", "--against", "--matrix")
    add("--refresh-fixtures", action="store_true", help="as if fixtures' branches were resolved again")
    add("--all", action="store_true", help="every doit task: trials and judgments too")
    add("-s", "--status", action="store_true", help="with --all: R to run, U up to date")
    add("-q", "--quiet", action="store_true", help=SUPPRESS)


def run(args: Namespace) -> int:
    request = options.open_selection(PlanOptions, args)
    dodo = Dodo(request.project.settings.root, args.load_dodo)
    if args.all and not args.json:
        flags = [flag for flag, given in (("--status", args.status), ("--quiet", args.quiet)) if given]
        with request.project as project:
            graph = graph_to_show(project, request.plans(Planner(project), request.entries()))
            return dodo.run_stock(graph, ["list", "--all", *flags])
    plan = plan_request(request)
    for warning in plan.warnings:
        text.warn(warning)
    if args.json:
        for note in plan.notes:
            say(note, sys.stderr)
        text.say_json(_as_json(plan))
        return 0
    _show(plan)
    if dodo.loaded and (own := [name for name in dodo.tasks if ":" not in name and name[0] != "_"]):
        say(f"Your own tasks: {', '.join(own)}")
    return 0


def _as_json(plan: PlanResult) -> dict[str, Any]:
    fields = {name: value for name, value in asdict(plan).items() if name not in _ONLY_FOR_PEOPLE}
    return fields | ({"cells": list(map(_as_json, plan.cells))} if plan.cells else {})


def _show(plan: PlanResult) -> None:
    lines: list[Sequence[str]] = [_cells(line, bool(plan.running)) for line in plan.definitions]
    lines += [
        (text.agent(one.adapter, one.model), f"{one.agent_calls} agent, {one.judge_calls} judge calls")
        for one in plan.cells
    ]
    say("\n".join(text.columns(lines)))
    calls = f"{plan.agent_calls} agent and {plan.judge_calls} judge calls"
    most = "at most " if plan.adaptive and plan.agent_calls else ""
    say(f"\nA run would make {most}{calls}." + ("" if plan.cells else f" The agent is {plan.adapter}."))
    if plan.known_cost_usd:
        clause = text.cost_clause(plan.expected.values(), plan.agent_calls + plan.judge_calls)
        say(f"Going by stored calls, {clause}.")
    if plan.user_calls:
        say(f"Simulated users add up to {plan.user_calls} calls of the writer.")
    if plan.second_look_calls:
        say(f"Where a drop is plausible, a second look adds at most {plan.second_look_calls} calls.")
    for role, expected in plan.expected.items():
        if expected.seconds:
            time, cost = text.duration(expected.seconds), text.expected_cost([expected]) or "unknown"
            is_said = plan.known_cost_usd and not (plan.agent_calls and plan.judge_calls)
            share = "" if is_said else f"; cost: {cost}"
            say(f"Going by stored calls, the {role} calls take {time} one at a time{share}.")
    if plan.running:
        say(f"A run is in progress (process {', '.join(map(str, plan.running))}).")
    for note in plan.notes:
        say(note)


def _cells(line: PlannedDefinition, running: bool) -> tuple[str, ...]:
    why, owed = line.reasons[:_MOST_REASONS], line.agent_calls + line.judge_calls
    if more := line.reasons[_MOST_REASONS:]:
        why.append(f"{len(more)} more")
    if running and owed:
        why.insert(0, f"{line.stored} of {line.stored + owed} stored")
    is_apart = line.change != "untouched" and line.status in ("SKIP", "ERROR")
    state = line.change.upper() if line.change and not is_apart else line.status
    calls = f"{line.agent_calls} agent, {line.judge_calls} judge calls"
    return f"{line.kind}:{line.id}", state, calls, "; ".join(reason.rstrip(".") for reason in why)
