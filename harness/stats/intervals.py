"""95% intervals for deltas, changes between runs, and rates."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import exp, hypot, lgamma, log, log1p, pi, sqrt
from typing import Literal

Z_975 = 1.959963984540054
TAIL = 0.025  # of a 95% interval, on each side


@lru_cache(maxsize=4096)
def t_quantile(df: float, tail: float = TAIL) -> float:
    """The value that Student's t exceeds with the chance `tail`, which is below a half. `df` need not be whole."""
    z = Z_975 if tail == TAIL else _normal_quantile(tail)
    square = z**2
    terms = (
        (square + 1) / 4,
        ((5 * square + 16) * square + 3) / 96,
        (((3 * square + 19) * square + 17) * square - 15) / 384,
        ((((79 * square + 776) * square + 1482) * square - 1920) * square - 945) / 92160,
    )
    t = z * (1 + sum(term / df**power for power, term in enumerate(terms, 1)))
    if df > 200:  # The Cornish-Fisher series is already good to eight digits.
        return t
    scale = lgamma((df + 1) / 2) - lgamma(df / 2) - log(df * pi) / 2
    for _ in range(50):  # Newton's method; a 95% interval needs five steps at most.
        density = exp(scale - (df + 1) / 2 * log1p(t * t / df))
        beyond = density * t / df * _beta_fraction(df / 2, 0.5, df / (df + t * t))
        step = (beyond - tail) / density
        t += step
        if abs(step) < 1e-6:
            break
    return t


def _normal_quantile(tail: float) -> float:
    from statistics import NormalDist

    return -NormalDist().inv_cdf(tail)


def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function, by Lentz's method."""
    upper, lower = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    value = lower
    for m in range(1, 200):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for term in (even, odd):
            upper, lower = 1 + term / upper, 1 / (1 + term * lower)
            value *= upper * lower
        if abs(upper * lower - 1) < 1e-13:
            break
    return value


Cells = Sequence[Sequence[float]]
"""For each task, the scores of its scored trials. A task may have fewer than the others, or none."""

Interval = tuple[float, float]
Effect = Literal["helps", "hurts", "inconclusive"]

VARIANCE_FLOOR = 0.25  # Three equal scores on a five-point scale do not show that a fourth would match.
ASSUMED_VARIANCE = 1.0  # for planning only, where a single trial shows none
TASK_VARIANCE_FLOOR = 1.0  # Real deltas are lumpy, so a few tasks that agree say little of the next.
REASONABLE_TRIALS = 100


def contrast(
    terms: Sequence[tuple[int, Cells]], weights: Sequence[int], tail: float = TAIL
) -> Interval | None:
    """The interval for a signed sum of means on these tasks: Welch's t, stratified by task.

    A cell counts in its mean as often as its weight says, and its noise is that of one task.
    """
    if no_interval_reason(*(cells for _, cells in terms)):
        return None
    by_task = by_trial = 0.0
    spreads = []
    for sign, cells in terms:
        scored = [(weight, cell) for weight, cell in zip(weights, cells, strict=True) if cell]
        tasks, trials = sum(w for w, _ in scored), sum(w * len(cell) for w, cell in scored)
        by_task += sign * sum(w * mean(cell) for w, cell in scored) / tasks
        by_trial += sign * sum(w * sum(cell) for w, cell in scored) / trials
        spreads += [(w * w * _variance(cell), len(cell)) for w, cell in scored]
    half_width = _half_width(spreads, tasks, tail)
    # Rows weigh each scored trial alike, which with gaps mixes the tasks differently in each condition.
    # Spanning both weightings keeps the row's figure inside, and keeps that mix from passing for an effect.
    return min(by_task, by_trial) - half_width, max(by_task, by_trial) + half_width


def across_tasks(deltas: Sequence[float]) -> Interval:
    """The interval for the delta on other tasks like these two or more: Student's t over their deltas."""
    count = len(deltas)
    half_width = t_quantile(count - 1) * sqrt(max(squares(deltas) / (count - 1), TASK_VARIANCE_FLOOR) / count)
    return mean(deltas) - half_width, mean(deltas) + half_width


def effect(interval: Interval | None) -> Effect:
    if interval is None or interval[0] <= 0 <= interval[1]:
        return "inconclusive"
    return "helps" if interval[0] > 0 else "hurts"


def trials_to_settle(treatment: Cells, baseline: Cells, weights: Sequence[int]) -> int | None:
    """The number of trials for each task at which today's delta and spread would give a clear effect."""
    pairs = [(w, pair) for w, *pair in zip(weights, treatment, baseline, strict=True) if all(pair)]
    if not pairs:
        return None
    tasks = sum(w for w, _ in pairs)
    delta = abs(sum(w * (mean(treated) - mean(untreated)) for w, (treated, untreated) in pairs)) / tasks
    cells = [(w, cell) for w, pair in pairs for cell in pair]
    variances = [w * w * (_variance(cell) if len(cell) > 1 else ASSUMED_VARIANCE) for w, cell in cells]
    counts = range(min(len(cell) for _, cell in cells) + 1, REASONABLE_TRIALS + 1)
    first = bisect_left(
        counts, True, key=lambda n: _half_width([(variance, n) for variance in variances], tasks) < delta
    )
    return counts[first] if first < len(counts) else None


def smallest_effect(conditions: Sequence[Cells], weights: Sequence[int], trials: int) -> float:
    """The delta that two or more trials of each task would show 4 times in 5, at these scores' spread."""
    spreads = [
        (w * w * (_variance(cell) if len(cell) > 1 else ASSUMED_VARIANCE), trials)
        for cells in conditions
        for w, cell in zip(weights, cells, strict=True)
    ]
    return sum(_half_width(spreads, sum(weights), tail) for tail in (TAIL, 0.2))


def wilson(successes: float, n: float) -> Interval | None:
    """Wilson's interval for a rate; None without trials."""
    if n <= 0 or not 0 <= successes <= n:
        return None
    square = Z_975**2
    centre = (successes + square / 2) / (n + square)
    half_width = Z_975 * sqrt(successes * (n - successes) / n + square / 4) / (n + square)
    return (centre - half_width if successes else 0.0, centre + half_width if successes < n else 1.0)


def rate_change_interval(
    before_successes: int, before_n: int, after_successes: int, after_n: int
) -> Interval | None:
    """The interval for the later rate less the earlier: Newcombe's combination of two Wilson intervals."""
    first, second = wilson(before_successes, before_n), wilson(after_successes, after_n)
    if first is None or second is None:
        return None
    before, after = before_successes / before_n, after_successes / after_n
    return (
        after - before - hypot(after - second[0], first[1] - before),
        after - before + hypot(second[1] - after, before - first[0]),
    )


def squares(cell: Sequence[float]) -> float:
    """The sum of squared distances from the cell's mean."""
    return sum([score * score for score in cell]) - sum(cell) ** 2 / len(cell)


def no_interval_reason(*groups: Cells) -> str | None:
    """Why these conditions' scores give no interval, if they give none."""
    if not all(any(cells) for cells in groups):
        return "a condition has no scored trial"
    counts = [len(cell) for task in zip(*groups, strict=True) if any(task) for cell in task]
    if min(counts) == 0:
        return "a task was scored in only one condition"
    if min(counts) == 1:
        return "an interval needs at least 2 scored trials of each task in each condition"
    return None


def _half_width(spreads: Sequence[tuple[float, int]], tasks: int, tail: float = TAIL) -> float:
    """Half the interval's width, from each cell's variance and count."""
    total = sum(variance / n for variance, n in spreads)
    df = total**2 / sum((variance / n) ** 2 / (n - 1) for variance, n in spreads)
    return t_quantile(df, tail) * sqrt(total) / tasks


def mean(cell: Sequence[float]) -> float:
    return sum(cell) / len(cell)


def mean_of_known(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are not None, if there are any."""
    known = [value for value in values if value is not None]
    return mean(known) if known else None


def _variance(cell: Sequence[float]) -> float:
    return max(squares(cell) / (len(cell) - 1), VARIANCE_FLOOR)
