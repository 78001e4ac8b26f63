"""Whether a treatment is better or worse than its previous self, from the trials of both."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from harness.scoring.activation import Decision
from harness.scoring.effects import Finding
from harness.scoring.row import Fields
from harness.stats import gate, intervals
from harness.stats.gate import Tally
from harness.stats.intervals import mean_of_known

_VERDICTS: dict[str, gate.Verdict] = {"helps": "better", "hurts": "worse", "inconclusive": "unclear"}
_RATES = {"true_positive_rate": True, "false_positive_rate": False}  # whether its prompts should load


class VersionsCompared(NamedTuple):
    """What some trials of the two versions show."""

    verdict: gate.Verdict
    is_plausible: bool  # a drop is not shown, and more trials may show one
    fields: Fields  # of a `Change`


def look_at_scores(finding: Finding) -> VersionsCompared:
    """The look at a finding of today's scores against the previous ones, made at the gate's tail."""
    contrast, verdict = finding.contrast, _VERDICTS[finding.effect]
    means = [
        tuple(mean_of_known(table[task]) for table in contrast.tables)
        for task in range(len(contrast.tables[0]))
    ]
    paired = [(now, previous) for now, previous in means if now is not None and previous is not None]
    delta = mean_of_known(now - previous for now, previous in paired)
    wide = replace(contrast, tail=gate.PLAUSIBLE).interval
    has_fallen = (delta or 0) < 0
    is_open = has_fallen and verdict == "unclear"
    unmeasured = finding.withheld if is_open else None
    if verdict == "unclear" and not unmeasured and contrast.may_hide_harm:
        unmeasured = finding.doubt
    if delta is None or (is_open and not contrast.interval):
        unmeasured = intervals.no_interval_reason(*contrast.cells)
    fields = {
        "score": mean_of_known(previous for _, previous in paired),
        "delta": delta,
        "interval": contrast.interval and list(contrast.interval),
        "confidence": contrast.interval and round(1 - 2 * contrast.tail, 6),
        "unmeasured": unmeasured,
        "tasks": [{"task": n, "previous": previous, "now": now} for n, (now, previous) in enumerate(means)],
    }
    return VersionsCompared(
        verdict, is_open and not finding.confound and (wide is None or wide[1] < 0), fields
    )


def look_at_rates(now: Sequence[Decision], previous: Sequence[Decision], tail: float) -> VersionsCompared:
    """The look at two versions' activation. Each rate is tested by itself, and a drop in either is a drop."""
    sides = [_sides(now, previous, expect) for expect in _RATES.values()]
    tail /= max(1, sum(bool(own) for own, _ in sides))

    def chance(*, of_drop: bool, at_worst: bool) -> float:
        """The least over the rates. `at_worst`, undecided trials speak against the change."""
        pairs = sides if of_drop else [(other, own) for own, other in sides]
        fills = (True, False) if at_worst else (None, None)
        tallies = ([_tallies(side, fill) for side, fill in zip(pair, fills, strict=True)] for pair in pairs)
        return min(gate.chance_of_so_few([(own[n], other[n]) for n in own]) for own, other in tallies)

    verdict: gate.Verdict = "unclear"
    apparent = chance(of_drop=True, at_worst=False)
    if chance(of_drop=True, at_worst=True) < tail:
        verdict = "worse"
    elif apparent >= gate.PLAUSIBLE and chance(of_drop=False, at_worst=True) < tail:
        verdict = "better"
    fields = _accuracy(now, previous) | {
        "rates": {
            name: {
                "previous": mean_of_known(d.activated for d in other),
                "now": mean_of_known(d.activated for d in own),
            }
            for name, (own, other) in zip(_RATES, sides, strict=True)
        }
    }
    if fields["delta"] is None or (verdict == "unclear" and apparent < tail):
        causes = [one.cause for one in (*now, *previous) if one.cause]
        fields["unmeasured"] = f"{len(causes)} undecided trial(s) could decide it: {causes[0]}"
    return VersionsCompared(verdict, verdict == "unclear" and apparent < gate.PLAUSIBLE, fields)


def _sides(now: Sequence[Decision], previous: Sequence[Decision], expect: bool) -> tuple[list[Decision], ...]:
    """Each version's trials of the prompts that should load, or should not. A repeated prompt counts once."""
    first = {one.sample.trial.key: one.sample.task for one in reversed(now) if one.sample.trial}
    repeats = {
        one.sample.task for one in now if one.sample.trial and first[one.sample.trial.key] != one.sample.task
    }
    return tuple(
        [d for d in side if d.expect == expect and d.sample.task not in repeats] for side in (now, previous)
    )


def _is_right(decision: Decision) -> bool | None:
    return None if decision.activated is None else decision.activated == decision.expect


def _tallies(decisions: Iterable[Decision], fill: bool | None) -> Mapping[int, Tally]:
    """Each prompt's tally. An undecided trial is right if `fill` is, and is left out if that is None."""
    found: dict[int, Tally] = defaultdict(lambda: Tally(0, 0))
    for decision in decisions:
        right, trials = found[decision.sample.task]
        if (mark := fill if decision.activated is None else _is_right(decision)) is not None:
            found[decision.sample.task] = Tally(right + mark, trials + 1)
    return found


def _accuracy(now: Sequence[Decision], previous: Sequence[Decision]) -> Fields:
    own, other = _tallies(now, None), _tallies(previous, None)
    after, before = (Tally(*map(sum, zip(*side.values(), strict=True))) for side in (own, other))
    interval = intervals.rate_change_interval(*before, *after)
    score, today = _share(before), _share(after)
    return {
        "score": score,
        "delta": None if score is None or today is None else today - score,
        "interval": interval and list(interval),
        "confidence": interval and 0.95,
        "tasks": [{"task": n, "previous": _share(other[n]), "now": _share(own[n])} for n in sorted(own)],
    }


def _share(tally: Tally) -> float | None:
    return tally.right / tally.trials if tally.trials else None
