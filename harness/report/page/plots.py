"""Where things stand in the page's plots, as percentages, so that a plot fits any width."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from harness.scoring.row import Row

_LARGEST_DELTA = 4  # scores run from 1 to 5
_MARGIN = 4


class Axis(NamedTuple):
    low: int
    high: int

    @property
    def ticks(self) -> range:
        if self.high - self.low <= 5:
            return range(self.low, self.high + 1)
        return range(self.low + self.low % 2, self.high + 1, 2)

    def at(self, value: float) -> str:
        share = min(1.0, max(0.0, (value - self.low) / (self.high - self.low)))
        return f"{_MARGIN + share * (100 - 2 * _MARGIN):.2f}%"


SCORES, RATES = Axis(1, 5), Axis(0, 1)


def delta_axis(rows: Iterable[Row]) -> Axis:
    """Whole points that hold every delta, interval and gate, with room on both sides of zero."""
    values = [-1.0, 1.0]
    for row in rows:
        if row.delta is not None:
            values += [row.delta, row.delta_threshold or 0, *(row.delta_interval or ())]
    return Axis(max(-_LARGEST_DELTA, math.floor(min(values))), min(_LARGEST_DELTA, math.ceil(max(values))))
