"""The regression gate's rule: how sure a look must be, and when to take a second one.

A run may call a harmless change worse 5% of the time, however many definitions it compares. Each has an equal
share of that, which it spends on two looks. The parts add up to more, since most drops are seen by both.
"""

from collections.abc import Sequence
from math import comb
from typing import Literal, NamedTuple

Verdict = Literal["better", "worse", "unclear"]
PLAUSIBLE = 0.3  # the one-sided p below which a drop is worth a second look
_TAILS = {False: 0.015, True: 0.04}  # of the first look, and of the second


def second_look(trials: int) -> int:
    """The trials of each task after a second look. With two, no drop in a rate could be shown."""
    return max(2 * trials, 3)


def tail(compared: int, *, is_second: bool) -> float:
    """The one-sided p below which a change is shown, in a run that compares this many definitions."""
    return _TAILS[is_second] / compared


class Tally(NamedTuple):
    """One prompt's trials under one version."""

    right: int
    trials: int


def chance_of_so_few(prompts: Sequence[tuple[Tally, Tally]]) -> float:
    """The chance that the first of each pair has so few right in all, if the two versions are the same.

    It is Fisher's exact test, stratified by prompt, so it needs no second trial and no assumed variance.
    """
    chances = [1.0]  # of each total
    for own, other in prompts:
        right, trials = own.right + other.right, own.trials + other.trials
        ways = [comb(right, n) * comb(trials - right, own.trials - n) for n in range(own.trials + 1)]
        every, grown = sum(ways), [0.0] * (len(chances) + own.trials)
        for more, number in enumerate(ways):
            for total, chance in enumerate(chances if number else ()):
                grown[total + more] += chance * (number / every)
        chances = grown
    return sum(chances[: sum(own.right for own, _ in prompts) + 1])
