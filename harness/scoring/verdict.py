"""A judged definition's verdict. It stands only if no scores for its unscored trials could change it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import combinations_with_replacement, product
from typing import NamedTuple

from harness.scoring import case_verdict
from harness.scoring.effects import finding_of
from harness.scoring.row import Fields
from harness.scoring.samples import ScoredSample, cells
from harness.stats import stopping
from harness.stats.effects import Contrast, Table
from harness.suite.model import Definition

_MOST_COMPLETIONS = 3125  # five unscored trials at the least


class Verdict(NamedTuple):
    status: str  # one of row.Status
    reason: str


def mean(table: Table) -> Fraction | None:
    scores = [score for cell in table for score in cell if score]
    return Fraction(sum(scores), len(scores)) if scores else None


def exact(gate: float) -> Fraction:
    """The number as the user wrote it: 0.1 is a tenth, not the float beside it."""
    return Fraction(str(gate))


def decide(
    definition: Definition,
    scored: Sequence[ScoredSample],
    require_effect: bool,
    rule: stopping.Rule | None,
    flags: Fields,
) -> Verdict:
    """The verdict. `flags` are the row's fields on its trials, which may bar the effect that it requires."""
    if definition.case_threshold is None:
        return _by_gates(definition, scored, require_effect, rule, flags)
    if error := definition.tasks[0].error:
        return Verdict("ERROR", error)
    if (passed := case_verdict.passes(definition, scored)) is None:
        unscored = [entry for entry in scored if entry.score is None]
        return Verdict("ERROR", f"{len(unscored)} of {len(scored)} trials unscored: {_main_cause(unscored)}")
    if passed and require_effect and definition.baseline:
        verdict = _by_gates(definition._replace(threshold=1), scored, require_effect, rule, flags)
        if verdict.status != "PASS":
            return verdict
    return Verdict("PASS" if passed else "FAIL", case_verdict.in_words(definition, scored, passed))


def _by_gates(
    definition: Definition,
    scored: Sequence[ScoredSample],
    require_effect: bool,
    rule: stopping.Rule | None,
    flags: Fields,
) -> Verdict:
    treatment, baseline = definition.treatment.name, definition.baseline and definition.baseline.name

    def shortfall(own: int | None, other: int | None) -> str | None:
        """The gate that is missed if the treatment's and the baseline's unscored trials get these scores."""
        with_skill = cells(definition, scored, treatment, own)
        return _shortfall(
            definition, with_skill, cells(definition, scored, baseline, other) if baseline else []
        )

    unscored = [e for e in scored if e.score is None and e.sample.condition in (treatment, baseline)]
    score = mean(cells(definition, scored, treatment))
    note = f"; {len(unscored)} unscored, which could not change it" if unscored else ""
    best, worst = shortfall(5, 1), shortfall(1, 5) if unscored else None
    withheld = None
    if require_effect and baseline and not best:
        finding = finding_of(definition, scored, rule, flags)
        if finding.effect != "helps":
            worst = f"the effect is {finding.effect}, and require_effect asks for helps"
            withheld = finding.confound if unscored else finding.withheld
            best = None if withheld or _could_pass(definition, finding.contrast) else worst
    if score is not None and best:
        return Verdict("FAIL", ((shortfall(None, None) or best) if unscored else best) + note)
    if errors := [task.error for task in definition.tasks if task.error]:
        return Verdict("ERROR", " ".join(errors))
    if withheld:
        return Verdict("ERROR", f"require_effect asks for helps, and no effect can be claimed: {withheld}")
    if score is None or worst:
        total = sum(entry.sample.condition in (treatment, baseline) for entry in scored)
        return Verdict("ERROR", f"{len(unscored)} of {total} trials unscored: {_main_cause(unscored)}")
    if not baseline:
        return Verdict("PASS", f"avg {float(score):.2f} >= threshold {definition.threshold:g}{note}")
    base = mean(cells(definition, scored, baseline))
    against = "unscored" if base is None else f"{float(base):.2f} delta={float(score - base):.2f}"
    return Verdict("PASS", f"{treatment}={float(score):.2f} {baseline}={against}{note}")


def _could_pass(definition: Definition, scores: Contrast) -> bool:
    """Whether some scores for the unscored trials would meet the gates and show `helps`, or too many to try.

    An extreme score also widens the interval, so the extremes are not the best case.
    """
    places = [(table, task) for table in scores.tables for task in range(len(table))]
    shared = {task for group in scores.groups if group[1:] for task in group}
    gaps = [(table[task].count(None), task in shared) for table, task in places]
    if math.prod(5**gap if in_order else math.comb(gap + 4, 4) for gap, in_order in gaps) > _MOST_COMPLETIONS:
        return True
    tasks = len(definition.tasks)
    for whole in product(*(_completions(table[task], task in shared) for table, task in places)):
        tables = whole[:tasks], whole[tasks:]
        if not _shortfall(definition, *tables) and replace(scores, tables=tables).apparent_effect == "helps":
            return True
    return False


def _completions(cell: Sequence[int | None], in_order: bool) -> Iterator[list[int]]:
    """The cell, for every way that its unscored trials could come out. Their order matters if they are shared."""
    gap, scale = cell.count(None), range(1, 6)
    for fills in product(scale, repeat=gap) if in_order else combinations_with_replacement(scale, gap):
        more = iter(fills)
        yield [score or next(more) for score in cell]


def _shortfall(definition: Definition, treatment: Table, baseline: Table) -> str | None:
    score, base = mean(treatment), mean(baseline)
    if score is not None and score < exact(definition.threshold):
        return f"avg {_below(score, definition.threshold)} < threshold {definition.threshold:g}"
    if score is None or base is None:
        return None
    if score - base < exact(gate := definition.delta_threshold):
        return f"delta {_below(score - base, gate)} < delta_threshold {gate:g}"
    return None


def _below(value: Fraction, gate: float) -> str:
    """The value with enough digits that it does not look equal to the gate that it missed."""
    texts = (f"{float(value):.{digits}f}" for digits in range(2, 8))
    return next((text for text in texts if float(text) < gate), f"{float(value):g}")


def _main_cause(unscored: Sequence[ScoredSample]) -> str:
    """The first cause, which is the fault itself. Later ones are often only that the run stopped calling."""
    first, *others = dict.fromkeys(entry.cause or "not run" for entry in unscored)
    return f"{first} (and {len(others)} other {'causes' if others[1:] else 'cause'})" if others else first
