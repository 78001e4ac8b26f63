"""When an adaptive run has seen enough trials of a definition."""

from dataclasses import dataclass
from math import sqrt

from harness.stats.intervals import Cells, Interval, delta_interval, effect, squares

LOWEST, HIGHEST = 1, 5
CERTAINTY = 2.33


@dataclass(frozen=True)
class Plan:
    trials: int
    max_trials: int  # at least `trials`
    threshold: float
    delta_threshold: float
    require_effect: bool


def stop_reason(treatment: Cells, baseline: Cells | None, rounds: int, plan: Plan) -> str | None:
    """Why to stop after `rounds` trials of every task in each condition, or None to run another round."""
    if rounds >= plan.max_trials:
        return "max-trials" if plan.max_trials > plan.trials else "trials"
    cells = [*treatment, *(baseline or ())]
    fewest = min(map(len, cells), default=0)
    if fewest < min(2, plan.trials):
        return "trials" if rounds >= plan.trials and not fewest else None
    variance = (sum(map(squares, cells)) + 1) / (sum(map(len, cells)) - len(cells) + 1)
    last = plan.max_trials
    reach = CERTAINTY * sqrt(variance * (last - rounds) / (len(treatment) * last * rounds))
    low, high = _mean_bounds(treatment, rounds)
    passes, fails = low - reach > plan.threshold, high + reach < plan.threshold
    if baseline:
        base_low, base_high = _mean_bounds(baseline, rounds)
        passes = passes and low - base_high - reach * sqrt(2) > plan.delta_threshold
        fails = fails or high - base_low + reach * sqrt(2) < plan.delta_threshold
        if passes and plan.require_effect:
            passes = effect(reported_interval(treatment, baseline, plan)) == "helps"
    return "settled" if passes or fails else None


def reported_interval(treatment: Cells, baseline: Cells, plan: Plan | None) -> Interval | None:
    """The interval that a row shows; `plan` is None for a run of fixed length."""
    return delta_interval(treatment, baseline)


def _mean_bounds(cells: Cells, rounds: int) -> Interval:
    """The mean so far if every unscored trial had the lowest score, and if it had the highest."""
    count, total = len(cells) * rounds, sum(map(sum, cells))
    missing = count - sum(map(len, cells))
    return (total + missing * LOWEST) / count, (total + missing * HIGHEST) / count
