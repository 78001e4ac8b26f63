"""A judged definition's verdict. It stands only if no scores for its unscored trials could change it."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import combinations_with_replacement, product
from typing import NamedTuple

from harness.scoring.samples import ScoredSample, cells
from harness.stats import intervals, stopping
from harness.stats.intervals import Cells
from harness.suite.model import Definition

_MOST_COMPLETIONS = 3125  # five unscored trials at the least


class Verdict(NamedTuple):
    status: str  # one of row.Status
    reason: str


def mean(table: Cells) -> Fraction | None:
    count = sum(map(len, table))
    return Fraction(sum(map(sum, table)), count) if count else None


def exact(gate: float) -> Fraction:
    """The number as the user wrote it: 0.1 is a tenth, not the float beside it."""
    return Fraction(str(gate))


def decide(
    definition: Definition, scored: Sequence[ScoredSample], require_effect: bool, rule: stopping.Rule | None
) -> Verdict:
    treatment, baseline = definition.treatment.name, definition.baseline and definition.baseline.name

    def shortfall(own: int | None, other: int | None, effect: bool = require_effect) -> str | None:
        """The gate that is missed if the treatment's and the baseline's unscored trials get these scores."""
        with_skill = cells(definition, scored, treatment, own)
        without = cells(definition, scored, baseline, other) if baseline else []
        return _shortfall(definition, with_skill, without, effect, rule)

    unscored = [e for e in scored if e.score is None and e.sample.condition in (treatment, baseline)]
    score = mean(cells(definition, scored, treatment))
    note = f"; {len(unscored)} unscored, which could not change it" if unscored else ""
    best, worst = shortfall(5, 1), shortfall(1, 5) if unscored else None
    if require_effect and baseline and unscored and not shortfall(5, 1, effect=False):
        # An extreme score also widens the interval, so the extremes are not the best and worst cases.
        completions = _completions(definition, scored, baseline)
        outcomes = [_shortfall(definition, *tables, True, rule) for tables in completions]
        best = best if outcomes and all(outcomes) else None
        worst = worst or next(filter(None, outcomes or (shortfall(1, 1), shortfall(5, 5))), None)
    if score is not None and best:
        return Verdict("FAIL", ((shortfall(None, None) or best) if unscored else best) + note)
    if errors := [task.error for task in definition.tasks if task.error]:
        return Verdict("ERROR", " ".join(errors))
    if score is None or worst:
        total = sum(entry.sample.condition in (treatment, baseline) for entry in scored)
        return Verdict("ERROR", f"{len(unscored)} of {total} trials unscored: {_main_cause(unscored)}")
    if not baseline:
        return Verdict("PASS", f"avg {float(score):.2f} >= threshold {definition.threshold:g}{note}")
    base = mean(cells(definition, scored, baseline))
    against = "unscored" if base is None else f"{float(base):.2f} delta={float(score - base):.2f}"
    return Verdict("PASS", f"{treatment}={float(score):.2f} {baseline}={against}{note}")


def _completions(
    definition: Definition, scored: Sequence[ScoredSample], baseline: str
) -> list[tuple[Cells, Cells]]:
    """Both conditions' scores, for every way that the unscored trials could come out, unless too many."""
    names, tasks = (definition.treatment.name, baseline), len(definition.tasks)
    known = [cell for name in names for cell in cells(definition, scored, name)]
    whole = [cell for name in names for cell in cells(definition, scored, name, 1)]
    gaps = [len(full) - len(cell) for cell, full in zip(known, whole, strict=True)]
    if math.prod(math.comb(gap + 4, 4) for gap in gaps) > _MOST_COMPLETIONS:
        return []
    options = (
        [[*cell, *more] for more in combinations_with_replacement(range(1, 6), gap)]
        for cell, gap in zip(known, gaps, strict=True)
    )
    return [(table[:tasks], table[tasks:]) for table in product(*options)]


def _shortfall(
    definition: Definition, treatment: Cells, baseline: Cells, needs_effect: bool, rule: stopping.Rule | None
) -> str | None:
    score, base = mean(treatment), mean(baseline)
    if score is not None and score < exact(definition.threshold):
        return f"avg {_below(score, definition.threshold)} < threshold {definition.threshold:g}"
    if score is None or base is None:
        return None
    if score - base < exact(gate := definition.delta_threshold):
        return f"delta {_below(score - base, gate)} < delta_threshold {gate:g}"
    if needs_effect:
        effect = intervals.effect(stopping.reported_interval(treatment, baseline, rule))
        if effect != "helps":
            return f"the effect is {effect}, and require_effect asks for helps"
    return None


def _below(value: Fraction, gate: float) -> str:
    """The value with enough digits that it does not look equal to the gate that it missed."""
    texts = (f"{float(value):.{digits}f}" for digits in range(2, 8))
    return next((text for text in texts if float(text) < gate), f"{float(value):g}")


def _main_cause(unscored: Sequence[ScoredSample]) -> str:
    """The first cause, which is the fault itself. Later ones are often only that the run stopped calling."""
    first, *others = dict.fromkeys(entry.cause or "not run" for entry in unscored)
    return f"{first} (and {len(others)} other {'causes' if others[1:] else 'cause'})" if others else first
