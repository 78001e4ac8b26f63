"""Published worked examples."""

import pytest

from harness.stats import agreement
from harness.stats.effects import Contrast
from harness.stats.intervals import t_quantile, wilson


def cohen(confusion):
    pairs = [(a, b) for a, row in enumerate(confusion) for b, count in enumerate(row) for _ in range(count)]
    return agreement.cohen_kappa(pairs).value


def fleiss(subjects_by_category_counts):
    units = [[c for c, count in enumerate(row) for _ in range(count)] for row in subjects_by_category_counts]
    return agreement.fleiss_kappa(units).value


def alpha(coders_by_units, level):
    return agreement.krippendorff_alpha(zip(*coders_by_units, strict=True), level).value


STATISTICS = {
    "cohen_kappa": cohen,
    "fleiss_kappa": fleiss,
    "krippendorff_alpha": alpha,
    "icc_1_1": lambda targets_by_judges: agreement.icc_1_1(targets_by_judges).value,
    "phi": lambda a, b: agreement.phi(zip(a, b, strict=True)).value,
    "kish_n_eff": lambda k, mean_phi: agreement.kish_n_eff(k, mean_phi).value,
    "wilson_95": wilson,
}


@pytest.mark.parametrize("statistic", STATISTICS)
def test_published_values(reference, statistic):
    cases = [case for case in reference["published"] if case["statistic"] == statistic]
    assert cases
    for case in cases:
        value = STATISTICS[statistic](**case["data"])
        assert value == pytest.approx(case["expected"], abs=case["tolerance"]), case["id"]
        assert value == pytest.approx(case["computed"], abs=1e-9), case["id"]


def test_delta_intervals(reference):
    for case in reference["computed_not_published"]["stratified_welch_variance_floor_quarter"]:
        assert Contrast([case["with_skill"], case["baseline"]]).interval == pytest.approx(
            case["interval"], abs=1e-9
        )


def test_t_quantiles(reference):
    for df, value in reference["computed_not_published"]["t_975"].items():
        assert t_quantile(float(df)) == pytest.approx(value, abs=1e-9)
