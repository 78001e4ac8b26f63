"""Whether one version beats another on the same prompts, with the prompt as the unit.

An agent does much the same on a prompt each time, so more trials of a few prompts say little of the next.
"""

from collections import defaultdict
from collections.abc import Iterable
from math import ceil, log2

_FIRST_LOOK, _ALL_LOOKS = 1 / 30, 0.05  # the first lets five prompts that all gain show it


def chance_of_such_a_gain(gains: Iterable[int]) -> float:
    """The chance that these add up to so much, if each was as likely to be a loss. It is exact."""
    chances, total = {0: 1.0}, 0
    for gain in filter(None, gains):
        grown: dict[int, float] = defaultdict(float)
        for reached, chance in chances.items():
            grown[reached + gain] += chance / 2
            grown[reached - gain] += chance / 2
        chances, total = grown, total + gain
    return min(1.0, sum(chance for reached, chance in chances.items() if reached >= total))


def level_of_look(number: int) -> float:
    """The chance at or below which the `number`th look at the same prompts shows a gain. They add up to 5%."""
    return _FIRST_LOOK if number == 1 else (_ALL_LOOKS - _FIRST_LOOK) / (number * (number - 1))


def fewest_prompts(level: float) -> int:
    """The number of prompts that show a gain at this level if every one of them gains."""
    return ceil(-log2(level))
