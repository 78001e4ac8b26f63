"""`agreement --repeat`: judging a sample of a run's items again, for each judge's own consistency."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from harness.analysis.ratings import RatedItem, sample
from harness.experiments.rejudging.criteria import from_details
from harness.graph.nodes.judgment import JudgmentNode
from harness.graph.nodes.reader import TrialReader
from harness.graph.plan import Plan, Progress, Result, Slot
from harness.graph.planner import Planner
from harness.graph.project import Project
from harness.graph.tools import Judge
from harness.runs.references import stored_trial
from harness.scoring.samples import Sample

_OTHER_EVIDENCE = "an earlier judgment read other evidence, and is left out; see run --refresh-judgments"


@dataclass(eq=False, kw_only=True)
class RepeatPlan(Plan):
    """The plan of one item: each judge's first judgment of it, and the repeats, which are stored apart."""

    item: RatedItem
    scores: dict[str, list[float]] = field(default_factory=dict)  # by judge, once it is concluded
    causes: dict[str, str] = field(default_factory=dict)  # by judge: why a score is missing

    def result(self, samples: Sequence[Sample], progress: Progress) -> Result:
        """The item's row as it was recorded, since repeats change no verdict."""
        nodes = [node for node in self.slots[0].readers if isinstance(node, JudgmentNode)]
        current = {node.label for node in nodes if node.record and not node.outdated}
        for node in nodes:
            if node.outdated and node.label in current:  # a difference would be no inconsistency
                self.causes[node.label] = _OTHER_EVIDENCE
            elif node.record and node.record.head.score:
                self.scores.setdefault(node.label, []).append(node.record.head.score)
            elif not node.record:
                self.causes[node.label] = str(node.cause)
        return Result(self, self.item.row)


def plan_repeats(
    project: Project, items: Mapping[str, RatedItem], size: int, times: int
) -> dict[str, RepeatPlan]:
    """A plan for each of `size` items whose trials the store holds, with `times` repeats."""
    trials = {name: trial for name, one in items.items() if (trial := stored_trial(project.store, one.trial))}
    planner, plans = Planner(project), {}
    for name in sample({name: items[name] for name in trials}, size):
        item = items[name]
        node = planner.recorded_trial(trials[name], name, item.row.id)
        judgments: list[TrialReader] = []
        for again in range(times + 1):
            nodes = JudgmentNode.by_judges(node, item.rubric, _judges(project, again))
            judgments += planner.shared(nodes, f"{name}/{again}")
        definition = from_details(project.settings, item.row, item.definition)._replace(id=name)
        slot = Slot(*item.trial.place, node, tuple(judgments))
        plans[name] = RepeatPlan(project, definition, trials=slot.number, slots=[slot], item=item)
    return plans


def _judges(project: Project, again: int) -> Iterator[Judge]:
    """The panel, under other digests for each repeat."""
    return (judge.again(again) if again else judge for judge in project.judges)
