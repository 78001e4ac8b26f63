"""`ablate`'s targets, on fewer runs than the benchmark's."""

import pytest

from tests.benchmarks.ablation import confirming, searching


@pytest.mark.slow
def test_two_sections_among_32_are_found_with_few_calls():
    figures = searching(32, 1.5, 0.5, runs=300, seed=1)
    assert figures["calls"] <= 0.6 and figures["both found"] >= 0.9
    assert figures["filler needed"] <= 0.05 and figures["confirmed"] >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize(("deviation", "missing"), [(0.5, 0), (1, 0), (0.5, 0.5)])
def test_a_trim_that_lost_a_point_is_seldom_confirmed(deviation, missing):
    assert confirming(1, deviation, missing, runs=600, seed=1) <= 0.05
    assert confirming(0, deviation, missing, runs=200, seed=1) >= 0.8
