"""The plan: a line for each definition, with what is stale, why, and the calls that a run would make.

CURRENT needs no call. NEW has never run. INCOMPLETE lacks some trials or judgments. A kind of drift says what
changed since the last verdict. Calls that definitions share are counted under the first. It pays nothing.
"""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any

from harness.cli import options
from harness.cli.own_tasks import Dodo
from harness.cli.preflight import other_agents
from harness.graph.estimate import Estimator, total
from harness.graph.plan import Plan, make_plans
from harness.graph.project import Project
from harness.graph.rounds import Evidence
from harness.graph.session import Session
from harness.graph.specs import Spec, TrialSpec
from harness.graph.status import standing
from harness.graph.tasks import Graph
from harness.report import text
from harness.report.text import say
from harness.store.locks import running
from harness.suite.selection import select

EXAMPLE = "list\nlist --trials 5 --adapter codex\nlist --all --status"
_MOST_REASONS = 3


def configure(parser: ArgumentParser) -> None:
    options.add_selection(parser, with_all=False)
    options.add_flags(parser)
    options.add_json(parser)
    parser.add_argument("--retry-errors", action="store_true", help="count trials that hung twice too")
    parser.add_argument(
        "--refresh-fixtures", action="store_true", help="as if fixtures' branches were resolved again"
    )
    parser.add_argument("--all", action="store_true", help="every doit task: trials and judgments too")
    parser.add_argument("-s", "--status", action="store_true", help="with --all: R to run, U up to date")
    parser.add_argument("-q", "--quiet", action="store_true", help=SUPPRESS)


def run(args: Namespace) -> int:
    project, selection = options.open_selection(args)
    with project:
        plans = make_plans(project, select(project.suite, selection))
        dodo = Dodo(args, project.settings.root)
        if args.all and not args.json:
            graph = Graph(Session(project), plans, whole=True, shown=True)
            return dodo.stock(
                graph, ["list", "--all", *["--status"] * args.status, *["--quiet"] * args.quiet]
            )
        listing = _listing(project, plans, args.retry_errors)
        for message in project.store.damaged.values():
            text.warn(f"{message}. It counts as missing.")
        for warning in dict.fromkeys(warning for plan in plans for warning in plan.warnings):
            text.warn(warning)
        if args.json:
            text.say_json(listing)
            return 0
        _show(listing, any(plan.rule for plan in plans))
        if any(plan.runs for plan in plans) and (notice := options.stand_in_notice(project)):
            say(notice)
        if listing["agent_calls"] and not project.settings.adapter_chosen and project.agent.tool.absent():
            text.warn(other_agents(project))
        if dodo.loaded and (own := [name for name in dodo.tasks if ":" not in name and name[0] != "_"]):
            say(f"Your own tasks: {', '.join(own)}")
    return 0


def _listing(project: Project, plans: Sequence[Plan], retry_errors: bool) -> dict[str, Any]:
    evidence, estimator = Evidence(project.checker(execute=False)), Estimator(project)
    counted: set[Spec] = set()
    lines = []
    for plan in plans:
        found = standing(project, evidence, plan, retry_errors=retry_errors)
        own = [spec for spec in found.calls if spec not in counted]
        counted.update(own)
        lines.append(
            {
                "id": plan.entry.id,
                "name": plan.entry.name,
                "kind": plan.entry.kind,
                "status": " ".join(found.states),
                "reasons": list(found.reasons),
                "stored": found.stored,
                **_calls(own, estimator),
            }
        )
    return {
        "adapter": project.settings.adapter,
        "definitions": lines,
        **_calls(list(counted), estimator),
        "running": running(project.store),
    }


def _calls(specs: Sequence[Spec], estimator: Estimator) -> dict[str, Any]:
    agent, estimates = sum(isinstance(spec, TrialSpec) for spec in specs), estimator.of(specs)
    return {
        "agent_calls": agent,
        "judge_calls": len(specs) - agent,
        "expected_seconds": total(estimate.seconds for estimate in estimates.values()),
        "expected_cost_usd": total(estimate.cost_usd for estimate in estimates.values()),
        "expected": {role: estimate._asdict() for role, estimate in estimates.items()},
    }


def _show(listing: dict[str, Any], adaptive: bool) -> None:
    table = []
    for line in listing["definitions"]:
        reasons, owed = line["reasons"], line["agent_calls"] + line["judge_calls"]
        why = reasons[:_MOST_REASONS] + (
            [f"{len(reasons) - _MOST_REASONS} more"] if reasons[_MOST_REASONS:] else []
        )
        if listing["running"] and owed:
            why.insert(0, f"{line['stored']} of {line['stored'] + owed} stored")
        calls = f"{line['agent_calls']} agent, {line['judge_calls']} judge calls"
        table.append(
            (
                f"{line['kind']}:{line['id']}",
                line["status"],
                calls,
                "; ".join(reason.rstrip(".") for reason in why),
            )
        )
    say("\n".join(text.columns(table)))
    agent, judge = listing["agent_calls"], listing["judge_calls"]
    most = "at most " * bool(adaptive and agent)
    say(f"\nA run would make {most}{agent} agent and {judge} judge calls. The agent is {listing['adapter']}.")
    for role, calls_of_role in (("agent", agent), ("judge", judge)):
        expected = listing["expected"][role]
        if calls_of_role and expected["seconds"]:
            say(
                f"Going by stored calls, the {role} calls take {text.duration(expected['seconds'])} one at a time; "
                f"cost: {text.money(expected['cost_usd'])}."
            )
    if listing["running"]:
        say(f"A run is in progress (process {', '.join(map(str, listing['running']))}).")
