"""The effect that may be claimed, and why one is withheld. A score must be the skill's doing, not ours."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from harness.limits import MB, OUTPUT_BYTES
from harness.scoring.checks import is_decided_by
from harness.scoring.row import INSTALLS_DIFFER, RAISE_TIMEOUT, Fields
from harness.scoring.samples import ScoredSample
from harness.stats import intervals, stopping
from harness.stats.effects import ANY_SCORE, HIGHEST, Contrast, Place, sharing
from harness.stats.intervals import Effect, Interval
from harness.store.trials import CUT_SHORT
from harness.suite.model import Definition, Task
from harness.wording import first_few


class Outcome(NamedTuple):
    """One task's score for one trial, with what may cast doubt on it."""

    task: int
    score: int | None
    key: str | None = None  # of the trial
    ending: str | None = None
    timeout: float | None = None
    unseen: Sequence[str] = ()  # the work that its score was given without, each as "PATH (why)"


class Doubt(NamedTuple):
    """Scores that might have been others, had the harness not stood in the way."""

    ranges: dict[Place, Interval]
    reason: str  # for withholding an effect that they could undo


class Finding:
    """What some conditions' scores show: the treatment's and the baseline's, unless `signs` says otherwise.

    `flags` are a row's fields on its trials, such as `contaminated`.
    """

    def __init__(
        self,
        tasks: Sequence[Task],
        conditions: Sequence[Iterable[Outcome]],
        flags: Fields,
        signs: Sequence[int] = (1, -1),
        widening: float = 1.0,
        tail: float = intervals.TAIL,
    ) -> None:
        tables: list[list[list[int | None]]] = [[[] for _ in tasks] for _ in conditions]
        placed: dict[Place, Outcome] = {}
        for table, outcomes in enumerate(conditions):
            for outcome in outcomes:
                cell = tables[table][outcome.task]
                placed[table, outcome.task, len(cell)] = outcome
                cell.append(outcome.score)
        shared = sharing(len(tasks), ((one.task, one.key) for one in placed.values() if one.key))
        self._flags = flags
        self._unscored = sum(outcome.score is None for outcome in placed.values())
        self._doubts = [*_cut_short(placed), *_unseen(tasks, placed)]
        self.contrast = self._as_given = Contrast(tables, shared, signs=signs, widening=widening, tail=tail)
        for doubt in self._doubts:
            self.contrast = self.contrast.doubting(doubt.ranges)

    @property
    def confound(self) -> str | None:
        """What else than the skill set the conditions apart. No scores could then show an effect."""
        if self._flags.get("contaminated"):
            return "a baseline trial loaded the skill under test"
        if self._flags.get("comparable") is False:
            return "the trials were answered by different models"
        return INSTALLS_DIFFER if self._flags.get("installs_differ") else None

    @property
    def effect(self) -> Effect:
        return "inconclusive" if self._bar(self.contrast.interval) else self.contrast.effect

    @property
    def withheld(self) -> str | None:
        """Why no effect is claimed, where the reason is not just that the interval holds 0."""
        contrast = self.contrast
        if (bar := self._bar(contrast.interval)) or contrast.effect == contrast.apparent_effect:
            return bar
        reason, contrast = f"{self._unscored} unscored trial(s) could undo it", self._as_given
        for doubt in self._doubts:
            if contrast.effect == "inconclusive":
                break
            reason, contrast = doubt.reason, contrast.doubting(doubt.ranges)
        return reason

    @property
    def doubt(self) -> str:
        """The first reason that some scores are in doubt."""
        return next(
            (one.reason for one in self._doubts), f"{self._unscored} unscored trial(s) could decide it"
        )

    def _bar(self, interval: Interval | None) -> str | None:
        """Why this interval shows nothing, whatever its scores. What a condition lacks can explain its loss."""
        flags, shown = self._flags, intervals.effect(interval)
        if confound := self.confound:
            return confound
        if shown == "hurts" and (flags.get("obstacles") or flags.get("not_offered")):
            return "the agent did not get all of the skill, which could explain the harm"
        if shown == "helps" and flags.get("baseline_obstructed"):
            return "the baseline may not have got all of its own skills, which could explain the gain"
        if shown == "helps" and (name := flags.get("one_sided_grader")):
            return f'no baseline could pass the grader "{name}", which could explain the gain'
        return None

    def fields(self) -> Fields:
        """A row's fields on its delta."""
        contrast, withheld = self.contrast, self.withheld
        interval, general = contrast.interval, contrast.general_interval()
        (treatment, baseline), weights = contrast.cells, contrast.weights
        is_open = self.effect == "inconclusive" and not withheld
        return {
            "delta_interval": interval and list(interval),
            "no_interval": None if interval else intervals.no_interval_reason(treatment, baseline),
            "effect": self.effect,
            "effect_withheld": withheld,
            "trials_to_settle": intervals.trials_to_settle(treatment, baseline, weights) if is_open else None,
            "general_interval": list(general) if general and not self._bar(general) else None,
            "independent_tasks": len(weights),
        }


def finding_of(
    definition: Definition,
    scored: Sequence[ScoredSample],
    rule: stopping.Rule | None,
    flags: Fields,
    tail: float = intervals.TAIL,
) -> Finding:
    """What the scores of a definition's treatment, and of its baseline if it has one, show."""
    names = [one.name for one in (definition.treatment, definition.baseline) if one]
    conditions = [[_outcome(entry) for entry in scored if entry.sample.condition == name] for name in names]
    flags = flags | {"one_sided_grader": _one_sided_grader(definition)}
    return Finding(definition.tasks, conditions, flags, widening=stopping.widening(rule), tail=tail)


def _one_sided_grader(definition: Definition) -> str | None:
    """A case's scored grader that asks for a call of the plugin, where the baseline has no plugin."""
    baseline = definition.baseline
    if definition.case_threshold is None or not baseline or baseline.plugins or baseline.skills:
        return None
    specs = (check.spec for check in definition.tasks[0].checks)
    return next((spec["name"] for spec in specs if spec["scored"] and spec.get("one_sided")), None)


def _outcome(entry: ScoredSample) -> Outcome:
    sample = entry.sample
    if sample.trial is None:
        return Outcome(sample.task, entry.score)
    head, unseen = sample.trial.head, () if is_decided_by(sample.checks) else sample.unseen
    return Outcome(sample.task, entry.score, head.key, head.ending, head.timeout, unseen)


def _cut_short(placed: dict[Place, Outcome]) -> Iterator[Doubt]:
    """A trial that we stopped might have ended with any score."""
    for ending in CUT_SHORT:
        if cut := {place: one for place, one in placed.items() if one.ending == ending and one.score}:
            trials = f"{len({one.key for one in cut.values()})} trial(s)"
            if ending == "timeout":
                limit = max(one.timeout or 0 for one in cut.values())
                after = f" after {limit:g} s" if limit else ""
                reason = f"{trials} that timed out{after} could decide it. {RAISE_TIMEOUT}"
            elif ending == "max_turns":
                reason = f"{trials} that were stopped at max_turns could decide it. Raise that in the task"
            else:
                cure = "That limit is fixed, so have the agent print less"
                reason = (
                    f"{trials} that were stopped at {OUTPUT_BYTES // MB} MB of output could decide it. {cure}"
                )
            yield Doubt(dict.fromkeys(cut, ANY_SCORE), reason)


def _unseen(tasks: Sequence[Task], placed: dict[Place, Outcome]) -> Iterator[Doubt]:
    """Scores that judges gave without seeing work that could have changed them.

    Without a file that the task names, a score might have been any. Without other work, a trial may have been
    denied credit, unless its partner in the other condition lost the same, as with a long log.
    """
    ranges: dict[Place, Interval] = {}
    missed: dict[str, None] = {}
    for (table, task, trial), outcome in placed.items():
        if not (outcome.unseen and outcome.score):
            continue
        partner = placed.get((table ^ 1, task, trial))  # the tables come in pairs
        alike = set(map(_path, partner.unseen if partner else ()))
        if works := [work for work in outcome.unseen if _is_essential(work, tasks[task])]:
            ranges[table, task, trial] = ANY_SCORE
        elif works := [work for work in outcome.unseen if _path(work) not in alike]:
            ranges[table, task, trial] = outcome.score, HIGHEST
        missed |= dict.fromkeys(works)
    if ranges:
        yield Doubt(ranges, f"it could rest on work that no judge could see: {first_few(list(missed))}")


def _path(work: str) -> str:
    return work.partition(" (")[0]


def _is_essential(work: str, task: Task) -> bool:
    """Whether the task names this file, unless it is a document that was read without some of its parts."""
    name, is_read = PurePosixPath(_path(work)).name, work.startswith(f"{_path(work)} (without ")
    return (
        "." in name
        and not is_read
        and any(name in words for words in (task.prompt, task.criteria, *task.expectations))
    )
