"""Improve a skill's description, and confirm the gain on activation prompts that the search never saw.

It shows its cost first, and asks at a terminal. Exit 0 whether or not it found a gain, and 2 if it could not tell.
"""

from argparse import ArgumentParser, Namespace

from harness.cli import options
from harness.cli.paying import Payer, add_skill_flags, open_skill, paying
from harness.errors import HarnessError
from harness.experiments.tuning.sources import sources_of
from harness.experiments.tuning.tuner import Bill, Tuner
from harness.graph.plan import nodes_of
from harness.report import text, tuning

EXAMPLE = "tune my-skill --dry-run\ntune skills/my-skill --together -n 4\ntune my-skill --apply"


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_skill_flags(parser, "the new description")
    add("--candidates", type=options.whole_number(1, 50), default=5, metavar="N", help="the most to try (5)")
    add("--together", action="store_true", help="install the other skills too, and keep off their prompts")
    add("--trials", type=options.whole_number(1, 20), metavar="N", help="of each kept-back prompt (3)")
    options.add(parser, "--adapter", "--model", "--timeout", "--epoch")


class _OnlyTheCost(Exception):
    """A dry run has reached its first call."""


class _Watcher:
    def __init__(self, payer: Payer, *, is_dry: bool) -> None:
        self._payer, self._is_dry = payer, is_dry
        self.bill = Bill(0, 0, ())

    def warn(self, message: str) -> None:
        self._payer.session.warn(message)

    def before_paying(self, bill: Bill) -> None:
        payer, self.bill = self._payer, bill
        trials = nodes_of(slot for plan in bill.plans for slot in plan.slots)
        cost = payer.cost(trials, bill.agent / len(trials))
        payer.screen.note(f"At most {text.count(bill.writer, 'writer call')} and {cost}.")
        if self._is_dry:
            raise _OnlyTheCost
        payer.confirm(bill.plans)
        if bill.writer:
            payer.require_writer()


def run(args: Namespace) -> int:
    project, skill, definitions = open_skill(args, "activation")
    with paying(args, project) as payer:
        watcher = _Watcher(payer, is_dry=args.dry_run)
        sources = sources_of(project.suite, definitions, watcher.warn, together=args.together)
        tuner = Tuner(
            project, skill, sources, payer, watcher, args.candidates, args.retry_errors, not args.dry_run
        )
        try:
            result = tuner.tune()
            if args.dry_run:
                payer.screen.note(result.stopped or "Every call is stored, so it costs nothing.")
        except _OnlyTheCost:
            pass
    if args.dry_run:
        if args.json:
            text.say_json(
                {"dry_run": True, "agent_calls": watcher.bill.agent, "writer_calls": watcher.bill.writer}
            )
        return 0
    found = {"skill": skill.name, **tuning.document(result)}
    edit = {"SKILL.md": tuner.file_with(found["description"])} if found["improved"] else {}
    payer.deliver(found, tuning.lines(found, is_finished=not result.stopped), skill, edit)
    if result.stopped:
        raise HarnessError(result.stopped)
    return 2 if result.confirmation and result.confirmation.is_open else 0
