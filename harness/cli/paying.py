"""What the paying commands beside `run` share: finding the skill, showing the cost first, paying, and --apply."""

import contextlib
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from harness.api import preflight
from harness.authoring.applying import apply_changes
from harness.cli import options
from harness.cli.signals import working
from harness.errors import HarnessError, UsageError
from harness.experiments.tested import definitions_testing
from harness.graph.engine.runner import Engine
from harness.graph.estimate import Estimator, total
from harness.graph.guards import Budget
from harness.graph.nodes.node import Node
from harness.graph.plan import Plan, nodes_of
from harness.graph.project import Project
from harness.graph.session import Session
from harness.graph.sharing import fetch_ahead, shared
from harness.report import text
from harness.report.terminal import display
from harness.suite.definitions import Library
from harness.suite.model import Definition, Kind
from harness.suite.selection import Selection
from harness.suite.skills import Skill


def add_flags(parser: ArgumentParser) -> None:
    """Give a command the flags that `paying` reads."""
    options.add(parser, options.WORKERS, "--json", "--max-calls", "--max-cost", "--retry-errors")
    parser.add_argument("--dry-run", action="store_true", help="show the cost and stop")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask before paying")


def add_skill_flags(parser: ArgumentParser, edit: str) -> None:
    """Give a command the flags that `open_skill` and `Payer.deliver` read too. `edit` is what --apply writes."""
    parser.add_argument("skill", metavar="SKILL", help="a skill's name, folder or SKILL.md")
    parser.add_argument("--apply", action="store_true", help=f"write {edit}, if it is confirmed")
    options.add(parser, "--definition", "--tag")
    add_flags(parser)


class ChosenSkill(NamedTuple):
    """The skill that a command is about."""

    project: Project
    skill: Skill
    definitions: list[Definition]  # the active ones that test it under this agent


def open_skill(args: Namespace, kind: Kind) -> ChosenSkill:
    """The skill that `args.skill` names by its name, folder or SKILL.md. `--definition` and `--tag` narrow.

    Raises UsageError, with the next step, if no definition of this kind tests it.
    """
    settings = options.settings_of(args)
    folder: Path = Library(settings).skills.named(args.skill).path
    project = Project(settings, [folder], pinning=not args.dry_run)
    skill = project.suite.library.skills.at(folder)
    selection = Selection(names=args.definition, tags=args.tag)
    if not (definitions := definitions_testing(project.suite, skill, kind, selection, text.warn)):
        lack = "task" if kind == "eval" else "activation prompt"
        if any(selection):
            raise UsageError(f"no selected {lack} tests {skill.name}. Widen --definition or --tag.")
        cure = f"Write some, or draft them with: {args.program} init {skill.shown} --draft"
        raise UsageError(f"no {lack} tests {skill.name}. {cure}")
    return ChosenSkill(project, skill, definitions)


class Payer:
    """Makes one command's calls, within its budget."""

    def __init__(self, args: Namespace, project: Project) -> None:
        self.screen = display(sys.stderr if args.json else sys.stdout, verdicts_too=False)
        self.screen.counts_first = False
        budget = Budget(args.max_calls, args.max_cost)
        self.session = Session(project, [self.screen], budget, retry_errors=args.retry_errors)
        self.engine = Engine(self.session, options.workers_of(args))
        self._args, self._project = args, project

    def owed(self, plans: Sequence[Plan]) -> list[Node]:
        """The calls of these plans that neither the store nor its remote holds."""
        fetch_ahead(self._project, plans)
        return self.session.owed(plans)

    def cost(self, nodes: Sequence[Node], times: float = 1) -> str:
        """In words, `times` as many calls as these, with the time and money that stored calls suggest."""
        expected = Estimator(self._project.store).by_role(nodes).values()
        made = Counter("writer" if node.kind == "writing" else node.role for node in nodes)
        words = " and ".join(text.count(round(made[who] * times), f"{who} call") for who in sorted(made))
        seconds = total(estimate.seconds for estimate in expected)
        if seconds:
            words += f", about {text.duration(seconds * times)} one at a time"
        if any(estimate.known_cost_usd for estimate in expected):
            words += f", {text.expected_cost(expected, times)}"
        return words or "no call"

    def confirm(self, plans: Sequence[Plan]) -> None:
        """Give these plans' warnings, and ask at a terminal. Call it once, when the cost has been shown."""
        for notice in (notice for plan in plans for notice in preflight.notices(plan)):
            self.session.warn(notice)
        if self._args.max_cost is not None:
            endpoints = {node.endpoint for plan in plans for node in nodes_of(plan.slots)}
            preflight.check_cost_limit(self.session, endpoints or {self._project.writer})
        if not self._args.yes and options.at_terminal() and not options.ask("Go on?"):
            raise HarnessError("nothing was run.")

    def conclude(self, plans: Sequence[Plan]) -> None:
        """Make what these plans lack. Their results are then in `session.results`."""
        fetch_ahead(self._project, plans)
        with contextlib.redirect_stdout(self.screen.stream):  # a user's check may print
            self.engine.conclude(plans)

    def require_writer(self) -> None:
        """Raise HarnessError if the writer does not answer, before anything is bought for it to read."""
        writer = self._project.writer
        if self._args.max_cost is not None and "cost" not in writer.tool.adapter.capabilities:
            self.session.warn("--max-cost leaves out the writer's calls, whose cost is not reported.")
        if not self.session.budget.refusal() and (why := self.session.caller.denied(writer, "judge")):
            cure = 'Name another in the settings, such as writer = { tool = "claude-code" }.'
            raise HarnessError(f"the writer {writer.tool.name} cannot be used: {why}. {cure}")

    def write(self, node: Node) -> None:
        """Make one call of the writer, unless it is stored. The node then has a record or a cause."""
        self.engine.make({node: None})
        self.session.used.add(node)

    def deliver(
        self, found: dict[str, Any], lines: Iterable[str], skill: Skill, edit: Mapping[str, bytes | None]
    ) -> None:
        """Print a result, and under `--apply` write its confirmed `edit`, which is empty if there is none."""
        applied: list[str] = []
        try:
            applied = apply_changes(skill, edit) if self._args.apply else []
        finally:  # a refusal to write must not hide what was paid for
            if self._args.apply:
                step = [f"Changed {', '.join(applied)}." if applied else "Nothing was written."]
            else:
                step = ["Add --apply to write it, which costs nothing more."] if edit else []
            calls = self.session.calls()
            options.show(self._args, found | {"applied": applied, "calls": calls.to_json()}, [*lines, *step])
            self.screen.calls(calls)


@contextlib.contextmanager
def paying(args: Namespace, project: Project, *, requires_sandbox: bool = True) -> Iterator[Payer]:
    """Hold the project for paid work that a signal can stop. Under `--dry-run` it is only read.

    Without `requires_sandbox`, one that cannot start only fails each call, and what is stored can be read.
    """
    payer = Payer(args, project)
    with (
        project if args.dry_run else working(project),
        shared(project, payer.session.warn, sending=not args.dry_run),
        contextlib.closing(payer.screen),
    ):
        if project.sandbox and requires_sandbox and not args.dry_run:
            project.sandbox.require()
        yield payer
