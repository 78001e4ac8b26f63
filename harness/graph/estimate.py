"""What missing calls should take in time and money, going by the stored ones most like them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from harness.graph.project import Project
from harness.graph.specs import Spec, TrialSpec


class Estimate(NamedTuple):
    """None where the store holds nothing to go by."""

    seconds: float | None
    cost_usd: float | None


class Estimator:
    def __init__(self, project: Project) -> None:
        self._project = project

    @cached_property
    def _means(self) -> dict[tuple[Any, ...], Estimate]:
        groups: dict[tuple[Any, ...], list[dict[str, Any]]] = defaultdict(list)
        for kind in ("trials", "judgments"):
            for record in self._project.store.scan(kind):
                head = record.head
                if "seconds" in head:
                    groups[kind, head["adapter"], head["model"]].append(head)
                    if kind == "trials":
                        groups[kind, head["adapter"], head["model"], head["prompt"]].append(head)
        return {
            key: Estimate(_mean(head["seconds"] for head in heads), _mean(head["usage"][2] for head in heads))
            for key, heads in groups.items()
        }

    def _alike(self, spec: Spec) -> Iterator[tuple[Any, ...]]:
        if isinstance(spec, TrialSpec):
            tool, model = self._project.agent
            yield "trials", tool.name, model, spec.prompt
            yield "trials", tool.name, model
        else:
            yield "judgments", spec.seat.endpoint.tool.name, spec.seat.endpoint.model

    def of(self, specs: Iterable[Spec]) -> dict[str, Estimate]:
        """The agent's calls and the judges' apart, since often only one of them has a known price."""
        each: dict[str, list[Estimate]] = {"agent": [], "judge": []}
        for spec in specs:
            if isinstance(spec, TrialSpec) or not spec.seat.endpoint.tool.absent():
                known = (self._means[key] for key in self._alike(spec) if key in self._means)
                each["agent" if isinstance(spec, TrialSpec) else "judge"].append(
                    next(known, Estimate(None, None))
                )
        return {
            role: Estimate(total(one.seconds for one in found), total(one.cost_usd for one in found))
            for role, found in each.items()
        }


def total(values: Iterable[float | None]) -> float | None:
    found = list(values)
    return None if None in found else round(sum(filter(None, found)), 6)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None
