"""Chance-corrected agreement between judges, on any numeric scale."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import fsum, sqrt
from typing import Literal, NamedTuple

Units = Iterable[Iterable[float | None]]
"""For each item, the scores that it was given. None is a missing score."""

Pairs = Iterable[tuple[float | None, float | None]]
"""For each item, the scores of the same two judges."""


class Coefficient(NamedTuple):
    """A value, or None and the reason why there is none."""

    value: float | None
    reason: str | None = None


def cohen_kappa(pairs: Pairs) -> Coefficient:
    both = _scored_twice(pairs)
    if reason := _why_undefined(both):
        return Coefficient(None, reason)
    first, second = Counter(a for a, _ in both), Counter(b for _, b in both)
    n, chance = len(both), sum(count * second[score] for score, count in first.items())
    return Coefficient((n * sum(a == b for a, b in both) - chance) / (n * n - chance))


def fleiss_kappa(units: Units) -> Coefficient:
    """Fleiss's kappa. Where items have different numbers of scores, each item still weighs the same."""
    items = _scored_twice(units)
    if reason := _why_undefined(items):
        return Coefficient(None, reason)
    shares: dict[float, float] = {}
    for scores in items:
        for score in scores:
            shares[score] = shares.get(score, 0) + 1 / (len(scores) * len(items))
    observed = fsum(_unequal_pairs(scores) / (len(scores) * (len(scores) - 1)) for scores in items)
    return Coefficient(1 - observed / len(items) / (1 - fsum(share**2 for share in shares.values())))


def krippendorff_alpha(
    units: Units, level: Literal["nominal", "ordinal", "interval"] = "ordinal"
) -> Coefficient:
    items = _scored_twice(units)
    if reason := _why_undefined(items):
        return Coefficient(None, reason)
    if level != "nominal":
        # The ordinal distance between two scores is the interval distance between their middle ranks.
        items = _ranked(items) if level == "ordinal" else _rescaled(items)
    distance = _unequal_pairs if level == "nominal" else lambda scores: len(scores) * _squares(scores)
    pooled = _pooled(items)
    observed = fsum(distance(scores) / (len(scores) - 1) for scores in items)
    return Coefficient(1 - observed * (len(pooled) - 1) / distance(pooled))


def icc_1_1(units: Units) -> Coefficient:
    """The one-way intraclass correlation, with the usual adjusted group size where items differ in size."""
    items = _scored_twice(units)
    if reason := _why_undefined(items):
        return Coefficient(None, reason)
    items = _rescaled(items)
    pooled = _pooled(items)
    n, mean = len(pooled), fsum(pooled) / len(pooled)
    between = fsum(len(scores) * (fsum(scores) / len(scores) - mean) ** 2 for scores in items)
    between /= len(items) - 1
    within = fsum(map(_squares, items)) / (n - len(items))
    size = (n - sum(len(scores) ** 2 for scores in items) / n) / (len(items) - 1)
    return Coefficient((between - within) / (between + (size - 1) * within))


def phi(pairs: Pairs) -> Coefficient:
    """The correlation of two judges who each use two values."""
    both = _scored_twice(pairs)
    if reason := _why_undefined(both):
        return Coefficient(None, reason)
    values = set(_pooled(both))
    if len(values) > 2:
        return Coefficient(None, "the scores take more than two values")
    n, high = len(both), max(values)
    first, second = sum(a == high for a, _ in both), sum(b == high for _, b in both)
    if not (0 < first < n and 0 < second < n):
        return Coefficient(None, "one of the two never varies")
    together = sum(a == b == high for a, b in both)
    return Coefficient((n * together - first * second) / sqrt(first * (n - first) * second * (n - second)))


def kish_n_eff(judges: int, mean_phi: float) -> Coefficient:
    """How many independent judges the panel is worth, given the mean correlation of their errors."""
    inflation = 1 + (judges - 1) * mean_phi
    if inflation < 1e-9:
        return Coefficient(None, "the judges offset each other so exactly that the formula does not apply")
    return Coefficient(judges / inflation)


def _scored_twice(units: Units) -> list[list[float]]:
    items = ([score for score in unit if score is not None] for unit in units)
    return [scores for scores in items if len(scores) > 1]


def _why_undefined(items: list[list[float]]) -> str | None:
    if len(items) < 2:
        return "fewer than 2 items have scores to compare"
    if len(set(_pooled(items))) == 1:
        return "every score is the same, so agreement cannot be told from chance"
    return None


def _pooled(items: list[list[float]]) -> list[float]:
    return [score for scores in items for score in scores]


def _ranked(items: list[list[float]]) -> list[list[float]]:
    ranks, below = {}, 0
    for score, count in sorted(Counter(_pooled(items)).items()):
        ranks[score] = below + count / 2
        below += count
    return [[ranks[score] for score in scores] for scores in items]


def _rescaled(items: list[list[float]]) -> list[list[float]]:
    """The scores on a scale from 0 to 1, where squares neither overflow nor vanish."""
    low, high = min(map(min, items)), max(map(max, items))
    return [[(score - low) / (high - low) for score in scores] for scores in items]


def _unequal_pairs(scores: Sequence[float]) -> float:
    return len(scores) ** 2 - sum(count**2 for count in Counter(scores).values())


def _squares(scores: Sequence[float]) -> float:
    mean = fsum(scores) / len(scores)
    return fsum((score - mean) ** 2 for score in scores)
