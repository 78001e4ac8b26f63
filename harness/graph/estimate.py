"""What missing calls should take in time and money, going by the stored ones most like them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from harness.graph.nodes import NODE_KINDS
from harness.graph.nodes.node import Node
from harness.stats.intervals import mean_of_known
from harness.store.store import Store

_NEEDED = {"adapter", "model", "seconds", "usage"}  # the fields of a head that an estimate can go by
_SAMPLE = 1_000  # records of each kind, beside those that the plans have found
Likeness = tuple[str, str, str | None, str | None]  # a kind, adapter, model, and prompt or None for any


class _Call(NamedTuple):
    seconds: float | None = None
    cost_usd: float | None = None


@dataclass(frozen=True)
class Estimate:
    """The time and cost of some calls. Either is None where the store holds nothing to go by for one of them."""

    seconds: float | None
    cost_usd: float | None
    known_cost_usd: float  # of the calls that have a price
    unpriced_calls: int


class Estimator:
    def __init__(self, store: Store) -> None:
        self._store = store

    @cached_property
    def _means(self) -> dict[Likeness, _Call]:
        groups: dict[Likeness, list[Any]] = defaultdict(list)
        for kind in (kind for kind in NODE_KINDS if kind.head.model_fields.keys() >= _NEEDED):
            heads: list[Any] = [record.head for record in self._store.sample(kind.head, _SAMPLE)]
            for head in heads:
                for prompt in {None, getattr(head, "prompt", None)}:
                    groups[kind.kind, head.adapter, head.model, prompt].append(head)
        return {
            likeness: _Call(
                mean_of_known(h.seconds for h in heads), mean_of_known(h.usage.cost_usd for h in heads)
            )
            for likeness, heads in groups.items()
        }

    def _of(self, node: Node) -> _Call:
        """A trial that was stopped at its load reports no cost, so its prompt may have a time and no price."""
        alike = node.kind, node.endpoint.tool.name, node.endpoint.model
        near, far = (self._means.get((*alike, prompt), _Call()) for prompt in (node.prompt, None))
        return _Call(*(other if own is None else own for own, other in zip(near, far, strict=True)))

    def by_role(self, nodes: Iterable[Node]) -> dict[str, Estimate]:
        """The totals for the agent's calls and the judges' apart, since often only one has a known price."""
        each: dict[str, list[_Call]] = {"agent": [], "judge": []}
        for node in nodes:
            if node.role == "agent" or not node.endpoint.tool.absent():
                each[node.role].append(self._of(node))
        return {role: _estimate(calls) for role, calls in each.items()}


def _estimate(calls: list[_Call]) -> Estimate:
    costs = [call.cost_usd for call in calls]
    known = round(sum(filter(None, costs)), 6)
    return Estimate(total(call.seconds for call in calls), total(costs), known, costs.count(None))


def total(values: Iterable[float | None]) -> float | None:
    """The sum, or None if any part is unknown."""
    found = list(values)
    return None if None in found else round(sum(filter(None, found)), 6)
