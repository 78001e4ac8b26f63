"""Whether a skill loads when it should, and only then. An undecided trial is outside both rates."""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from harness.errors import UsageError
from harness.scoring.checks import cannot_see
from harness.scoring.figures import loaded, rate
from harness.scoring.row import Fields, Gates
from harness.scoring.samples import Sample
from harness.scoring.verdict import Verdict, exact
from harness.suite.model import Definition

_PLAIN_WORDS = """about after all and any are before but can could does for from had has have help her here
his how into its just like make need not now off our out please should some than that the their them then
there these they this too use using want was were what when where which who why will with would you your"""


class Decision(NamedTuple):
    sample: Sample
    expect: bool
    activated: bool | None
    cause: str | None = None  # why it is undecided

    @property
    def result(self) -> str | None:
        if self.activated is None:
            return None
        return ("T" if self.activated == self.expect else "F") + ("P" if self.activated else "N")


def gates_from_environment() -> Gates:
    """The gates that ACTIVATION_TPR_GATE and ACTIVATION_FPR_GATE set, or else the defaults."""
    variables = {"tpr_min": "ACTIVATION_TPR_GATE", "fpr_max": "ACTIVATION_FPR_GATE"}
    return Gates(**{gate: _rate_in(name) for gate, name in variables.items() if os.environ.get(name)})


def _rate_in(variable: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= (value := float(os.environ[variable])) <= 1:
            return value
    raise UsageError(f'{variable} must be a number from 0 to 1, not "{os.environ[variable]}".')


def decide_trial(definition: Definition, sample: Sample) -> Decision:
    expect, trial = bool(definition.tasks[sample.task].expect_activation), sample.trial
    if trial is None:
        return Decision(sample, expect, None, sample.cause or "not run")
    if (activated := loaded(trial, definition.skill or "")) is not None:
        return Decision(sample, expect, activated)
    if not trial.sees("skills"):
        cause = cannot_see("skills")
    elif trial.cut_short:
        cause = f"cut short ({trial.head.ending}) with no load; a longer timeout would try it again"
    elif trial.head.missing:
        cause = f"the trace lacks the sub-agent run {trial.head.missing[0]}"
    else:
        cause = f"the agent reports that it does not have {definition.skill}"
    return Decision(sample, expect, None, cause)


def summarise(results: Iterable[tuple[bool, str | None]], gates: Gates) -> tuple[Verdict, Fields]:
    """The verdict and figures for each trial's expectation and result."""
    counts = Counter(result or expect for expect, result in results)
    tp, fn, tn, fp = (counts[name] for name in ("TP", "FN", "TN", "FP"))
    open_positive, open_negative = counts[True], counts[False]
    total, undecided = tp + fn + tn + fp, open_positive + open_negative
    figures = {
        "total": total,
        "tp": tp,
        "fp": fp,
        "tn": tn,
        "fn": fn,
        "unscored": undecided,
        **rate("true_positive_rate", tp, tp + fn),
        **rate("false_positive_rate", fp, fp + tn),
        "accuracy": (tp + tn) / total if total else None,
        "gates": gates.to_json(),
    }

    def shortfalls(more_tp: int, more_fp: int) -> list[str]:
        found = []
        positives, negatives = tp + fn + open_positive, fp + tn + open_negative
        if positives and Fraction(tp + more_tp, positives) < exact(gates.tpr_min):
            found.append(f"TPR {tp}/{tp + fn} < {gates.tpr_min:g}")
        if negatives and Fraction(fp + more_fp, negatives) > exact(gates.fpr_max):
            found.append(f"FPR {fp}/{fp + tn} > {gates.fpr_max:g}")
        return found

    if total and (missed := shortfalls(open_positive, 0)):
        return Verdict("FAIL", " and ".join(missed)), figures
    if not total or shortfalls(0, open_negative):
        return Verdict("ERROR", f"{undecided} of {total + undecided} trials undecided"), figures
    return Verdict("PASS", f"TPR {tp}/{tp + fn}, FPR {fp}/{fp + tn}"), figures


def advice(definition: Definition, decisions: Sequence[Decision], description: str) -> list[str]:
    """What to change, for each kind of wrong result."""
    missed = dict.fromkeys(one.sample.task for one in decisions if one.result == "FN")
    wrong = dict.fromkeys(str(one.sample.task) for one in decisions if one.result == "FP")
    found = []
    if missed and not any(decision.activated for decision in decisions):
        found.append(
            "nothing fired at all: the set-up may be the cause (check that the agent finds the skill), "
            "or always-on steering may already cover these prompts"
        )
    known = {word[:5] for word in _words(description)}
    for task in missed:
        if lacking := [word for word in _words(definition.tasks[task].prompt) if word[:5] not in known]:
            found.append(f"task {task} missed; the description lacks: {', '.join(lacking[:10])}")
    if tasks := ", ".join(wrong):
        found.append(
            f"the description is too broad: the skill also loaded for task {tasks}. Say what it is not for"
        )
    return found


def _words(text: str) -> list[str]:
    plain = set(_PLAIN_WORDS.split())
    return [word for word in dict.fromkeys(re.findall(r"[^\W\d_]{3,}", text.lower())) if word not in plain]
