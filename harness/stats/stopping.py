"""When an adaptive run has seen enough trials of a definition.

A verdict is settled when the rounds still allowed are very unlikely to change it. The constants below were
chosen by simulation; tests/benchmarks/simulate.py measures what they give.
"""

from math import ceil, log, sqrt
from typing import NamedTuple

from harness.stats.effects import ANY_SCORE, HIGHEST, LOWEST, Contrast, Table
from harness.stats.intervals import VARIANCE_FLOOR, Interval, squares, t_quantile

LONG_RULE, WIDENING = 10, 1.1
_ROUNDING = 1e-9


class Rule(NamedTuple):
    """The bounds and gates of an adaptive run."""

    trials: int
    max_trials: int  # at least `trials`
    threshold: float
    delta_threshold: float
    require_effect: bool


def stop_reason(scores: Contrast, rounds: int, rule: Rule) -> str | None:
    """Why to stop after `rounds` trials of every task in each condition, or None to run another round.

    `scores` has the treatment's table, and the baseline's if there is one.
    """
    if rounds >= rule.max_trials:
        return "max-trials" if rule.max_trials > rule.trials else "trials"
    fewest = min((len(cell) - cell.count(None) for table in scores.tables for cell in table), default=0)
    if fewest == 0:  # Extra rounds are for close calls, not for a task that never yields a score.
        return "trials" if rounds >= rule.trials else None
    if fewest >= min(2, rule.trials) and _settled(scores, rounds, rule):
        return "settled"
    return None


def widening(rule: Rule | None) -> float:
    """The factor by which an interval widens. A long rule has more chances to stop on a lucky streak."""
    return WIDENING if rule and rule.max_trials > LONG_RULE else 1.0


def _settled(scores: Contrast, rounds: int, rule: Rule) -> bool:
    treatment, *baseline = scores.tables
    cells = [cell for table in scores.cells for cell in table]
    # One imagined stray score keeps a few equal ones from looking certain. Where scores are all or nothing,
    # as checks make them, it strays across the whole scale.
    all_or_nothing = all({None, *ANY_SCORE}.issuperset(cell) for table in scores.tables for cell in table)
    stray = squares(ANY_SCORE) if all_or_nothing else 1
    variance = (sum(map(squares, cells)) + stray) / (sum(map(len, cells)) - len(cells) + 1)
    last = rule.max_trials
    count = len(treatment) * last
    draws = count * len(treatment) / sum(weight**2 for weight in scores.weights)  # fewer with shared trials
    drift = sqrt(variance * (last - rounds) / (draws * rounds))  # how far the final mean may yet move
    margin = _certainty(rounds, last) * drift
    low, high = _mean_bounds(treatment, rounds)
    passes, fails = _sides(low, high, rule.threshold, margin, count)
    if not baseline:
        return passes or fails

    base_low, base_high = _mean_bounds(baseline[0], rounds)
    low, high, margin = low - base_high, high - base_low, margin * sqrt(2)
    gains, falls_short = _sides(low, high, rule.delta_threshold, margin, count)
    passes, fails = passes and gains, fails or falls_short
    if not (passes or fails or rule.require_effect):
        return False

    # The final interval's half-width, for each unit of standard deviation.
    final = scores.widening * t_quantile(len(cells) * (last - 1)) * sqrt(2 / draws)
    claim = scores.effect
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


def _mean_bounds(table: Table, rounds: int) -> Interval:
    """The mean so far if every unscored trial had the lowest score, and if it had the highest."""
    count, given = len(table) * rounds, [score for cell in table for score in cell if score]
    missing = count - len(given)
    return (sum(given) + missing * LOWEST) / count, (sum(given) + missing * HIGHEST) / count
