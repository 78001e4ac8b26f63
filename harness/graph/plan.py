"""A plan: the nodes that one verdict needs, how many rounds of them, and the samples that the store holds for it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.graph.nodes.node import Cause, Node
from harness.graph.nodes.reader import TrialReader
from harness.graph.nodes.trial import TrialNode
from harness.graph.project import Project
from harness.scoring.activation import Decision
from harness.scoring.checker import Checker
from harness.scoring.checks import applies
from harness.scoring.effects import finding_of
from harness.scoring.figures import trial_figures
from harness.scoring.row import Row
from harness.scoring.samples import Sample, ScoredSample, score_samples
from harness.stats import stopping
from harness.stats.effects import Contrast
from harness.stats.stopping import stop_reason
from harness.store.records import Damaged
from harness.store.trials import EDITION, Trial, TrialHead
from harness.suite.model import Definition, Entry, Fixture

HALTED = "budget"  # why an adaptive plan stopped, if the run had to stop calling


class Slot(NamedTuple):
    """One task, condition and trial index, with its paid work."""

    task: int
    condition: str
    number: int
    trial: TrialNode | None = None
    readers: tuple[TrialReader, ...] = ()  # the work that reads the trial, such as its judgments
    blocked: str | None = None  # why it has no trial


class Progress(NamedTuple):
    """How many rounds of a plan its verdict needs, as far as is known. A round is one trial of each cell."""

    rounds: int
    stopped: str | None  # why these rounds are all; None while they have work that could change that


@dataclass(eq=False)
class Plan(ABC):
    """The paid work behind one row."""

    project: Project
    entry: Entry
    skip: str | None = None  # why it is not for this agent
    error: str | None = None  # why it cannot run
    trials: int = 0
    rule: stopping.Rule | None = None  # when to stop, for an adaptive plan
    slots: list[Slot] = field(default_factory=list)  # round by round, to the last that may be run
    fixtures: dict[int, Fixture] = field(default_factory=dict)  # pinned, by task
    warnings: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)  # what the treatment lacks by our doing, in words
    looks: tuple[int, ...] = ()  # the rounds after which it asks `is_settled`, where it has no `rule`
    waits_for: "Plan | None" = None  # which must be concluded before it
    is_frozen: bool = False  # it makes no call, and takes the store as it is
    is_reported: bool = True  # its result is a row of the run

    @abstractmethod
    def result(self, samples: Sequence[Sample], progress: Progress) -> "Result":
        """The result, once each node of these rounds is stored or has a cause."""

    def is_settled(self, samples: Sequence[Sample]) -> bool:
        """Whether the samples of one of its `looks` leave nothing for the next to find."""
        return True

    @property
    def name(self) -> str:
        """The name of this plan's doit task."""
        return f"{self.entry.kind}:{self.entry.id}"

    @property
    def definition(self) -> Definition:
        """The entry of a plan that runs."""
        assert isinstance(self.entry, Definition)
        return self.entry

    @property
    def runs(self) -> bool:
        return not (self.skip or self.error)

    def upto(self, rounds: int) -> list[Slot]:
        return [slot for slot in self.slots if slot.number <= rounds]


class Result(NamedTuple):
    """A plan's row, and the scored trials behind it."""

    plan: Plan
    row: Row
    scored: Sequence[ScoredSample] = ()  # of a judged definition
    decisions: Sequence[Decision] = ()  # of an activation definition
    compared: Sequence[ScoredSample | Decision] = ()  # the further trials that its `change` rests on


def has_run_checks(entries: Iterable[Entry]) -> bool:
    """Whether scoring these definitions may start programs, even with every node stored."""
    tasks = (task for entry in entries if isinstance(entry, Definition) for task in entry.tasks)
    return any(check.kind == "run" for task in tasks for check in task.checks)


def nodes_of(slots: Iterable[Slot]) -> list[Node]:
    """The nodes of these slots, each once, and each trial before what reads it."""
    return list(dict.fromkeys(node for slot in slots if slot.trial for node in (slot.trial, *slot.readers)))


def with_awaited(plans: Iterable[Plan]) -> list[Plan]:
    """The plans, each after the one that it waits for."""
    return [one for plan in plans for one in (plan.waits_for, plan) if one]


def missing(slots: Iterable[Slot]) -> list[Node]:
    return [node for node in nodes_of(slots) if not node.is_stored()]


def first_halt(nodes: Iterable[Node]) -> Cause | None:
    """The cause, such as a spent budget, for which the run stopped calling before one of these nodes."""
    return next((node.cause for node in nodes if node.cause and node.cause.halts), None)


class _Passed(NamedTuple):
    """The first rounds of an adaptive plan, after none of which it stopped."""

    rounds: int = 0
    scored: tuple[ScoredSample, ...] = ()
    lacking: tuple[Node, ...] = ()  # what they were scored without


class Rounds:
    """Reads plans' samples from the store. Each trial's checks run once, however many rounds ask."""

    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self._checked: dict[tuple[Plan, int, str, int], Sample] = {}
        self._passed: dict[Plan, _Passed] = {}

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
        checks = [check for check in definition.tasks[slot.task].checks if applies(check, condition)]
        if not checks:
            return sample
        try:
            return sample._replace(checks=self._checker.check(checks, trial, definition.timeout)[1])
        except Damaged as error:
            return sample._replace(trial=None, cause=str(error))

    def progress(self, plan: Plan, given_up: Callable[[Node], bool]) -> Progress:
        """The rounds that the plan needs, where `given_up` tells the missing nodes that are not waited for.

        It rests on stored scores in trial order alone, so neither a second run nor `-n` changes it.
        """
        if plan.looks:
            return self._by_looks(plan, given_up)
        if plan.rule is None:
            return Progress(plan.trials, "trials")
        passed = self._passed.get(plan, _Passed())
        if _was_halted(passed.lacking) or any(n.is_stored() or not given_up(n) for n in passed.lacking):
            passed = _Passed()
        while True:
            rounds = max(passed.rounds + 1, min(2, plan.trials))
            slots = [slot for slot in plan.slots if passed.rounds < slot.number <= rounds]
            if not all(map(given_up, lacking := missing(slots))):
                return Progress(rounds, None)
            if _was_halted(lacking):
                return Progress(rounds, HALTED)
            new = score_samples(plan.definition, [self._sample(plan, slot) for slot in slots])
            passed = _Passed(rounds, (*passed.scored, *new), (*passed.lacking, *lacking))
            if reason := _reason_to_stop(plan.definition, passed.scored, rounds, plan.rule):
                return Progress(rounds, reason)
            self._passed[plan] = passed

    def _by_looks(self, plan: Plan, given_up: Callable[[Node], bool]) -> Progress:
        for rounds in plan.looks:
            if not all(map(given_up, lacking := missing(plan.upto(rounds)))):
                return Progress(rounds, None)
            if _was_halted(lacking):
                return Progress(rounds, HALTED)
            if rounds != plan.looks[-1] and plan.is_settled(self.samples(plan, rounds)):
                break
        return Progress(rounds, "trials")


def _was_halted(lacking: Iterable[Node]) -> bool:
    return any(node.cause and node.cause.halts and not node.was_done_without() for node in lacking)


def _reason_to_stop(
    definition: Definition, scored: Sequence[ScoredSample], rounds: int, rule: stopping.Rule
) -> str | None:
    samples = [entry.sample for entry in scored]
    flags = trial_figures(definition, samples) if rule.require_effect else {}
    finding = finding_of(definition, scored, rule, flags)
    # More trials could not show an effect that is confounded, so none is bought for it.
    aim = rule._replace(require_effect=False) if finding.confound else rule
    if reason := stop_reason(finding.contrast, rounds, aim):
        return reason
    heads = (sample.trial.head for sample in samples if sample.trial)
    if all(isinstance(head, TrialHead) and head.edition < EDITION for head in heads):
        # An upgrade buys nothing, so they stop where their release did, which took each score at its word.
        tables = [[[score for score in cell if score] for cell in table] for table in finding.contrast.tables]
        return stop_reason(Contrast(tables, widening=stopping.widening(rule)), rounds, rule)
    return None
