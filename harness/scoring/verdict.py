"""A judged definition's verdict. It stands only if no scores for its unscored trials could change it."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from harness.scoring.samples import Scored, cells
from harness.stats import intervals, stopping
from harness.stats.intervals import Cells
from harness.suite.model import Definition


class Verdict(NamedTuple):
    status: str  # PASS, FAIL, SKIP or ERROR
    reason: str


def mean(table: Cells) -> Fraction | None:
    count = sum(map(len, table))
    return Fraction(sum(map(sum, table)), count) if count else None


def exact(gate: float) -> Fraction:
    """The number as the user wrote it: 0.1 is a tenth, not the float beside it."""
    return Fraction(str(gate))


def decide(
    definition: Definition, scored: Sequence[Scored], require_effect: bool, rule: stopping.Rule | None
) -> Verdict:
    treatment, baseline = definition.treatment.name, definition.baseline and definition.baseline.name

    def shortfall(treatment_fill: int | None, baseline_fill: int | None) -> str | None:
        with_skill = cells(definition, scored, treatment, treatment_fill)
        without = cells(definition, scored, baseline, baseline_fill) if baseline else []
        return _shortfall(definition, with_skill, without, require_effect, rule)

    unscored = [e for e in scored if e.score is None and e.sample.condition in (treatment, baseline)]
    score = mean(cells(definition, scored, treatment))
    note = f"; {len(unscored)} unscored, which could not change it" if unscored else ""
    if score is not None and (best := shortfall(5, 1)):
        return Verdict("FAIL", ((shortfall(None, None) or best) if unscored else best) + note)
    if errors := [task.error for task in definition.tasks if task.error]:
        return Verdict("ERROR", " ".join(errors))
    if score is None or (unscored and shortfall(1, 5)):
        total = sum(entry.sample.condition in (treatment, baseline) for entry in scored)
        return Verdict("ERROR", f"{len(unscored)} of {total} trials unscored: {main_cause(unscored)}")
    if not baseline:
        return Verdict("PASS", f"avg {float(score):.2f} >= threshold {definition.threshold:g}{note}")
    base = mean(cells(definition, scored, baseline))
    against = "unscored" if base is None else f"{float(base):.2f} delta={float(score - base):.2f}"
    return Verdict("PASS", f"{treatment}={float(score):.2f} {baseline}={against}{note}")


def _shortfall(
    definition: Definition,
    treatment: Cells,
    baseline: Cells,
    require_effect: bool,
    rule: stopping.Rule | None,
) -> str | None:
    score, base = mean(treatment), mean(baseline)
    if score is not None and score < exact(definition.threshold):
        return f"avg {_below(score, definition.threshold)} < threshold {definition.threshold:g}"
    if score is None or base is None:
        return None
    if score - base < exact(gate := definition.delta_threshold):
        return f"delta {_below(score - base, gate)} < delta_threshold {gate:g}"
    if require_effect:
        effect = intervals.effect(stopping.reported_interval(treatment, baseline, rule))
        if effect != "helps":
            return f"the effect is {effect}, and require_effect asks for helps"
    return None


def _below(value: Fraction, gate: float) -> str:
    """With enough digits that it does not look equal to the gate that it missed."""
    return next(
        (text for n in range(2, 8) if float(text := f"{float(value):.{n}f}") < gate), f"{float(value):g}"
    )


def main_cause(unscored: Sequence[Scored]) -> str:
    """The first cause is the fault itself; later ones are often only that the run then stopped calling."""
    causes = list(dict.fromkeys(entry.cause or "not run" for entry in unscored))
    return causes[0] + (
        f" (and {len(causes) - 1} other cause{'s' * (len(causes) > 2)})" if causes[1:] else ""
    )
