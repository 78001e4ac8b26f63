"""Dividing a run's trials among shards, each of which must work out the same division by itself."""

import contextlib
from collections.abc import Iterator, Sequence

from harness.errors import InputError
from harness.graph.nodes.cell import stop_on_of, trial_families
from harness.graph.nodes.node import Cause
from harness.graph.nodes.trial import TrialNode
from harness.graph.plan import Plan, nodes_of
from harness.graph.planner import trials_for
from harness.suite.model import Definition

Card = tuple[str, int]  # a trial's family, with its fixture as it is written, and its index


def keep_shard(plans: Sequence[Plan], number: int, of: int) -> None:
    """Deal the trials out in the order of their digests, which no store, tool version or machine changes.

    A definition whose fixture this machine cannot resolve stays in the deal, since the others have it.
    """
    cause = Cause("shard", f"shard {number}/{of}: the rest of its trials belong to other shards")
    dealt = [pair for plan in plans for pair in _cards(plan)]
    own = set(sorted({card for card, _ in dealt})[number - 1 :: of])
    # A branch and its commit are one trial under two cards, and the first decides.
    first = {trial: card for card, trial in sorted(dealt, key=lambda pair: pair[0], reverse=True)}
    for node in nodes_of(slot for plan in plans for slot in plan.slots if first.get(slot.trial) not in own):
        node.cause = cause


def _cards(plan: Plan) -> Iterator[tuple[Card, TrialNode | None]]:
    definition, settings = plan.entry, plan.project.settings
    if plan.skip or not isinstance(definition, Definition):
        return
    trials = {(slot.task, slot.condition, slot.number): slot.trial for slot in plan.slots}
    with contextlib.suppress(InputError):
        for condition in definition.conditions:
            agent, stop_on = plan.project.endpoint(*condition.agent), stop_on_of(definition, condition)
            for index, task in enumerate(definition.tasks):
                family = next(trial_families(plan.project, agent, task, task.fixture, condition, stop_on))
                for number in range(1, trials_for(definition, settings) + 1) if not task.error else ():
                    yield (family, number), trials.get((index, condition.name, number))
