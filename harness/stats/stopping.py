"""When an adaptive run has seen enough trials of a definition.

A verdict is settled when the rounds still allowed are very unlikely to change it. The constants below were
chosen by simulation; tests/benchmarks/simulate.py measures what they give.
"""

from math import ceil, log, sqrt
from typing import NamedTuple

from harness.stats.intervals import VARIANCE_FLOOR, Cells, Interval, delta_interval, effect, squares, t_975

LOWEST, HIGHEST = 1, 5
LONG_RULE, WIDENING = 10, 1.1
_ROUNDING = 1e-9


class Rule(NamedTuple):
    """The bounds and gates of an adaptive run."""

    trials: int
    max_trials: int  # at least `trials`
    threshold: float
    delta_threshold: float
    require_effect: bool


def stop_reason(treatment: Cells, baseline: Cells | None, rounds: int, rule: Rule) -> str | None:
    """Why to stop after `rounds` trials of every task in each condition, or None to run another round."""
    if rounds >= rule.max_trials:
        return "max-trials" if rule.max_trials > rule.trials else "trials"
    fewest = min(map(len, [*treatment, *(baseline or ())]), default=0)
    if fewest == 0:  # Extra rounds are for close calls, not for a task that never yields a score.
        return "trials" if rounds >= rule.trials else None
    if fewest >= min(2, rule.trials) and _settled(treatment, baseline, rounds, rule):
        return "settled"
    return None


def reported_interval(treatment: Cells, baseline: Cells, rule: Rule | None) -> Interval | None:
    """The interval that a row shows; `rule` is None for a run of fixed length."""
    interval = delta_interval(treatment, baseline)
    if interval is None:
        return None
    extra = (interval[1] - interval[0]) / 2 * (_widening(rule) - 1)
    return interval[0] - extra, interval[1] + extra


def _settled(treatment: Cells, baseline: Cells | None, rounds: int, rule: Rule) -> bool:
    cells = [*treatment, *(baseline or ())]
    # One imagined stray score keeps a few equal ones from looking certain. Where scores are all or nothing,
    # as checks make them, it strays across the whole scale.
    all_or_nothing = set().union(*cells) <= {LOWEST, HIGHEST}
    stray = squares((LOWEST, HIGHEST)) if all_or_nothing else 1
    variance = (sum(map(squares, cells)) + stray) / (sum(map(len, cells)) - len(cells) + 1)
    last = rule.max_trials
    count = len(treatment) * last
    drift = sqrt(variance * (last - rounds) / (count * rounds))  # how far the final mean may yet move
    margin = _certainty(rounds, last) * drift
    low, high = _mean_bounds(treatment, rounds)
    passes, fails = _sides(low, high, rule.threshold, margin, count)
    if not baseline:
        return passes or fails

    base_low, base_high = _mean_bounds(baseline, rounds)
    low, high, margin = low - base_high, high - base_low, margin * sqrt(2)
    gains, falls_short = _sides(low, high, rule.delta_threshold, margin, count)
    passes, fails = passes and gains, fails or falls_short
    if not (passes or fails or rule.require_effect):
        return False

    # The final interval's half-width, for each unit of standard deviation.
    final = _widening(rule) * t_975(len(cells) * (last - 1)) * sqrt(2 / count)
    claim = effect(reported_interval(treatment, baseline, rule))
    # Stopping favours extreme deltas, so an effect is claimed early only if it too looks likely to last.
    if claim != "inconclusive" and max(low, -high) - margin <= final * sqrt(max(variance, VARIANCE_FLOOR)):
        return False
    if rule.require_effect and claim != "helps":
        return fails or high + margin < final * sqrt(VARIANCE_FLOOR)
    return passes or fails


def _certainty(rounds: int, last: int) -> float:
    """How many standard errors count as settled: more for a long rule, which looks often, and early on."""
    return 2.25 + 0.25 * log(last / 10) + 0.5 * (0.4 - rounds / last)


def _sides(low: float, high: float, gate: float, margin: float, count: int) -> tuple[bool, bool]:
    """Whether a mean between `low` and `high` is, and will stay, over its gate; and the same for under."""
    # A total of `count` scores is whole, so the real border is halfway between two totals.
    border = (ceil(gate * count - _ROUNDING) - 0.5) / count
    return low > max(border + margin, gate + _ROUNDING), high < min(border - margin, gate - _ROUNDING)


def _mean_bounds(cells: Cells, rounds: int) -> Interval:
    """The mean so far if every unscored trial had the lowest score, and if it had the highest."""
    count, total = len(cells) * rounds, sum(map(sum, cells))
    missing = count - sum(map(len, cells))
    return (total + missing * LOWEST) / count, (total + missing * HIGHEST) / count


def _widening(rule: Rule | None) -> float:
    """The factor by which an interval widens. A long rule has more chances to stop on a lucky streak."""
    return WIDENING if rule and rule.max_trials > LONG_RULE else 1.0
