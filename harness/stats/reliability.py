"""From judges' scores to the whole result of `agreement`, ready for JSON.

Any object in the result that holds statistics also holds `reasons`, which says why each null one is null.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from math import fsum
from typing import Any

from harness.stats import agreement
from harness.stats.agreement import Coefficient
from harness.stats.intervals import wilson

Ratings = Mapping[str, Mapping[str, float]]
"""For each item, each judge's score."""

Repeats = Mapping[str, Mapping[str, Sequence[float]]]
"""For each item, every score that each judge gave it, the first included."""

DISPUTED_ITEMS = 10
FEW_ITEMS = 30
NOT_CONFIDENCE = "Agreement is not confidence: judges share blind spots, and a unanimous panel can be wrong."
PROXY = (
    "n_eff_proxy comes from the judges' votes, not their errors. It understates a panel of accurate judges; "
    "give --labels for the real figure."
)


def reliability(
    ratings: Ratings, labels: Mapping[str, float] | None = None, repeats: Repeats | None = None
) -> dict[str, Any]:
    """How far the judges agree with each other, with `labels` (an item's true score), and with themselves."""
    ratings = {item: scores for item, scores in sorted(ratings.items()) if scores}
    judges = sorted({judge for table in (ratings, repeats or {}) for row in table.values() for judge in row})
    units = [list(scores.values()) for scores in ratings.values()]
    pairs = _pairs(ratings)
    panel = sorted({judge for scores in ratings.values() for judge in scores})
    binary = len({score for scores in units for score in scores} | set((labels or {}).values())) == 2
    compared = sum(len(scores) > 1 for scores in units)

    cohen = Coefficient(None, f"it is for exactly 2 judges, not {len(panel)}")
    fleiss = Coefficient(None, f"it is for 3 or more judges, not {len(panel)}")
    if len(panel) == 2:
        cohen = agreement.cohen_kappa(pairs.get((panel[0], panel[1]), ()))
    elif len(panel) > 2:
        fleiss = agreement.fleiss_kappa(units)

    notes = [NOT_CONFIDENCE]
    if 0 < compared < FEW_ITEMS:
        notes.append(f"With fewer than {FEW_ITEMS} items to compare, these figures are rough.")
    if labels is None:
        n_eff = Coefficient(None, "it needs labels, to tell the judges' errors")
        proxy = _n_eff(_votes(ratings), panel, "votes")
    else:
        n_eff = _n_eff(_errors(ratings, labels), panel, "errors")
        proxy = Coefficient(None, "labels were given")
    if proxy.value is not None:
        notes.append(PROXY)

    return {
        "items": len(ratings),
        "compared_items": compared,
        **_figures(
            cohen_kappa=cohen,
            fleiss_kappa=fleiss,
            krippendorff_alpha=agreement.krippendorff_alpha(units),
            icc_1_1=agreement.icc_1_1(units),
            n_eff=n_eff,
            n_eff_proxy=proxy,
        ),
        "judges": {judge: _judge(judge, ratings, labels, repeats, binary) for judge in judges},
        "pairs": [{"judges": list(two), **_compared(both, binary)} for two, both in sorted(pairs.items())],
        "disputed": _disputed(ratings),
        "labels": None if labels is None else _panel_against(labels, ratings, binary),
        "notes": notes,
    }


def _figures(**estimates: Coefficient) -> dict[str, Any]:
    reasons = {name: reason for name, (value, reason) in estimates.items() if value is None}
    return {**{name: estimate.value for name, estimate in estimates.items()}, "reasons": reasons}


def _pairs(ratings: Ratings) -> dict[tuple[str, str], list[tuple[float, float]]]:
    """For each two judges, in name order, their scores of the items that both scored."""
    pairs = defaultdict(list)
    for scores in ratings.values():
        for a, b in combinations(sorted(scores), 2):
            pairs[a, b].append((scores[a], scores[b]))
    return dict(pairs)


def _compared(both: Sequence[tuple[float, float]], binary: bool) -> dict[str, Any]:
    """How two columns of scores agree. `lean` is how much higher the first is."""
    estimates = {
        "cohen_kappa": agreement.cohen_kappa(both),
        "krippendorff_alpha": agreement.krippendorff_alpha(both),
        "lean": _mean([a - b for a, b in both], "no item has both scores"),
    }
    if binary:
        estimates["phi"] = agreement.phi(both)
    return {"items": len(both), **_figures(**estimates)}


def _judge(
    judge: str, ratings: Ratings, labels: Mapping[str, float] | None, repeats: Repeats | None, binary: bool
) -> dict[str, Any]:
    own = {item: scores[judge] for item, scores in ratings.items() if judge in scores}
    leans = [
        fsum(score - other for other in ratings[item].values()) / (len(ratings[item]) - 1)
        for item, score in own.items()
        if len(ratings[item]) > 1
    ]
    again = [row[judge] for row in (repeats or {}).values() if len(row.get(judge, ())) > 1]
    return {
        "items": len(own),
        "repeated_items": len(again),
        **_figures(
            mean=_mean(list(own.values()), "it scored no item"),
            lean=_mean(leans, "no other judge scored the same items"),
            icc_1_1=agreement.icc_1_1(again) if again else Coefficient(None, "it judged no item twice"),
        ),
        "labels": None if labels is None else _compared(_with_labels(own, labels), binary),
    }


def _panel_against(labels: Mapping[str, float], ratings: Ratings, binary: bool) -> dict[str, Any]:
    """The panel's score, which is the lower median, against the labels; and how often unanimity misled."""
    medians = {item: sorted(scores.values())[(len(scores) - 1) // 2] for item, scores in ratings.items()}
    unanimous = [
        medians[item] != labels[item]
        for item, scores in ratings.items()
        if item in labels and len(scores) > 1 and len(set(scores.values())) == 1
    ]
    interval = wilson(sum(unanimous), len(unanimous))
    match = _compared(_with_labels(medians, labels), binary)
    if interval is None:
        match["reasons"]["unanimous_wrong_interval"] = "the judges were unanimous on no labelled item"
    return {
        **match,
        "unmatched": sorted(set(labels) - set(ratings)),
        "unanimous": len(unanimous),
        "unanimous_wrong": sum(unanimous),
        "unanimous_wrong_interval": list(interval) if interval else None,
    }


def _with_labels(scores: Mapping[str, float], labels: Mapping[str, float]) -> list[tuple[float, float]]:
    return [(score, labels[item]) for item, score in scores.items() if item in labels]


def _disputed(ratings: Ratings) -> list[dict[str, Any]]:
    spreads = {item: max(scores.values()) - min(scores.values()) for item, scores in ratings.items()}
    widest = sorted((item for item in spreads if spreads[item]), key=lambda item: -spreads[item])
    return [
        {"item": item, "spread": spreads[item], "scores": dict(sorted(ratings[item].items()))}
        for item in widest[:DISPUTED_ITEMS]
    ]


def _errors(ratings: Ratings, labels: Mapping[str, float]) -> Ratings:
    return {
        item: {judge: score != labels[item] for judge, score in scores.items()}
        for item, scores in ratings.items()
        if item in labels
    }


def _votes(ratings: Ratings) -> Ratings:
    """Scores as high or low, split beside their median, since a table's scale has no known pass mark."""
    pooled = sorted(score for scores in ratings.values() for score in scores.values())
    higher = [score for score in pooled if score > pooled[0]]
    cut = max(pooled[len(pooled) // 2], higher[0]) if higher else 0
    return {item: {judge: score >= cut for judge, score in row.items()} for item, row in ratings.items()}


def _n_eff(marks: Ratings, panel: Sequence[str], what: str) -> Coefficient:
    if len(panel) < 2:
        return Coefficient(None, "it needs at least 2 judges")
    pairs, correlations = _pairs(marks), []
    for a, b in combinations(panel, 2):
        both = pairs.get((a, b), [])
        value = agreement.phi(both).value
        if value is None:
            cause = "they share fewer than 2 items" if len(both) < 2 else f"one judge's {what} never vary"
            return Coefficient(None, f"the {what} of {a} and {b} cannot be correlated: {cause}")
        correlations.append(value)
    return agreement.kish_n_eff(len(panel), fsum(correlations) / len(correlations))


def _mean(values: Sequence[float], reason: str) -> Coefficient:
    return Coefficient(fsum(values) / len(values)) if values else Coefficient(None, reason)
