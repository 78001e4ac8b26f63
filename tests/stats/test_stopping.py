import random
from fractions import Fraction

import pytest

from harness.stats.effects import Contrast
from harness.stats.stopping import Rule, stop_reason, widening


def plan(trials, max_trials=0, threshold=4, delta_threshold=0.5, require_effect=False):
    return Rule(trials, max(trials, max_trials), threshold, delta_threshold, require_effect)


def first(treatment, baseline, rounds, plan, shared=()):
    tables = [[cell[:rounds] for cell in table] for table in (treatment, baseline) if table]
    return Contrast(tables, shared, widening=widening(plan))


def run(treatment, baseline, plan, shared=()):
    """The round and the reason at which a run stops. None is an unscored trial."""
    for rounds in range(1, plan.max_trials + 1):
        if reason := stop_reason(first(treatment, baseline, rounds, plan, shared), rounds, plan):
            return rounds, reason
    raise AssertionError("it went past max_trials")


@pytest.mark.parametrize("tasks", [1, 2, 6])
@pytest.mark.parametrize("without", [1, 2])
@pytest.mark.parametrize("chosen", [plan(10), plan(10, 30), plan(10, require_effect=True)])
def test_a_clear_skill_helps_after_half_the_trials_at_most(tasks, without, chosen):
    treatment, baseline = [[5] * 30] * tasks, [[without] * 30] * tasks
    rounds, reason = run(treatment, baseline, chosen)
    assert reason == "settled"
    assert 2 <= rounds <= 5
    assert first(treatment, baseline, rounds, chosen).effect == "helps"


def test_a_clear_verdict_needs_no_baseline():
    assert run([[2] * 10], None, plan(10)) == (2, "settled")
    assert run([[5] * 10] * 4, None, plan(10)) == (2, "settled")


def test_only_an_open_verdict_goes_past_trials():
    close, poor = [[3, 5] * 5], [[2] * 10]
    assert run(close, poor, plan(4)) == (4, "trials")
    assert run(close, poor, plan(4, 10)) == (10, "max-trials")
    assert run([[5] * 10], poor, plan(4, 10)) == (2, "settled")
    assert run(close, poor, plan(1)) == (1, "trials")


def test_require_effect_waits_for_the_effect():
    treatment, baseline = [[5, 4] * 10], [[4, 4] * 10]
    gates = {"threshold": 1, "delta_threshold": -2}
    assert run(treatment, baseline, plan(20, **gates)) == (2, "settled")
    rounds, _ = run(treatment, baseline, plan(20, require_effect=True, **gates))
    assert rounds > 10


def test_require_effect_gives_up_on_a_skill_that_cannot_show_one():
    same = [[4] * 10] * 4
    assert run(same, same, plan(10, threshold=1, delta_threshold=-2, require_effect=True))[1] == "settled"


def test_missing_scores_settle_nothing():
    poor = [[2] * 10]
    assert run([[5, 5] + [None] * 8], poor, plan(10)) == (2, "settled")
    assert run([[None, 5] * 5], poor, plan(10)) == (10, "trials")
    assert run([[5] * 10], [[None, None, None, 2] * 3], plan(10))[0] > 7
    assert run([[None] * 10], poor, plan(5)) == (5, "trials")


def test_a_task_that_never_scores_buys_no_extra_rounds():
    assert run([[5] * 10, [None] * 10], None, plan(3, 10)) == (3, "trials")


def test_only_long_plans_widen_the_interval():
    cells = [[5, 4, 5]], [[2, 3, 2]]
    low, high = first(*cells, 3, None).interval
    assert first(*cells, 3, plan(3, 10)).interval == (low, high)
    extra = (high - low) * 0.05
    assert first(*cells, 3, plan(3, 11)).interval == pytest.approx((low - extra, high + extra))
    assert first(*cells, 1, plan(1, 20)).interval is None


def test_tasks_that_share_their_trials_stop_no_sooner_than_one_of_them():
    good, poor = [[5, 4] * 5], [[3, 3] * 5]
    alone, _ = run(good, poor, plan(10))
    assert run(good * 6, poor * 6, plan(10))[0] < alone == run(good * 6, poor * 6, plan(10), [range(6)])[0]


def test_a_settled_verdict_stands_whatever_the_missing_scores_were():
    def passes(treatment, baseline, rounds, chosen, fill):
        def mean(cells, filler):
            return Fraction(sum(s or filler for cell in cells for s in cell[:rounds]), len(cells) * rounds)

        treated = mean(treatment, fill)
        return treated >= chosen.threshold and treated - mean(baseline, 6 - fill) >= chosen.delta_threshold

    rng, settled = random.Random(1), 0
    for _ in range(400):
        tasks, trials = rng.randint(1, 4), rng.randint(1, 8)
        chosen = plan(trials, rng.randint(1, 12), rng.choice([3, 3.75, 4]), rng.choice([0, 0.5]))
        pools = [[*rng.choices(range(1, 6), k=3) * 3, None] for _ in range(2)]
        treatment, baseline = ([rng.choices(pool, k=12) for _ in range(tasks)] for pool in pools)
        rounds, reason = run(treatment, baseline, chosen)
        assert rounds >= min(2, trials)
        if reason == "settled":
            settled += 1
            assert len({passes(treatment, baseline, rounds, chosen, fill) for fill in (1, 5)}) == 1
    assert settled > 100
