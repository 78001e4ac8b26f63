"""The search: remove parts in groups, split the groups that matter, and confirm the trim on fresh trials.

Each step rests on scores alone, so a second run takes the same steps and finds them all stored.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from harness.scoring.effects import Finding
from harness.stats import gate, intervals
from harness.stats.intervals import Effect

Group = tuple[int, ...]  # of parts, by their indexes
MOST_ALONE = 6  # with no more parts than this, groups would save nothing
_FIRST_GROUPS = 4  # in fewer, a harmful part would more often hide a needed one
_LIKELY = 0.05  # the one-sided p below which a group is split, or a part stays in the trimmed skill

_VERDICTS = {"hurts": "needed", "helps": "harmful", "inconclusive": "not shown"}  # by the effect of removal


class Question(NamedTuple):
    """How the skill without some parts scores against the whole one, on the trials with these numbers."""

    removed: Group
    trials: range
    whole_trials: range


class Look(NamedTuple):
    """The answer to a question. Its finding is of the cut skill less the whole, so a loss `hurts`."""

    question: Question
    finding: Finding
    cause: str | None = None  # of the first trial that has no score

    def leans(self, tail: float) -> Effect:
        """The effect at this one-sided p, if every score is believed."""
        return replace(self.finding.contrast, tail=tail).apparent_effect

    @property
    def is_likely_loss(self) -> bool:
        return self.leans(_LIKELY) == "hurts"

    @property
    def unmeasured(self) -> str | None:
        """Why it cannot be taken at its word, if trials that are missing or in doubt could change it."""
        finding, contrast = self.finding, self.finding.contrast
        if contrast.interval is None:
            reason = intervals.no_interval_reason(*contrast.cells)
        else:
            hides_loss = finding.effect == "inconclusive" and contrast.may_hide_harm
            reason = finding.withheld or (finding.doubt if hides_loss else None)
        return f"{reason} ({self.cause})" if reason and self.cause else reason


Measure = Callable[[Sequence[Question]], Sequence[Look]]


def first_groups(parts: Sequence[int]) -> list[Group]:
    return _cut(tuple(parts), len(parts) if len(parts) <= MOST_ALONE else _FIRST_GROUPS)


def _cut(group: Group, pieces: int) -> list[Group]:
    return [group[a:b] for a, b in pairwise(len(group) * n // pieces for n in range(pieces + 1))]


@dataclass
class Search:
    """One search among `parts`, with up to `trials` trials of each task for each group."""

    parts: Sequence[int]
    trials: int  # at least 2
    looks: dict[Group, Look] = field(default_factory=dict)  # the last at each group, larger groups first
    ends: dict[int, Look] = field(default_factory=dict)  # for each part that is done with, the last at it

    def opening(self) -> list[Question]:
        return [self._question(group, self._first_look) for group in first_groups(self.parts)]

    @property
    def _first_look(self) -> int:
        return max(2, -(-self.trials // 2))

    def _question(self, group: Group, trials: int) -> Question:
        return Question(group, range(1, trials + 1), range(1, self.trials + 1))

    def run(self, measure: Measure) -> None:
        pending = self.opening()
        while pending:
            looks, pending = measure(pending), []
            for look in looks:
                self.looks[look.question.removed] = look
                if not (further := self._after(look)):
                    self.ends |= dict.fromkeys(look.question.removed, look)
                pending += further

    def _after(self, look: Look) -> list[Question]:
        """What a look leaves to ask: the same with all the trials, or about each half, or nothing."""
        group, trials, _ = look.question
        contrast, can_split = look.finding.contrast, len(group) > 1
        if look.finding.confound:
            return []
        is_open = contrast.interval is None or look.leans(gate.PLAUSIBLE) != "inconclusive"
        is_clear = can_split and contrast.apparent_effect != "inconclusive"
        if len(trials) < self.trials and is_open and not is_clear:
            return [self._question(group, self.trials)]
        if can_split and look.leans(_LIKELY) != "inconclusive":
            return [self._question(half, self._first_look) for half in _cut(group, 2)]
        return []

    def verdict(self, part: int) -> str:
        """Only a part that was removed by itself can be needed or harmful."""
        look = self.ends.get(part)
        return _VERDICTS[look.finding.effect] if look and look.question.removed == (part,) else "not shown"

    def having(self, verdict: str) -> Group:
        return tuple(part for part in self.parts if self.verdict(part) == verdict)

    @property
    def is_exercised(self) -> bool:
        """Whether the tasks were shown to rest on any part."""
        return bool(self.having("needed") or self.needed_together())

    @property
    def can_vouch(self) -> bool:
        """Whether any part was shown to matter, either way. If none was, these tasks would pass any trim."""
        return self.is_exercised or bool(self.having("harmful"))

    def dispensable(self) -> Group:
        """The parts to try the skill without. Where harm is all that showed, it may hide what is needed."""
        if not self.is_exercised and (harmful := self.having("harmful")):
            return harmful
        together = self.needed_together()
        measured = (part for part, look in self.ends.items() if not (look.unmeasured or look.is_likely_loss))
        return tuple(sorted(part for part in measured if part not in together))

    def needed_together(self) -> set[int]:
        """The parts of each smallest group whose loss is shown, and is explained by none of its parts."""
        explained = {part for part, look in self.ends.items() if look.is_likely_loss}
        together: set[int] = set()
        for group, look in reversed(self.looks.items()):
            if look.finding.effect == "hurts" and (explained | together).isdisjoint(group):
                together.update(group)
        return together

    def confirm(self, removed: Group, margin: float, measure: Measure) -> Look:
        """The look at a trim, on trials that the search never saw. They double unless the first are clear."""
        for trials in (self.trials, 2 * self.trials):
            fresh = range(self.trials + 1, self.trials + trials + 1)
            [look] = measure([Question(removed, fresh, fresh)])
            if look.finding.effect == "hurts" or look.finding.confound or _is_clearly_safe(look, margin):
                break
        return look

    def rounds(self, mattering: int) -> int:
        """The most rounds, each one trial of every task, if this many parts matter and no group misleads."""
        groups, arms = first_groups(self.parts), 0
        while groups:
            arms += len(groups)
            largest = sorted((group for group in groups if len(group) > 1), key=len)[-mattering:]
            groups = [half for group in largest for half in _cut(group, 2)]
        return self.trials * (1 + arms + 4)  # the whole skill, the groups, and two looks at both for the trim


def largest_loss(look: Look) -> float | None:
    """The largest loss that a look's interval allows, whatever its trials in doubt might have scored."""
    lowest = look.finding.contrast.lowest
    return None if lowest is None else max(0.0, -lowest)


def _is_clearly_safe(look: Look, margin: float) -> bool:
    """Whether half the margin is ruled out, and no single task seems to have lost more than all of it."""
    loss, tasks = largest_loss(look), zip(*look.finding.contrast.cells, strict=True)
    drops = (intervals.mean(whole) - intervals.mean(cut) for cut, whole in tasks if cut and whole)
    return loss is not None and loss < margin / 2 and max(drops) <= margin


def lost_tasks(look: Look) -> list[int]:
    """The tasks that lost by themselves, which a mean over many tasks could hide."""
    contrast = look.finding.contrast
    tail = intervals.TAIL / len(contrast.groups)
    return [
        group[0]
        for group, cut, whole in zip(contrast.groups, *contrast.cells, strict=True)
        if intervals.effect(intervals.contrast([(1, [cut]), (-1, [whole])], [1], tail)) == "hurts"
    ]


def is_confirmed(look: Look, margin: float) -> bool:
    """Whether a trim shows no loss, and rules out one of `margin` points."""
    loss = largest_loss(look)
    shows_loss = look.finding.contrast.apparent_effect == "hurts" or lost_tasks(look)
    return loss is not None and loss < margin and not shows_loss and not look.finding.confound
