"""Seeded random tables against scipy, statsmodels and krippendorff."""

import random
from statistics import variance

import pytest

from harness.stats import agreement, intervals
from harness.stats.effects import Contrast
from harness.stats.intervals import t_quantile


def close(value):
    return pytest.approx(value, abs=1e-9)


def tables(missing=0.0):
    rng = random.Random(1)
    for _ in range(40):
        judges, scale = rng.randint(2, 6), rng.choice([(0, 1), (1, 2, 3, 4, 5), (-2, 0.5, 3, 7, 10)])
        truths = [*scale, *rng.choices(scale, k=rng.randint(15, 40))]
        rows = [[rng.choice([truth, rng.choice(scale)]) for _ in range(judges)] for truth in truths]
        yield [[None if rng.random() < missing else score for score in row] for row in rows]


def test_t_quantile():
    from scipy.stats import t

    for df in [1.07**power for power in range(200)]:
        assert t_quantile(df) == close(t.ppf(0.975, df))


def test_one_task_above_the_floor_is_welchs_interval():
    from scipy.stats import ttest_ind

    rng = random.Random(2)
    for _ in range(30):
        a, b = ([1, 5, *rng.choices(range(1, 6), k=rng.randint(0, 9))] for _ in range(2))
        assert min(variance(a), variance(b)) > intervals.VARIANCE_FLOOR
        expected = ttest_ind(a, b, equal_var=False).confidence_interval()
        assert Contrast([[a], [b]]).interval == close(tuple(expected))


def test_rates():
    from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

    rng = random.Random(3)
    for _ in range(60):
        n, m = rng.randint(1, 30), rng.randint(1, 30)
        a, b = rng.randint(0, n), rng.randint(0, m)
        assert intervals.wilson(a, n) == close(proportion_confint(a, n, method="wilson"))
        expected = confint_proportions_2indep(b, m, a, n, method="newcomb")
        assert intervals.rate_change_interval(a, n, b, m) == close(expected)


def test_kappas():
    from statsmodels.stats.inter_rater import aggregate_raters, cohens_kappa, fleiss_kappa, to_table

    for table in tables():
        assert agreement.fleiss_kappa(table).value == close(fleiss_kappa(aggregate_raters(table)[0]))
        pairs = [row[:2] for row in table]
        assert agreement.cohen_kappa(pairs).value == close(cohens_kappa(to_table(pairs)[0]).kappa)


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
def test_alpha_with_missing_scores(level):
    import krippendorff
    import numpy

    for table in tables(missing=0.2):
        expected = krippendorff.alpha(numpy.array(table, dtype=float).T, level_of_measurement=level)
        assert agreement.krippendorff_alpha(table, level).value == close(expected)


@pytest.mark.parametrize("missing", [0, 0.2])
def test_icc_follows_from_the_one_way_anova(missing):
    from scipy.stats import f_oneway

    for table in tables(missing):
        groups = [[score for score in row if score is not None] for row in table]
        groups = [group for group in groups if len(group) > 1]
        sizes, f = [len(group) for group in groups], f_oneway(*groups).statistic
        size = (sum(sizes) - sum(n * n for n in sizes) / sum(sizes)) / (len(sizes) - 1)
        assert agreement.icc_1_1(table).value == close((f - 1) / (f + size - 1))


def test_phi():
    from scipy.stats import pearsonr

    for table in tables():
        a, b = ([int(row[judge] >= 1 + (max(map(max, table)) > 1)) for row in table] for judge in (0, 1))
        assert agreement.phi(zip(a, b, strict=True)).value == close(pearsonr(a, b).statistic)
