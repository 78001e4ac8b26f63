"""The targets for intervals and early stopping, on a smaller seeded run of the simulation."""

from statistics import fmean

import pytest

from tests.benchmarks.simulate import (
    FIXED,
    GRID,
    GROUPS,
    MODES,
    Mode,
    general_coverage,
    simulate,
    skillsbench_deltas,
    with_missing_scores,
    with_shared_trials,
)
from tests.support import shared

pytestmark = pytest.mark.slow


def test_the_grid_meets_its_targets():
    found = simulate(GRID, MODES, runs=500, seed=1)
    for mode, figures in found.items():
        assert figures["coverage"] >= 0.95, mode
        assert figures["worst_coverage"] >= 0.90, mode
        assert figures["differs"] <= 0.035, mode
    assert found[Mode(5, 5)]["saved"] >= 0.35
    assert found[Mode(10, 10)]["saved"] >= 0.50


def test_a_skill_that_does_nothing_is_rarely_said_to_have_an_effect():
    runs = 2000
    # A fixed run's true rate is close to 5%, so its estimate is allowed three standard errors.
    error = (0.05 * 0.95 / runs) ** 0.5
    for mode, figures in simulate(GROUPS["no-effect"], MODES, runs, seed=1).items():
        assert figures["false_effect"] <= 0.05 + (0 if mode.adaptive else 3 * error), mode


@pytest.mark.parametrize("mode", [*FIXED, Mode(10, 10)], ids=str)
@pytest.mark.parametrize(("rates_of", "runs"), [(with_shared_trials, 300), (with_missing_scores, 80)])
def test_shared_trials_and_missing_scores_make_no_false_effects(rates_of, runs, mode):
    rates = rates_of(mode, runs, seed=1)
    assert fmean(rates) <= 0.04
    assert max(rates) <= 0.05 + 3 * (0.05 * 0.95 / runs) ** 0.5


def test_the_interval_for_other_tasks_covers_real_deltas():
    deltas = skillsbench_deltas(shared("."))
    assert len(deltas) == 67
    for tasks in range(3, 21):
        assert general_coverage(deltas, tasks, runs=3000, seed=1, noisy=False) >= 0.93, tasks
