"""Plans that only gather trials for an experiment, which draws its own conclusions from them."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.errors import HarnessError
from harness.graph.nodes.node import Cause
from harness.graph.plan import Plan, Progress, Result, first_halt, missing
from harness.graph.planner import Planner
from harness.scoring.row import Row
from harness.scoring.samples import Sample
from harness.suite.model import Definition


class Stopped(HarnessError):
    """An experiment cannot take its next step in this run. What it has found so far stands."""


def stop_if_halted(cause: Cause | None) -> None:
    """Raise Stopped if this is a cause, such as a spent budget, for which the run makes no further call."""
    if cause and cause.halts:
        raise Stopped(f"{cause}. What was paid for is stored, and the same command goes on.")


@dataclass(eq=False)
class Gathering(Plan):
    """Some trials of a definition. It has no row, and leaves no verdict in the store."""

    samples: Sequence[Sample] = ()  # once it is concluded

    def result(self, samples: Sequence[Sample], progress: Progress) -> Result:
        self.samples = samples
        names = {"id": self.entry.id, "name": self.entry.name}
        return Result(self, Row.bare(**names, adapter="", status="SKIP", trials=progress.rounds))

    @property
    def halt(self) -> Cause | None:
        """Why the run had to stop calling before this plan's work was done, if it had to."""
        return first_halt(missing(self.slots))


def gather(planner: Planner, definition: Definition, last: int, first: int = 1) -> Gathering:
    """The plan of a definition's trials from `first` to `last`. Raises HarnessError if it cannot run."""
    usual = planner.prepared(definition)
    if not usual.runs:
        raise HarnessError(f"{definition.file} cannot run: {usual.skip or usual.error}")
    plan = Gathering(**vars(usual))
    plan.trials, plan.rule, plan.is_reported = last, None, False
    planner.add_slots(plan, last, first)
    return plan
