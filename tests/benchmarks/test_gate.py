"""The regression gate's error rates, and the two tests that it rests on."""

import random

import pytest

from harness.stats.gate import Tally, chance_of_so_few
from harness.stats.intervals import t_quantile
from tests.benchmarks.gate import measure, normal, real
from tests.support import shared


@pytest.mark.slow
@pytest.mark.parametrize(
    ("deviation", "skills", "power"),
    [(0.5, 1, 0.98), (1, 1, 0.8), (1, 10, 0.4), ("real", 1, 0.9), ("real", 10, 0.8)],
)
def test_the_gate_meets_its_targets(deviation, skills, power):
    draw = real(shared(""), 3) if deviation == "real" else normal(deviation, 3)
    red, caught, _ = measure(draw, skills, 5000 if skills == 1 else 1500, seed=1)
    assert red <= 0.05 and caught >= power


def test_any_quantile_and_the_exact_test_agree_with_scipy():
    from scipy import stats

    for df in (1, 2, 3.7, 12, 60, 199, 201):
        for tail in (0.3, 0.04, 0.015, 0.0015, 0.0001):
            assert t_quantile(df, tail) == pytest.approx(stats.t.isf(tail, df), rel=1e-5)
    rng = random.Random(1)
    for _ in range(50):
        own, other = (
            Tally(rng.randint(0, trials), trials) for trials in (rng.randint(1, 9), rng.randint(1, 9))
        )
        table = [[one.right, one.trials - one.right] for one in (own, other)]
        assert chance_of_so_few([(own, other)]) == pytest.approx(stats.fisher_exact(table, "less").pvalue)
    flips = [(Tally(0, 1), Tally(1, 1))] * 6 + [(Tally(1, 1), Tally(0, 1))] + [(Tally(1, 1), Tally(1, 1))] * 3
    assert chance_of_so_few(flips) == pytest.approx(stats.binomtest(1, 7, alternative="less").pvalue)
