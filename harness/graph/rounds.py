"""What the store holds for a plan, and how many rounds of it the verdict needs."""

from collections.abc import Callable

from harness.graph.model import Plan, Progress, Slot, missing
from harness.graph.nodes.node import Node
from harness.scoring.checker import Checker
from harness.scoring.checks import applies
from harness.scoring.samples import Sample, cells, score_samples
from harness.stats.stopping import stop_reason
from harness.store.records import Damaged
from harness.store.trials import Trial

HALTED = "budget"  # why an adaptive plan stopped, if the run had to stop calling


class Rounds:
    """Reads plans' samples from the store. Each trial's checks run once, however many rounds ask."""

    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self._checked: dict[tuple[Plan, int, str, int], Sample] = {}

    def samples(self, plan: Plan, rounds: int) -> list[Sample]:
        return [self._sample(plan, slot) for slot in plan.upto(rounds)]

    def _sample(self, plan: Plan, slot: Slot) -> Sample:
        place = slot.task, slot.condition, slot.number
        if slot.trial is None or (trial := slot.trial.trial) is None:
            return Sample(*place, None, slot.blocked or str((slot.trial and slot.trial.cause) or "not run"))
        if (plan, *place) not in self._checked:
            self._checked[plan, *place] = self._with_checks(plan, slot, trial)
        sample = self._checked[plan, *place]
        for reader in slot.readers:
            sample = reader.add_to(sample)
        return sample

    def _with_checks(self, plan: Plan, slot: Slot, trial: Trial) -> Sample:
        definition, sample = plan.definition, Sample(slot.task, slot.condition, slot.number, trial)
        condition = next(each for each in definition.conditions if each.name == slot.condition)
        if not (
            checks := [check for check in definition.tasks[slot.task].checks if applies(check, condition)]
        ):
            return sample
        try:
            return sample._replace(checks=self._checker.check(checks, trial, definition.timeout)[1])
        except Damaged as error:
            return sample._replace(trial=None, cause=str(error))

    def progress(self, plan: Plan, given_up: Callable[[Node], bool]) -> Progress:
        """The rounds that the plan needs, where `given_up` tells the missing nodes that are not waited for.

        It rests on stored scores in trial order alone, so neither a second run nor `-n` changes it.
        """
        if plan.rule is None:
            return Progress(plan.trials, "trials")
        definition, rounds = plan.definition, min(2, plan.trials)
        while all(map(given_up, lacking := missing(plan.upto(rounds)))):
            if any(node.cause and node.cause.halts and not node.was_done_without() for node in lacking):
                return Progress(rounds, HALTED)
            scored = score_samples(definition, self.samples(plan, rounds))
            treatment = cells(definition, scored, definition.treatment.name)
            baseline = cells(definition, scored, definition.baseline.name) if definition.baseline else None
            if reason := stop_reason(treatment, baseline, rounds, plan.rule):
                return Progress(rounds, reason)
            rounds += 1
        return Progress(rounds, None)
