"""The plans of a run against an earlier commit. A row is the one that a plain run gives, with its `change`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.experiments.against.history import merge_base
from harness.experiments.against.sorting import SettingsIn, SinceBase, Sorter
from harness.experiments.gathering import Gathering
from harness.graph.definition_plan import DefinitionPlan
from harness.graph.obstacles import obstacles_of
from harness.graph.plan import HALTED, Plan, Progress, Result, first_halt, missing
from harness.graph.planner import Planner
from harness.scoring import activation
from harness.scoring.change import PREVIOUS
from harness.scoring.effects import finding_of
from harness.scoring.figures import flags_between_versions, task_scores, trial_figures
from harness.scoring.regression import VersionsCompared, look_at_rates, look_at_scores
from harness.scoring.row import Fields, Row
from harness.scoring.samples import Sample, score_samples
from harness.scoring.verdict import decide
from harness.stats import gate
from harness.suite.model import Check, Condition, Definition, Entry


@dataclass(eq=False)
class VersionsPlan(Gathering):
    """The trials of a treatment and of its previous self, which are its two conditions. It has no row of its own."""

    compared: int = 1  # the comparisons of the run, which share its error rate
    is_reported: bool = False
    progress: Progress = field(init=False)  # once it is concluded

    @property
    def name(self) -> str:
        return f"{super().name}/{PREVIOUS}"

    def is_settled(self, samples: Sequence[Sample]) -> bool:
        return not self.look(samples, self.trials).is_plausible

    def result(self, samples: Sequence[Sample], progress: Progress) -> Result:
        self.progress = progress
        return super().result(samples, progress)

    def decisions(self, samples: Sequence[Sample], condition: Condition) -> list[activation.Decision]:
        definition = self.definition._replace(skill=condition.known_as or self.definition.skill)
        return [
            activation.decide_trial(definition, one) for one in samples if one.condition == condition.name
        ]

    def look(self, samples: Sequence[Sample], rounds: int) -> VersionsCompared:
        definition = self.definition
        tail = gate.tail(self.compared, is_second=rounds > self.trials)
        if definition.kind == "activation":
            now, previous = (self.decisions(samples, one) for one in definition.conditions)
            return look_at_rates(now, previous, tail)
        flags = flags_between_versions(definition, samples, self.obstacles)
        return look_at_scores(finding_of(definition, score_samples(definition, samples), None, flags, tail))


@dataclass(eq=False, kw_only=True)
class PlanAgainst(DefinitionPlan):
    """The plan of one of today's definitions, which also knows how that stands to the earlier commit."""

    ref: str
    commit: str
    since_base: SinceBase

    def result(self, samples: Sequence[Sample], progress: Progress) -> Result:
        change: Fields = {"ref": self.ref, "commit": self.commit, "verdict": self.since_base.kind}
        change |= {"score": None, "delta": None, "interval": None, "reason": self.since_base.reason}
        if self.since_base.kind == "untouched" and (reason := self._without_verdict(progress)):
            return Result(self, self.skipped("untouched", reason).updated(change=change))
        result = super().result(samples, progress)
        if self.since_base.kind == "untouched" and result.row.status == "ERROR":
            result = Result(
                self, self.skipped("untouched", f"untouched, and has no verdict: {result.row.reason}")
            )
        if isinstance(self.waits_for, VersionsPlan):
            return self._compared(result, samples, self.waits_for, change)
        if self.since_base.kind == "changed":  # it cannot run, or is for another agent
            change["verdict"] = "unclear"
        return result._replace(row=result.row.updated(change=change))

    def _without_verdict(self, progress: Progress) -> str | None:
        lacking = (node for node in missing(self.upto(progress.rounds)) if not node.was_done_without())
        return f"untouched since {self.ref}, and no verdict is stored" if any(lacking) else None

    def _compared(
        self, result: Result, own: Sequence[Sample], comparison: VersionsPlan, change: Fields
    ) -> Result:
        definition, samples = comparison.definition, comparison.samples
        rounds, stopped = comparison.progress
        treatment, previous = definition.conditions
        look, row = comparison.look(samples, rounds), result.row
        cost = trial_figures(definition, samples)["cost"]
        change |= {
            "verdict": look.verdict,
            **look.fields,
            "trials": rounds,
            "second_look": rounds > self.trials,
        }
        if stopped == HALTED:
            halt = first_halt(missing(comparison.upto(rounds)))
            change |= {"verdict": "unclear", "unmeasured": f"not finished: {halt}"}
        elif change.get("unmeasured") and (cause := next((s.cause for s in samples if not s.trial), None)):
            change["unmeasured"] += "" if cause in change["unmeasured"] else f" ({cause})"
        change["tasks"] = [one | {"name": definition.tasks[one["task"]].name} for one in change["tasks"]]
        change["tokens"] = {"previous": _tokens(cost[previous.name]), "now": _tokens(cost[treatment.name])}
        first = [one for one in samples if one.condition == previous.name and one.number <= self.trials]
        change["previous_status"] = self._status_then(comparison, first, own)
        if definition.kind == "activation":
            outcomes = [one for held in definition.conditions for one in comparison.decisions(samples, held)]
            further = [one for one in outcomes if _is_further(one.sample, row)]
            return result._replace(row=row.updated(change=change), compared=further)
        scored = score_samples(definition, samples)
        cells = [cell for cell in task_scores(definition, scored) if cell["condition"] == previous.name]
        if row.task_scores:
            row = row.updated(
                task_scores=[*row.task_scores, *cells], cost=row.cost | {previous.name: cost[previous.name]}
            )
        return result._replace(
            row=row.updated(change=change), compared=[s for s in scored if _is_further(s.sample, row)]
        )

    def _status_then(
        self, comparison: VersionsPlan, previous: Sequence[Sample], own: Sequence[Sample]
    ) -> str:
        """The verdict that the previous version gets on today's tasks."""
        definition, name = self.definition, self.definition.treatment.name
        if definition.kind == "activation":
            decisions = comparison.decisions(previous, comparison.definition.conditions[1])
            results = [(decision.expect, decision.result) for decision in decisions]
            return activation.summarise(results, activation.gates_from_environment())[0].status
        samples = [
            *(one._replace(condition=name) for one in previous),
            *(s for s in own if s.condition != name),
        ]
        return decide(
            definition, score_samples(definition, samples), self.project.settings.require_effect, None, {}
        ).status


def _is_further(sample: Sample, row: Row) -> bool:
    """Whether a trial of the comparison is none of those that the row's own verdict rests on."""
    return sample.condition != row.treatment or sample.number > (row.trials or 0)


def _tokens(cost: Fields) -> float | None:
    parts = cost["input_tokens"], cost["output_tokens"]
    return None if None in parts else round(sum(parts) / cost["trials"], 1)


def plans_against(
    planner: Planner, entries: Sequence[Entry], ref: str, settings_in: SettingsIn, named: Sequence[Path]
) -> list[PlanAgainst]:
    """A plan for each entry. The old tree holds criteria, so it is read here and gone before any call."""
    project = planner.project
    history = merge_base(project.settings.root, ref)
    with project.temp_dirs.folder() as scratch:
        plans = []
        for entry, since_base in zip(
            entries, Sorter(project, history, scratch, settings_in, named).sort(entries), strict=True
        ):
            plan = PlanAgainst(
                **vars(planner.plan(entry)), ref=ref, commit=history.commit, since_base=since_base
            )
            plan.is_frozen = since_base.kind == "untouched"
            if since_base.old and plan.runs:
                plan.waits_for = _comparison(planner, plan, since_base.old)
            plans.append(plan)
    comparisons = [plan.waits_for for plan in plans if isinstance(plan.waits_for, VersionsPlan)]
    for comparison in comparisons:
        comparison.compared = len(comparisons)
    return plans


def _comparison(planner: Planner, plan: Plan, old: Definition) -> VersionsPlan:
    today = plan.definition
    name, taken = PREVIOUS, {condition.name for condition in today.conditions}
    while name in taken:
        name += "-version"
    previous = old.treatment._replace(name=name, agent=today.treatment.agent, known_as=old.skill)

    def for_both(check: Check) -> Check:
        return (
            check._replace(conditions=(*check.conditions, name))
            if today.treatment.name in check.conditions
            else check
        )

    tasks = tuple(task._replace(checks=tuple(map(for_both, task.checks))) for task in today.tasks)
    definition = today._replace(conditions=(today.treatment, previous), tasks=tasks)
    vars(definition).update(treatment=today.treatment, baseline=previous)  # whatever they are called
    looks = plan.trials, gate.second_look(plan.trials)
    comparison = VersionsPlan(
        plan.project, definition, trials=plan.trials, fixtures=plan.fixtures, looks=looks
    )
    alone = (today._replace(conditions=(one,)) for one in definition.conditions)
    now, then = (obstacles_of(VersionsPlan(plan.project, one, fixtures=plan.fixtures)) for one in alone)
    comparison.obstacles = [one for one in now if one not in then]
    planner.add_slots(comparison, looks[-1])
    return comparison
