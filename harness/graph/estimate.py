"""What missing calls should take in time and money, going by the stored ones most like them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from harness.graph.nodes import NODE_KINDS
from harness.graph.nodes.node import Node
from harness.store.store import Store

_NEEDED = {"adapter", "model", "seconds", "usage"}  # the fields of a head that an estimate can go by
Likeness = tuple[str, str, str | None, str | None]  # a kind, adapter, model, and prompt or None for any


@dataclass(frozen=True)
class Estimate:
    """The time and cost of some calls. Either is None where the store holds nothing to go by."""

    seconds: float | None = None
    cost_usd: float | None = None


class Estimator:
    def __init__(self, store: Store) -> None:
        self._store = store

    @cached_property
    def _means(self) -> dict[Likeness, Estimate]:
        groups: dict[Likeness, list[Any]] = defaultdict(list)
        for kind in (kind for kind in NODE_KINDS if kind.head.model_fields.keys() >= _NEEDED):
            heads: list[Any] = [record.head for record in self._store.scan(kind.head)]
            for head in heads:
                for prompt in {None, getattr(head, "prompt", None)}:
                    groups[kind.kind, head.adapter, head.model, prompt].append(head)
        return {
            likeness: Estimate(_mean(h.seconds for h in heads), _mean(h.usage.cost_usd for h in heads))
            for likeness, heads in groups.items()
        }

    def _of(self, node: Node) -> Estimate:
        alike = node.kind, node.endpoint.tool.name, node.endpoint.model
        return self._means.get((*alike, node.prompt)) or self._means.get((*alike, None), Estimate())

    def by_role(self, nodes: Iterable[Node]) -> dict[str, Estimate]:
        """The totals for the agent's calls and the judges' apart, since often only one has a known price."""
        each: dict[str, list[Estimate]] = {"agent": [], "judge": []}
        for node in nodes:
            if node.role == "agent" or not node.endpoint.tool.absent():
                each[node.role].append(self._of(node))
        return {
            role: Estimate(total(one.seconds for one in found), total(one.cost_usd for one in found))
            for role, found in each.items()
        }


def total(values: Iterable[float | None]) -> float | None:
    """The sum, or None if any part is unknown."""
    found = list(values)
    return None if None in found else round(sum(filter(None, found)), 6)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None
