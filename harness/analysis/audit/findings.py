"""What a definition's scores say of its tasks. A finding stands whatever the unscored trials might have got."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from harness.runs.details import RecordedTask, RecordedTrial
from harness.scoring.checks import as_written
from harness.scoring.figures import is_met
from harness.stats import intervals
from harness.stats.effects import HIGHEST, LOWEST, Contrast, sharing
from harness.wording import one_line

_HIGH_BASELINE = 3  # a lower score passes nothing, whatever the threshold
_WORTH_SEEING = 0.5  # points, where the definition asks for less


class AuditFinding(NamedTuple):
    id: str  # of the definition
    task: int | None  # None if it concerns all of them
    kind: str
    message: str


class Scored(NamedTuple):
    """A judged definition's trials, from the store or from a run folder. Those not made have no score."""

    id: str
    treatment: str
    baseline: str | None
    threshold: float
    delta_threshold: float
    tasks: Mapping[int, RecordedTask]  # empty where a folder does not keep them
    trials: Sequence[RecordedTrial]
    is_case: bool = False  # of `claude plugin eval`, whose scores are shares of graders, rounded to our scale

    @property
    def numbers(self) -> list[int]:
        return sorted({trial.task for trial in self.trials})

    def of(self, task: int, condition: str | None = None) -> list[RecordedTrial]:
        return [one for one in self.trials if one.task == task and condition in (None, one.condition)]


def of_tasks(scored: Scored) -> Iterator[AuditFinding]:
    """The findings on each task. A round that was never begun says nothing, and casts no doubt either."""
    begun = max((trial.trial for trial in scored.trials if trial.score or trial.key), default=0)
    scored = scored._replace(trials=[trial for trial in scored.trials if trial.trial <= begun])
    for task in scored.numbers:
        for rule in (_baseline_passes, _nothing_passes, _expectations):
            yield from (AuditFinding(scored.id, task, *found) for found in rule(scored, task))


def _believed(trial: RecordedTrial) -> float | None:
    """A trial's score, unless the harness stood in its way."""
    return None if trial.cut_short or trial.unseen else trial.score


def _baseline_passes(scored: Scored, task: int) -> Iterator[tuple[str, str]]:
    trials = scored.of(task, scored.baseline) if scored.baseline else []
    least = fmean(_believed(trial) or LOWEST for trial in trials) if trials else LOWEST
    if least >= (HIGHEST if scored.is_case else max(scored.threshold, _HIGH_BASELINE)):
        mean = fmean(trial.score for trial in trials if trial.score)
        yield (
            "baseline_passes",
            f"the baseline already passes it ({mean:.2f}, against a threshold of {scored.threshold:g}), so it "
            "can show little gain. Make it harder, or take out of its prompt what the skill should supply.",
        )


def _nothing_passes(scored: Scored, task: int) -> Iterator[tuple[str, str]]:
    trials = scored.of(task)
    best = max(_believed(trial) or math.inf for trial in trials)
    if best >= min(math.floor(scored.threshold) if scored.is_case else scored.threshold, HIGHEST):
        return
    failed = [{check.check for check in trial.checks if check.outcome == "failed"} for trial in trials]
    if always := sorted(set.intersection(*failed)):
        check = _short(as_written(always[0]))
        cure = f"Each fails the check {check}. Mend that check, or teach the skill what it asks."
    else:
        cure = "See with `explain` whether it can be done as written, then mend the task or the skill."
    lack = f"none of its {len(trials)} trials reaches the threshold of {scored.threshold:g} (the best is {best:g})"
    yield "nothing_passes", f"{lack}. {cure}"


def _expectations(scored: Scored, task: int) -> Iterator[tuple[str, str]]:
    trials = scored.of(task)
    for number, words in enumerate(scored.tasks[task].expectations if task in scored.tasks else ()):
        marks, about = {_is_met(trial, number) for trial in trials}, f'the expectation "{_short(words)}"'
        if marks == {True} and scored.baseline:
            cure = "Replace it with one that only the skill meets, unless it guards against harm."
            yield "always_met", f"{about} is met in all {len(trials)} trials, the baseline's too. {cure}"
        elif marks == {False}:
            cure = "Word it as something that a judge can see in the answer or the files, or mend the skill."
            yield "never_met", f"{about} is met in none of the {len(trials)} trials. {cure}"


def _is_met(trial: RecordedTrial, number: int) -> bool | None:
    own = (trial.judgments[name].expectations or () for name in trial.judges if name in trial.judgments)
    return is_met(own, number) if _believed(trial) else None


def _short(words: str) -> str:
    line = one_line(words)
    return line if len(line) <= 100 else f"{line[:100]}..."


class Sensitivity(NamedTuple):
    """The smallest delta that a definition would show 4 times in 5."""

    id: str
    tasks: int  # that have trials of their own
    trials: int
    smallest_effect: float | None  # None with a single trial, which gives no interval
    measured: bool  # it rests on the spread of stored scores, and not on an assumed one
    wanted: float
    trials_needed: int | None  # to show `wanted`; None if no reasonable number would

    def finding(self) -> AuditFinding | None:
        if self.smallest_effect is not None and self.smallest_effect <= self.wanted:
            return None
        if self.smallest_effect is None:
            lack = "with one trial of each task there is no interval, so no effect can be detected"
        else:
            spread = "its scores' spread" if self.measured else "an assumed deviation of 1"
            size = f"{self.tasks} task{'s' * (self.tasks != 1)} x {self.trials} trials, at {spread}"
            lack = f"the smallest effect that it could detect is {self.smallest_effect:.2f} points ({size})"
        trials = f", or raise trials to {self.trials_needed}" if self.trials_needed else ""
        cure = f"To detect {self.wanted:g}, add tasks{trials}."
        return AuditFinding(self.id, None, "smallest_effect", f"{lack}. {cure}")


def sensitivity(scored: Scored) -> Sensitivity | None:
    """None for a definition without a baseline, which measures no effect."""
    if not (scored.baseline and (numbers := scored.numbers)):
        return None
    tables = [
        [[round(trial.score) if trial.score else None for trial in scored.of(task, name)] for task in numbers]
        for name in (scored.treatment, scored.baseline)
    ]
    made = ((numbers.index(trial.task), trial.key) for trial in scored.trials if trial.key)
    contrast = Contrast(tables, sharing(len(numbers), made))
    trials, wanted = max(trial.trial for trial in scored.trials), max(scored.delta_threshold, _WORTH_SEEING)

    def smallest(count: int) -> float:
        return intervals.smallest_effect(contrast.cells, contrast.weights, count)

    counts = range(max(2, trials), intervals.REASONABLE_TRIALS + 1)
    needed = next((count for count in counts if smallest(count) <= wanted), None)
    measured = all(len(cell) > 1 for table in contrast.cells for cell in table)
    effect = smallest(trials) if trials > 1 else None
    return Sensitivity(scored.id, len(contrast.groups), trials, effect, measured, wanted, needed)
