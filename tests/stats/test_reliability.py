import json
import random

import pytest

from harness.stats import agreement
from harness.stats.reliability import PROXY, reliability


def table(**columns):
    rows = enumerate(zip(*columns.values(), strict=True))
    return {
        f"i{n}": {judge: score for judge, score in zip(columns, row, strict=True) if score is not None}
        for n, row in rows
    }


def test_two_judges_get_cohen_and_more_get_fleiss():
    columns = {"a": [1, 1, 5, 5], "b": [1, 5, 5, 5]}
    two, three = reliability(table(**columns)), reliability(table(**columns, c=[1, 1, 5, 5]))
    assert (two["cohen_kappa"], two["fleiss_kappa"]) == (0.5, None)
    assert (three["cohen_kappa"], three["fleiss_kappa"]) == (None, pytest.approx(23 / 35))
    assert [pair["cohen_kappa"] for pair in three["pairs"]] == [0.5, 1, 0.5]


def test_phi_comes_with_kappa_and_only_on_binary_scores():
    assert reliability(table(a=[1, 1, 5, 5], b=[1, 5, 5, 5]))["pairs"][0]["phi"] == pytest.approx(3**-0.5)
    assert "phi" not in reliability(table(a=[1, 2, 5], b=[1, 5, 5]))["pairs"][0]
    assert agreement.phi([(1, 2), (3, 1)]).value is None


def test_a_shifted_judge_leans_and_lowers_the_icc():
    result = reliability(table(a=[1, 2, 3], b=[1, 2, 3], c=[3, 4, 5]))
    assert [judge["lean"] for judge in result["judges"].values()] == [-1, -1, 2]
    assert result["icc_1_1"] == pytest.approx(5 / 17)


def test_lean_compares_only_shared_items():
    assert reliability(table(a=[2, 2, 5], b=[2, 2, None]))["judges"]["a"]["lean"] == 0


def test_disputed_items_come_widest_first():
    disputed = reliability(table(a=[3, 3, 1], b=[3, 4, 5]))["disputed"]
    assert [(row["item"], row["spread"]) for row in disputed] == [("i2", 4), ("i1", 1)]


def test_fleiss_weighs_items_alike_when_scores_are_missing():
    # Observed agreement (1 + 1/3) / 2; shares 2/3 and 1/3.
    assert agreement.fleiss_kappa([[1, 1, None], [1, 2, 2], [2]]).value == pytest.approx(0.25)


def test_n_eff_comes_from_errors_and_votes_give_only_a_marked_proxy():
    rng = random.Random(1)
    truths = rng.choices((0, 1), k=3000)
    ratings = table(**{judge: [truth ^ (rng.random() < 0.1) for truth in truths] for judge in "abc"})
    blind, labelled = reliability(ratings), reliability(ratings, dict(zip(ratings, truths, strict=True)))
    assert (blind["n_eff"], blind["n_eff_proxy"]) == (None, pytest.approx(1.3, abs=0.05))
    assert (labelled["n_eff"], labelled["n_eff_proxy"]) == (pytest.approx(3, abs=0.2), None)
    assert PROXY in blind["notes"]
    assert labelled["judges"]["a"]["labels"]["cohen_kappa"] == pytest.approx(0.8, abs=0.03)


def test_a_unanimous_panel_can_be_wrong():
    result = reliability(table(a=[5, 5, 1], b=[5, 5, 1]), {"i0": 5, "i1": 1, "i2": 1, "other": 3})
    assert (result["cohen_kappa"], result["n_eff"]) == (1, 1)
    labels = result["labels"]
    assert (labels["unanimous"], labels["unanimous_wrong"], labels["unmatched"]) == (3, 1, ["other"])


def test_each_judge_has_its_own_consistency():
    repeats = table(a=[[1, 1], [5, 5]], b=[[1, 5], [5, 1]], c=[[1], [5]])
    judges = reliability(table(a=[1, 5], b=[1, 5], c=[1, 5]), repeats=repeats)["judges"]
    assert [judge["icc_1_1"] for judge in judges.values()] == [1, -1, None]


@pytest.mark.parametrize(
    ("ratings", "reason"),
    [
        ({}, "fewer than 2 items"),
        (table(a=[1, 2, 3]), "fewer than 2 items"),
        (table(a=[1], b=[2]), "fewer than 2 items"),
        (table(a=[0.1] * 3, b=[0.1] * 3, c=[0.1] * 3), "every score is the same"),
    ],
)
def test_undefined_statistics_are_null_with_a_reason(ratings, reason):
    result = reliability(ratings)
    assert {result[name] for name in ("cohen_kappa", "fleiss_kappa", "krippendorff_alpha", "icc_1_1")} == {
        None
    }
    assert reason in result["reasons"]["icc_1_1"]


def test_any_small_table_gives_json_in_which_every_null_statistic_has_a_reason():
    rng = random.Random(1)
    for _ in range(500):
        scale = rng.choice([(3,), (0, 1), (1, 2, 3, 4, 5), (1e-300, 2e-300), (-1e15, 0.1, 1e15)])
        size, judges = rng.randint(0, 5), "abcd"[: rng.randint(1, 4)]
        ratings = table(**{judge: rng.choices([*scale, *scale, None], k=size) for judge in judges})
        labels = rng.choice([None, {item: rng.choice(scale) for item in ratings if rng.random() < 0.8}])
        repeats = {item: {"a": rng.choices(scale, k=rng.randint(0, 3))} for item in ratings}
        result = json.loads(json.dumps(reliability(ratings, labels, repeats), allow_nan=False))
        parts = [result, *result["pairs"], *result["judges"].values()]
        for part in [*parts, *(part["labels"] for part in parts if part.get("labels"))]:
            nulls = {name for name, value in part.items() if value is None} - {"labels"}
            assert nulls == set(part["reasons"])
            assert all(part["reasons"].values())
            assert all(-1 - 1e-9 <= (part.get(name) or 0) <= 1 + 1e-9 for name in ("cohen_kappa", "phi"))
