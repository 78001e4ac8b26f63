"""Two runs, row by row: which verdicts and figures changed, and what makes the two hard to compare."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.analysis.outcomes import Outcome
from harness.scoring.status import is_unmeasured
from harness.stats import intervals
from harness.stats.intervals import Interval

GROUPS = {
    "new_failures": "New failures",
    "known_gaps": "Known gaps",
    "gaps_now_passing": "Known gaps that now pass",
    "fixes": "Fixes",
    "still_failing": "Still failing",
    "not_compared": "Not compared",
    "added": "New, and passing",
    "still_passing": "Still passing",
}
_RATES = {"true_positive_rate": ("tp", "fn"), "false_positive_rate": ("fp", "tn")}


class FigureChange(NamedTuple):
    measure: str  # score, delta, true_positive_rate or false_positive_rate
    before: float
    after: float
    interval: Interval | None  # 95%, for after less before

    @property
    def within_noise(self) -> bool | None:
        """None where the trials are too few, or the tasks too different, to tell."""
        return self.interval and intervals.effect(self.interval) == "inconclusive"


class Pair(NamedTuple):
    before: Outcome | None
    after: Outcome | None

    @property
    def either(self) -> Outcome:
        found = self.after or self.before
        assert found
        return found

    @property
    def group(self) -> str:
        before, after = self
        if after is None or not after.measured:
            return "not_compared"
        if after.status == "FAIL" and after.known_gap:
            return "known_gaps"
        was = before and before.status
        if after.status == "FAIL":  # a gate lets a failure through only where the base shows it too
            return "still_failing" if was == "FAIL" else "new_failures"
        if before and not before.measured:
            return "not_compared"
        if was == "FAIL" and before:
            return "gaps_now_passing" if after.known_gap or before.known_gap else "fixes"
        return "gaps_now_passing" if after.known_gap else "still_passing" if before else "added"

    def changes(self) -> list[FigureChange]:
        before, after = self
        if not (before and after and before.measured and after.measured):
            return []
        then, now = before.figures(), after.figures()
        return [
            FigureChange(measure, old, new, _interval(measure, before, after))
            for measure, new in now.items()
            if new is not None and (old := then.get(measure)) is not None and old != new
        ]


class Comparison(NamedTuple):
    pairs: list[Pair]
    side_by_side: bool  # the runs are of different adapters, so rows were joined on id alone
    warnings: dict[str, list[str]]  # each with the ids that it concerns
    partial: bool = False  # the newer run may lack rows, and so failures

    def group(self, name: str) -> list[Pair]:
        return [pair for pair in self.pairs if pair.group == name]

    @property
    def shared(self) -> int:
        """How many definitions have a verdict in both runs."""
        return sum(all(side and side.measured for side in pair) for pair in self.pairs)

    @property
    def exit_code(self) -> int:
        if self.group("new_failures"):
            return 1
        now = [after for _, after in self.pairs if after]
        lacking = any(is_unmeasured(after.row) for after in now) or self.partial
        return 2 if lacking or not any(after.measured for after in now) else 0


def compare(base: Sequence[Outcome], run: Sequence[Outcome]) -> Comparison:
    across = {o.adapter for o in base}.isdisjoint(o.adapter for o in run)
    left = {(o.id, o.adapter): o for o in base}
    partners: dict[int, Outcome] = {}
    for same in (_same_id, _same_without_id):
        for position, after in enumerate(run):
            if position not in partners:
                fitting = [
                    k for k, o in left.items() if (across or o.adapter == after.adapter) and same(o, after)
                ]
                if fitting:
                    partners[position] = left.pop(max(fitting, key=lambda key: left[key].measured))
    pairs = [Pair(partners.get(position), after) for position, after in enumerate(run)]
    pairs += [Pair(before, None) for before in left.values()]
    warnings: dict[str, list[str]] = {}
    for before, now in pairs:
        if before and now and before.measured and now.measured:
            for warning in _differences(before, now):
                warnings.setdefault(warning, []).append(now.id)
    return Comparison(pairs, across and bool(base and run), warnings)


def _same_id(first: Outcome, second: Outcome) -> bool:
    return first.id == second.id


def _same_without_id(first: Outcome, second: Outcome) -> bool:
    """The bash harness gave activation trials only a skill, and its earliest rows only a name."""
    rows = first.row, second.row
    if any(row.get("synthesised") for row in rows):
        return first.activation and second.activation and rows[0].get("skill") == rows[1].get("skill")
    return any(row.get("without_id") for row in rows) and rows[0]["name"] == rows[1]["name"]


def _interval(measure: str, before: Outcome, after: Outcome) -> Interval | None:
    if not _same_prompts(before, after):
        return None
    if measure in _RATES:
        hit, miss = _RATES[measure]
        (a, b), (c, d) = ((side.row.get(hit) or 0, side.row.get(miss) or 0) for side in (before, after))
        return intervals.rate_change_interval(a, a + b, c, c + d)
    treatments = before.cells(before.treatment), after.cells(after.treatment)
    baselines = before.cells(before.baseline), after.cells(after.baseline)
    reused = _baseline_trials(before) == _baseline_trials(after) != [] and baselines[0] == baselines[1]
    if measure == "score" or reused:
        return intervals.change_interval(*treatments)
    return intervals.delta_change_interval(treatments[0], baselines[0], treatments[1], baselines[1])


def _same_prompts(before: Outcome, after: Outcome) -> bool:
    """As far as the rows tell."""
    prompts = [
        {part: value for part, value in side.row["inputs"]["definition"].items() if part.endswith(" prompt")}
        for side in (before, after)
        if "definition" in (side.row.get("inputs") or ())
    ]
    return len(prompts) < 2 or prompts[0] == prompts[1]


def _baseline_trials(outcome: Outcome) -> list[tuple[str, str]]:
    trials = (
        trial for trial in outcome.details.get("trials", ()) if trial.get("condition") == outcome.baseline
    )
    return [(trial["key"], trial.get("digest")) for trial in trials if trial.get("key")]


def _differences(before: Outcome, after: Outcome) -> Iterator[str]:
    for what, was, now in (
        ("tool versions", before.version, after.version),
        ("models", before.model, after.model),
        ("reported models", *(", ".join(side.row.get("reported_models") or ()) for side in (before, after))),
    ):
        if was and now and was != now:
            yield f"the {what} differ: {was} -> {now}"
    if before.old == after.old:  # otherwise their hashes are of different kinds
        for what, name in (("definitions", "def_hash"), ("judge templates", "judge_hash")):
            if before.row.get(name) and after.row.get(name) and before.row[name] != after.row[name]:
                yield f"the {what} differ"
    if before.activation or after.activation:
        return
    if before.judges is None or after.judges is None:
        yield "an old row has no recorded judges, so its scores are not comparable with a panel's"
    elif not _same_panel(before.judges, after.judges):
        yield f"the panels differ: {_panel(before.judges)} -> {_panel(after.judges)}"


def _same_panel(first: dict[str, str | None], second: dict[str, str | None]) -> bool:
    models = ((first[name], second[name]) for name in first)
    return first.keys() == second.keys() and all(a == b or None in (a, b) for a, b in models)


def _panel(judges: dict[str, str | None]) -> str:
    return "+".join(f"{name}({model})" if model else name for name, model in judges.items()) or "no judges"
