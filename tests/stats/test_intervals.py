import subprocess
import sys

import pytest

from harness.stats.effects import Contrast
from harness.stats.intervals import effect, no_interval_reason, rate_change_interval, trials_to_settle, wilson


def delta_interval(treatment, baseline):
    return Contrast([treatment, baseline]).interval


def test_equal_scores_still_give_an_interval_with_width():
    reach = 2.7764451052 * (2 * 0.25 / 3) ** 0.5
    assert delta_interval([[5, 5, 5]], [[2, 2, 2]]) == pytest.approx((3 - reach, 3 + reach))
    assert no_interval_reason([[5, 5, 5]], [[2, 2, 2]]) is None


@pytest.mark.parametrize(
    ("treatment", "baseline", "reason"),
    [
        ([], [], "no scored trial"),
        ([[5, 5]], [[]], "no scored trial"),
        ([[5]] * 20, [[1]] * 20, "at least 2 scored trials"),
        ([[5, 5], [5]], [[1, 1], [1, 1]], "at least 2 scored trials"),
        ([[5, 5], []], [[1, 1], [1, 1]], "only one condition"),
    ],
)
def test_no_interval_has_a_reason(treatment, baseline, reason):
    assert delta_interval(treatment, baseline) is None
    assert reason in no_interval_reason(treatment, baseline)


def test_a_task_without_any_score_is_left_out():
    assert delta_interval([[5, 4], []], [[1, 2], []]) == delta_interval([[5, 4]], [[1, 2]])


def test_gaps_that_change_the_mix_of_tasks_are_no_effect():
    low, high = delta_interval([[5] * 10, [1] * 2], [[5] * 2, [1] * 10])
    assert low < 0 < (52 - 20) / 12 < high


@pytest.mark.parametrize(
    ("interval", "word"),
    [((0.1, 2), "helps"), ((-2, -0.1), "hurts"), ((0, 2), "inconclusive"), (None, "inconclusive")],
)
def test_effect(interval, word):
    assert effect(interval) == word


def test_trials_to_settle():
    # Variances 7/3 and 1, delta 5/3: the half-width is 1.70 at 6 trials and 1.53 at 7.
    assert trials_to_settle([[5, 4, 2]], [[1, 3, 2]], [1]) == 7
    assert trials_to_settle([[1, 3, 2]], [[5, 4, 2]], [1]) == 7
    assert trials_to_settle([[5]] * 4, [[2]] * 4, [1] * 4) == 2


@pytest.mark.parametrize("baseline", [[[1, 5] * 10], [[1, 5] * 9 + [1, 4]], [[]]])
def test_no_reasonable_number_of_trials_settles_a_tiny_delta(baseline):
    assert trials_to_settle([[1, 5] * 10], baseline, [1]) is None


def test_a_change_in_a_delta_has_the_noise_of_four_conditions():
    good, poor, signs = [[5, 5, 5]] * 2, [[2, 2, 2]] * 2, (1, -1, -1, 1)
    reach = 2.1199052992 * (8 * 0.25 / 3) ** 0.5 / 2
    assert Contrast([poor, good, good, poor], signs=signs).interval == pytest.approx((-6 - reach, -6 + reach))
    assert Contrast([poor, good, good, [[], []]], signs=signs).interval is None


def test_rates_at_their_edges():
    assert wilson(0, 0) is None
    assert wilson(0, 7)[0] == 0
    assert wilson(7, 7)[1] == 1
    assert rate_change_interval(0, 0, 1, 2) is None


def test_statistics_import_nothing_heavy():
    code = "import sys, harness.stats.stopping, harness.stats.reliability; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "scipy", "statistics"} & set(loaded.split())
