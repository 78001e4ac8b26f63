"""What the store holds for a plan, and how many rounds of it the verdict needs."""

from collections.abc import Callable
from typing import NamedTuple

from harness.graph.plan import Plan, Slot, missing
from harness.graph.specs import Spec
from harness.scoring.checker import Checker
from harness.scoring.checks import applies
from harness.scoring.samples import Sample, cells, score_samples
from harness.stats.stopping import stop_reason
from harness.store.records import Damaged

HALTED = "budget"


class Reach(NamedTuple):
    rounds: int
    stopped: str | None  # why these rounds are all; None while they have work that could change that


class Evidence:
    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self._checked: dict[tuple[Plan, int, str, int], Sample] = {}

    def samples(self, plan: Plan, rounds: int) -> list[Sample]:
        return [self._sample(plan, slot) for slot in plan.upto(rounds)]

    def _sample(self, plan: Plan, slot: Slot) -> Sample:
        place = slot.task, slot.condition.name, slot.number
        if slot.trial is None or (trial := slot.trial.find()) is None:
            return Sample(*place, None, slot.blocked or (slot.trial and slot.trial.cause) or "not run")
        sample, definition = Sample(*place, trial), plan.definition
        if checks := [
            check for check in definition.tasks[slot.task].checks if applies(check, slot.condition)
        ]:
            if (plan, *place) not in self._checked:
                try:
                    sample = sample._replace(checks=self._checker.check(checks, trial, definition.timeout)[1])
                except Damaged as error:
                    sample = Sample(*place, None, str(error))
                self._checked[plan, *place] = sample
            sample = self._checked[plan, *place]
        return sample._replace(
            judgments={spec.seat.name: record for spec in slot.judgments if (record := spec.find())},
            silent={spec.seat.name: spec.cause or "not asked" for spec in slot.judgments if not spec.found},
        )

    def reach(
        self, plan: Plan, given_up: Callable[[Spec], bool], halted: Callable[[Spec], bool] = lambda _: False
    ) -> Reach:
        """It rests on stored scores in trial order alone, so neither a second run nor `-n` changes it."""
        if plan.rule is None:
            return Reach(plan.trials, "trials")
        definition, rounds = plan.definition, min(2, plan.trials)
        while all(map(given_up, lacking := missing(plan.upto(rounds)))):
            if any(map(halted, lacking)):
                return Reach(rounds, HALTED)
            scored = score_samples(definition, self.samples(plan, rounds))
            treatment = cells(definition, scored, definition.treatment.name)
            baseline = cells(definition, scored, definition.baseline.name) if definition.baseline else None
            if reason := stop_reason(treatment, baseline, rounds, plan.rule):
                return Reach(rounds, reason)
            rounds += 1
        return Reach(rounds, None)
