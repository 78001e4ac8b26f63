"""What scores show. Verdicts, adaptive stopping and `compare` all ask here, so they cannot disagree.

Tasks that share trials count once, and an effect stands only if no scores in doubt could undo it.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest

from harness.stats import intervals
from harness.stats.intervals import Cells, Effect, Interval

LOWEST, HIGHEST = 1, 5
ANY_SCORE = (LOWEST, HIGHEST)

Table = Sequence[Sequence[int | None]]
"""For each task, one condition's scores in trial order. None is an unscored trial."""

Place = tuple[int, int, int]  # the indexes of a table, a task and a trial
Ranges = list[Interval]  # the least and the most that each trial of a cell might have scored


def sharing(tasks: int, trials: Iterable[tuple[int, Hashable]]) -> list[list[int]]:
    """The tasks in groups that have no trial in common. `trials` pairs each trial with a task that scores it."""
    group_of = list(range(tasks))
    first: dict[Hashable, int] = {}
    for task, trial in trials:
        own, other = group_of[task], group_of[first.setdefault(trial, task)]
        if own != other:
            group_of = [other if group == own else group for group in group_of]
    groups: dict[int, list[int]] = {}
    for task, group in enumerate(group_of):
        groups.setdefault(group, []).append(task)
    return list(groups.values())


@dataclass(frozen=True)
class Contrast:
    """A signed sum of means over the same tasks: by default, the treatment's less the baseline's."""

    tables: Sequence[Table]
    shared: Sequence[Sequence[int]] = ()  # from `sharing`; if empty, each task has trials of its own
    doubts: Mapping[Place, Interval] = field(default_factory=dict)  # what these scores might have been
    signs: Sequence[int] = (1, -1)
    widening: float = 1.0  # of the interval
    tail: float = intervals.TAIL  # that the interval leaves out on each side

    @cached_property
    def groups(self) -> Sequence[Sequence[int]]:
        return self.shared or [[task] for task in range(len(self.tables[0]))]

    @cached_property
    def weights(self) -> list[int]:
        """For each group, how many tasks it stands for in a mean."""
        return [len(group) for group in self.groups]

    @cached_property
    def cells(self) -> list[Cells]:
        """For each table and group, one value for each scored trial: its mean over the group's tasks."""
        return [[_pooled([table[task] for task in group]) for group in self.groups] for table in self.tables]

    @cached_property
    def interval(self) -> Interval | None:
        """The interval on these tasks, from the scores as they were given."""
        found = intervals.contrast(list(zip(self.signs, self.cells, strict=True)), self.weights, self.tail)
        if found is None:
            return None
        extra = (found[1] - found[0]) / 2 * (self.widening - 1)
        return found[0] - extra, found[1] + extra

    @property
    def apparent_effect(self) -> Effect:
        """The effect if unscored trials are ignored and every score is believed."""
        return intervals.effect(self.interval)

    @cached_property
    def effect(self) -> Effect:
        """The effect that stands."""
        apparent = self.apparent_effect
        if apparent == "inconclusive" or self._can_be_undone(1 if apparent == "helps" else -1):
            return "inconclusive"
        return apparent

    @property
    def may_hide_harm(self) -> bool:
        """Whether the first table has more scores in doubt than the second, and their worst would show harm."""
        first, second = (sum(low != high for cell in table for low, high in cell) for table in self._ranges)
        worst = intervals.contrast(
            list(zip(self.signs, self._at_worst(1), strict=True)), self.weights, self.tail
        )
        return first > second and intervals.effect(worst) == "hurts"

    @property
    def lowest(self) -> float | None:
        """The interval's lower end, for the worst that the trials in doubt might have scored."""
        if self.interval is None:
            return None
        return min(self.interval[0], self._least_clearance(1, enough=LOWEST - HIGHEST))

    def doubting(self, more: Mapping[Place, Interval]) -> "Contrast":
        return replace(self, doubts={**more, **self.doubts})

    def general_interval(self) -> Interval | None:
        """The 95% interval on other tasks like these. It also spans what the scores in doubt might have been."""
        complete = [task for task in zip(*self.cells, strict=True) if all(task)]
        if len(complete) < 2:
            return None
        versions = [complete]
        if self._is_in_doubt:
            versions += [list(zip(*self._at_worst(way), strict=True)) for way in (1, -1)]
        found = [
            intervals.across_tasks([self._signed(task) for task in tasks if all(task)]) for tasks in versions
        ]
        return min(low for low, _ in found), max(high for _, high in found)

    def _signed(self, task: Cells) -> float:
        return sum(sign * intervals.mean(cell) for sign, cell in zip(self.signs, task, strict=True))

    @property
    def _is_in_doubt(self) -> bool:
        return bool(self.doubts) or any(None in cell for table in self.tables for cell in table)

    @cached_property
    def _ranges(self) -> list[list[Ranges]]:
        """`cells`, with a range for every trial, scored or not."""

        def of_task(table: int, task: int) -> Iterator[Interval]:
            for trial, score in enumerate(self.tables[table][task]):
                yield ANY_SCORE if score is None else self.doubts.get((table, task, trial), (score, score))

        def of_group(table: int, group: Sequence[int]) -> Ranges:
            tasks = [list(of_task(table, task)) for task in group]
            lows, highs = (_pooled([[ends[end] for ends in task] for task in tasks]) for end in (0, 1))
            return list(zip(lows, highs, strict=True))

        return [[of_group(table, group) for group in self.groups] for table in range(len(self.tables))]

    def _at_worst(self, way: int) -> list[list[list[float]]]:
        """`cells`, with each score in doubt as bad as it could be for an effect in this direction."""
        return [
            [[ends[sign * way < 0] for ends in cell] for cell in cells]
            for sign, cells in zip(self.signs, self._ranges, strict=True)
        ]

    def _can_be_undone(self, way: int) -> bool:
        """Whether some scores for the trials in doubt would bring the interval to 0."""
        return self._is_in_doubt and self._least_clearance(way, enough=0) <= 0

    def _least_clearance(self, way: int, enough: float) -> float:
        """How far past 0 in this direction the interval stays, whatever the trials in doubt scored.

        A score at the other end of its range can do more harm than the worst, by spreading its cell. So the
        search starts from the worst scores, and changes one cell at a time while that brings the end closer.
        It stops once it is down to `enough`.
        """
        cells = self._at_worst(way)

        def clearance() -> float:
            found = intervals.contrast(list(zip(self.signs, cells, strict=True)), self.weights, self.tail)
            if found is None:
                return 0
            return way * sum(found) / 2 - self.widening * (found[1] - found[0]) / 2

        least, is_falling = clearance(), True
        while is_falling and least > enough:
            is_falling = False
            for table, ranges in zip(cells, self._ranges, strict=True):
                for group, cell in enumerate(ranges):
                    for other in _extremes(cell):
                        kept, table[group] = table[group], other
                        if (found := clearance()) < least:
                            least, is_falling = found, True
                        else:
                            table[group] = kept
        return least


def _pooled(tasks: Sequence[Sequence[float | None]]) -> list[float]:
    if len(tasks) == 1:
        return [score for score in tasks[0] if score is not None]
    trials = ([score for score in trial if score is not None] for trial in zip_longest(*tasks))
    return [intervals.mean(scores) for scores in trials if scores]


def _extremes(cell: Ranges) -> Iterator[list[float]]:
    """The cell with none, one, two and so on of its trials in doubt at their most, and the rest at their least."""
    fixed = [low for low, high in cell if low == high]
    loose = sorted((ends for ends in cell if ends[0] != ends[1]), key=sum, reverse=True)
    for raised in range(len(loose) + 1) if loose else ():
        yield [*fixed, *(high for _, high in loose[:raised]), *(low for _, low in loose[raised:])]
