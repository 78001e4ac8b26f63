"""`tune`'s targets, and the test that they rest on."""

import random

import pytest

from harness.stats.paired import chance_of_such_a_gain, fewest_prompts, level_of_look
from tests.benchmarks.tune import EQUAL, GAIN, Scenario, measure


@pytest.mark.slow
@pytest.mark.parametrize("steady", [False, True])
def test_tune_meets_its_targets(steady):
    false, _, most_calls = measure(Scenario("", 20, EQUAL), steady, 500, seed=1)
    assert false <= 0.05 and most_calls <= 200
    assert measure(Scenario("", 40, (0.5,) * 6, tries=10), steady, 300, seed=1)[0] <= 0.05
    assert measure(Scenario("", 40, GAIN), steady, 300, seed=1)[0] >= 0.8


@pytest.mark.slow
def test_the_sign_flip_test_agrees_with_scipy():
    from scipy import stats

    rng = random.Random(1)
    for _ in range(30):
        gains = [rng.randint(-2, 3) for _ in range(rng.randint(2, 9))]
        theirs = stats.permutation_test([gains], sum, permutation_type="samples", alternative="greater")
        assert chance_of_such_a_gain(gains) == pytest.approx(theirs.pvalue)


def test_all_looks_share_five_percent_and_the_fewest_prompts_just_reach_each():
    assert 0.0499 < sum(map(level_of_look, range(1, 1000))) <= 0.05
    for level in map(level_of_look, range(1, 20)):
        need = fewest_prompts(level)
        assert chance_of_such_a_gain([3] * need) <= level < chance_of_such_a_gain([3] * (need - 1))
