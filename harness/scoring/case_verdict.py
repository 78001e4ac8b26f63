"""A case's verdict and figures by the rule of `claude plugin eval`."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from harness.scoring.graders.shares import Share, by_name, share_of
from harness.scoring.row import Fields
from harness.scoring.samples import ScoredSample
from harness.suite.model import Check, Condition, Definition

_AT_LIMIT = '"type":"step_limit"'  # as a record holds that event


def mean_share(definition: Definition, scored: Sequence[ScoredSample], condition: Condition) -> Share:
    graders = definition.tasks[0].checks
    shares = [
        share_of(graders, one.sample.checks) for one in scored if one.sample.condition == condition.name
    ]
    return Share(*(Fraction(sum(ends), len(shares)) for ends in zip(*shares, strict=True)))


def passes(definition: Definition, scored: Sequence[ScoredSample]) -> bool | None:
    """Whether the plugin's mean reaches the threshold. None where what has no data could decide it."""
    least, most = mean_share(definition, scored, definition.treatment)
    threshold = Fraction(str(definition.case_threshold))
    if not any(one.sample.trial for one in scored):
        return None
    return True if least >= threshold else False if most < threshold else None


def in_words(definition: Definition, scored: Sequence[ScoredSample], passed: bool) -> str:
    """The reason of a case's PASS or FAIL."""
    share = mean_share(definition, scored, definition.treatment)
    bound = "" if share.known is not None else "at least " if passed else "at most "
    value, threshold = float(share.least if passed else share.most), definition.case_threshold or 0
    shown = f"{value:.2f}" if passed or round(value, 2) < threshold else f"{value:g}"
    return f"case score {bound}{shown} {'>=' if passed else '<'} {threshold:g}"


def case_figures(definition: Definition, scored: Sequence[ScoredSample]) -> Fields:
    """A row's `plugin_eval`."""
    baseline = definition.baseline
    score = mean_share(definition, scored, definition.treatment).known
    without = mean_share(definition, scored, baseline).known if baseline else None
    return {
        "score": None if score is None else float(score),
        "without_score": None if without is None else float(without),
        "delta": None if score is None or without is None else float(score - without),
        "threshold": definition.case_threshold,
        "passed": passes(definition, scored),
        "at_max_turns": sum(
            bool(one.sample.trial and one.sample.trial.mentions(_AT_LIMIT)) for one in scored
        ),
        "graders": [_grader(check, definition, scored) for check in definition.tasks[0].checks],
    }


def _grader(check: Check, definition: Definition, scored: Sequence[ScoredSample]) -> Fields:
    outcomes = {}
    for condition in (definition.treatment,) if check.is_indicator else definition.conditions:
        own = (by_name(one.sample.checks) for one in scored if one.sample.condition == condition.name)
        counts = Counter(found.outcome if (found := one.get(check.spec["name"])) else None for one in own)
        decided = {outcome: counts[outcome] for outcome in ("passed", "failed")}
        outcomes[condition.name] = decided | {"no_data": counts.total() - sum(decided.values())}
    return {name: check.spec[name] for name in ("name", "type", "weight", "scored")} | {"trials": outcomes}
