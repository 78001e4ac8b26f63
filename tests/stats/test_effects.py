"""Shared trials, scores in doubt, and the interval for other tasks."""

import random
from itertools import product

import pytest

from harness.scoring.effects import Finding, Outcome
from harness.stats.effects import Contrast, sharing
from harness.suite.model import Task

T_2 = 4.3026527297  # for two degrees of freedom


def test_tasks_are_grouped_by_any_trial_that_they_share():
    assert sharing(5, [(0, "a"), (1, "b"), (2, "c"), (3, "b"), (3, "a")]) == [[0, 1, 3], [2], [4]]


def test_tasks_that_share_their_trials_have_the_interval_of_one():
    good, poor = [[5, 4, 4]], [[4, 3, 4]]
    assert Contrast([good * 6, poor * 6]).effect == "helps"
    shared = Contrast([good * 6, poor * 6], [range(6)])
    assert shared.interval == pytest.approx(Contrast([good, poor]).interval)
    assert (shared.effect, shared.general_interval()) == ("inconclusive", None)


def test_shared_tasks_keep_their_weight_in_the_delta():
    scores = Contrast([[[5] * 3] * 3 + [[1] * 3], [[1] * 3] * 4], [[0, 1, 2], [3]])
    variances = [0.25 / 3 * share**2 for share in (3 / 4, 3 / 4, 1 / 4, 1 / 4)]
    low, high = scores.interval
    assert (low + high) / 2 == pytest.approx(3)
    assert 2.57 < (high - low) / 2 / sum(variances) ** 0.5 < 2.78  # t, for 4 to 5 degrees of freedom


def test_an_effect_stands_just_when_every_completion_shows_it():
    rng, seen = random.Random(1), []
    while len(seen) < 150:
        tasks, trials = rng.randint(1, 3), rng.randint(3, 6)
        pools = rng.choices((3, 4, 5, 5), k=2), rng.choices((1, 1, 2, 3), k=2)
        tables = [[rng.choices(pool, k=trials) for _ in range(tasks)] for pool in rng.sample(pools, 2)]
        gaps = rng.sample(list(product(range(2), range(tasks), range(trials))), rng.randint(1, 3))

        def filled(scores):
            for (table, task, trial), score in zip(gaps, scores, strict=True):  # noqa: B023
                tables[table][task][trial] = score  # noqa: B023
            return Contrast(tables)  # noqa: B023

        if (apparent := filled([None] * len(gaps)).apparent_effect) != "inconclusive":
            stands = filled([None] * len(gaps)).effect == apparent
            completions = product(range(1, 6), repeat=len(gaps))
            assert stands == all(filled(scores).apparent_effect == apparent for scores in completions)
            seen.append(stands)
    assert 30 < sum(seen) < 120


def test_other_tasks_need_one_trial_each_and_vary_by_a_point_at_least():
    assert Contrast([[[5], [5], [5]], [[2], [2], [2]]]).general_interval() == pytest.approx(
        (3 - T_2 / 3**0.5, 3 + T_2 / 3**0.5)
    )
    assert Contrast([[[5], [3], [1]], [[1], [1], [1]]]).general_interval() == pytest.approx(
        (2 - T_2 * 2 / 3**0.5, 2 + T_2 * 2 / 3**0.5)
    )


def test_the_interval_for_other_tasks_allows_for_missing_scores():
    good, poor = [[5]] * 8, [[2]] * 4
    assert Contrast([good[:4], poor]).general_interval()[0] > 0
    assert Contrast([good, poor + [[None]] * 4]).general_interval()[0] < 0.2


def finding(own, other, prompt="Write it.", flags=None):
    """Three trials of one task. Each condition is its score and the rest of an outcome."""
    conditions = [
        [Outcome(0, score, f"{arm}{trial}", **rest) for trial in range(3)]
        for arm, (score, rest) in enumerate((own, other))
    ]
    return Finding([Task(prompt)], conditions, flags or {})


LOG, DECK = {"unseen": ["build.log (cut)"]}, {"unseen": ["out/deck.key (binary)"]}
PICTURES = {"unseen": ["memo.docx (without 2 pictures)"]}


@pytest.mark.parametrize(
    ("own", "other", "prompt", "effect"),
    [
        ((5, LOG), (2, LOG), "Build it.", "helps"),
        ((2, LOG), (5, LOG), "Build it.", "hurts"),
        ((5, PICTURES), (2, PICTURES), "Write memo.docx.", "helps"),
        ((5, LOG), (2, {}), "Build it.", "helps"),
        ((2, DECK), (5, {}), "Make slides.", "inconclusive"),
        ((5, {}), (2, DECK), "Make slides.", "inconclusive"),
        ((5, DECK), (2, {}), "Make deck.key.", "inconclusive"),
        ((5, DECK), (2, DECK), "Make deck.key.", "inconclusive"),
    ],
)
def test_unseen_work_withholds_only_an_effect_that_it_could_decide(own, other, prompt, effect):
    found = finding(own, other, prompt)
    assert found.effect == effect
    assert ("out/deck.key (binary)" in (found.withheld or "")) == (effect == "inconclusive")


@pytest.mark.parametrize(
    ("flags", "gain", "loss"),
    [
        ({}, "helps", "hurts"),
        ({"obstacles": ["no hooks"]}, "helps", "inconclusive"),
        ({"not_offered": ["one"]}, "helps", "inconclusive"),
        ({"obstacles": ["no hooks"], "baseline_obstructed": True}, "inconclusive", "inconclusive"),
        ({"contaminated": True}, "inconclusive", "inconclusive"),
        ({"comparable": False}, "inconclusive", "inconclusive"),
        ({"installs_differ": True}, "inconclusive", "inconclusive"),
    ],
)
def test_what_set_the_conditions_apart(flags, gain, loss):
    for own, other, effect in ((5, 2, gain), (2, 5, loss)):
        found = finding((own, {}), (other, {}), flags=flags)
        assert (found.effect, found.withheld is None) == (effect, effect != "inconclusive")


def test_a_flood_is_named():
    found = finding((1, {"ending": "flooded"}), (5, {}))
    assert found.effect == "inconclusive"
    assert "3 trial(s) that were stopped at 16 MB of output" in found.withheld
