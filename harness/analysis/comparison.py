"""Two runs, row by row: which verdicts and figures changed, and what makes the two hard to compare."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.runs.details import Details, RecordedTrial
from harness.runs.folder import RunFolder, no_rows
from harness.scoring.checks import is_decided_by
from harness.scoring.effects import Finding, Outcome
from harness.scoring.row import Row
from harness.scoring.verdict import mean
from harness.stats import intervals
from harness.stats.intervals import Interval
from harness.suite.model import Task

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
    withheld: str | None = None  # why the interval cannot tell a change from noise

    @property
    def within_noise(self) -> bool | None:
        """Whether the interval holds 0. None where the trials are too few, too different or in doubt."""
        if self.interval is None or self.withheld:
            return None
        return intervals.effect(self.interval) == "inconclusive"

    @property
    def is_drop(self) -> bool:
        """Whether the skill's own score or one of its rates got worse, beyond the noise."""
        has_fallen = (self.after < self.before) != (self.measure == "false_positive_rate")
        return self.within_noise is False and has_fallen and self.measure != "delta"


class Side(NamedTuple):
    """A row in one of the two runs."""

    run: RunFolder
    row: Row
    known_gap: str | None
    details: Details | None

    def figures(self) -> dict[str, float | None]:
        """The measures to compare. They are worked out from the scores, as an old row's means count zeros."""
        row = self.row
        if row.kind == "activation":
            return {name: getattr(row, name) for name in _RATES}
        if not row.task_scores:
            return {"score": row.score or None, "delta": row.delta if row.score else None}
        own, base = (mean(row.scores_of(condition)) for condition in row.roles)
        return {"score": float(own) if own else None, "delta": float(own - base) if own and base else None}


class Pair(NamedTuple):
    before: Side | None
    after: Side | None

    @property
    def either(self) -> Row:
        side = self.after or self.before
        assert side
        return side.row

    @property
    def group(self) -> str:
        before, after = self
        if after is None or not after.row.is_scored:
            return "not_compared"
        if after.row.status == "FAIL" and after.known_gap:
            return "known_gaps"
        was = before and before.row.status
        if after.row.status == "FAIL":  # a gate lets a failure through only where the base shows it too
            return "still_failing" if was == "FAIL" else "new_failures"
        if before and not before.row.is_scored:
            return "not_compared"
        if was == "FAIL" and before:
            return "gaps_now_passing" if after.known_gap or before.known_gap else "fixes"
        return "gaps_now_passing" if after.known_gap else "still_passing" if before else "added"

    def changes(self) -> list[FigureChange]:
        before, after = self
        if not (before and after and before.row.is_scored and after.row.is_scored):
            return []
        then, now = before.figures(), after.figures()
        return [
            FigureChange(measure, old, new, *_noise(measure, before, after))
            for measure, new in now.items()
            if new is not None and (old := then.get(measure)) is not None and old != new
        ]


class Comparison(NamedTuple):
    pairs: list[Pair]
    side_by_side: bool  # the runs are of different adapters, so rows were joined on id alone
    warnings: dict[str, list[str]]  # each with the ids that it concerns
    partial: bool  # the newer run may lack rows, and so failures
    drops_fail: bool = False

    def group(self, name: str) -> list[Pair]:
        return [pair for pair in self.pairs if pair.group == name]

    @property
    def drops(self) -> list[Pair]:
        return [pair for pair in self.pairs if any(change.is_drop for change in pair.changes())]

    @property
    def exit_code(self) -> int:
        if self.group("new_failures") or (self.drops_fail and self.drops):
            return 1
        now = [after for _, after in self.pairs if after]
        lacking = any(after.row.is_unmeasured for after in now) or self.partial
        return 2 if lacking or not any(after.row.is_scored for after in now) else 0


def compare(base: RunFolder, run: RunFolder) -> Comparison:
    """The comparison of `run` with an earlier one."""
    then, now = ([Side(r, row, r.known_gap(row), r.details(row)) for row in r.rows] for r in (base, run))
    across = {row.adapter for row in base.rows}.isdisjoint(row.adapter for row in run.rows)
    pairs = _pairs(then, now, across)
    measured = [(old, new) for old, new in pairs if old and new and old.row.is_scored and new.row.is_scored]
    warnings: dict[str, list[str]] = {}
    for before, after in measured:
        for warning in differences(before, after):
            warnings.setdefault(warning, []).append(after.row.id)
    for one in (base, run):
        if not one.rows:
            raise no_rows(one)
        if one.damage:
            warnings[one.damage] = []
        one.warn_if_unfinished(lambda message: warnings.update({message: []}))
    if base.path.samefile(run.path):
        warnings["the base and the run are the same folder"] = []
    if not measured:
        warnings["no definition has a verdict in both runs"] = []
    return Comparison(pairs, across, warnings, partial=bool(run.damage) or not run.finished)


def _pairs(base: Sequence[Side], run: Sequence[Side], across: bool) -> list[Pair]:
    """Each row of the run with its partner, then the base's other rows. `across` adapters, any may be one."""
    left = {side.row.key: side for side in base}
    partners: dict[int, Side] = {}
    for same in (_same_id, _same_without_id):
        for position, after in enumerate(run):
            peers = (side for side in left.values() if across or side.row.adapter == after.row.adapter)
            fitting = [side for side in peers if same(side.row, after.row)]
            if fitting and position not in partners:
                partners[position] = left.pop(max(fitting, key=lambda side: side.row.is_scored).row.key)
    pairs = [Pair(partners.get(position), after) for position, after in enumerate(run)]
    return pairs + [Pair(before, None) for before in left.values()]


def _same_id(first: Row, second: Row) -> bool:
    return first.id == second.id


def _same_without_id(first: Row, second: Row) -> bool:
    """Whether two rows are of one definition, where one has only a skill or a name to go by."""
    if first.synthesised or second.synthesised:
        return first.kind == second.kind == "activation" and first.skill == second.skill
    return bool(first.without_id or second.without_id) and first.name == second.name


def _noise(measure: str, before: Side, after: Side) -> tuple[Interval | None, str | None]:
    """The interval for a change, and why it shows nothing, if so."""
    if not _same_prompts(before.row, after.row):
        return None, None
    if (then := _scored_trials(before)) and (now := _scored_trials(after)) and (then < now or now < then):
        return None, "the trials of one run are some of those of the other"
    if measure in _RATES:
        return intervals.rate_change_interval(*_hits(before.row, measure), *_hits(after.row, measure)), None
    (own_then, base_then), (own_now, base_now) = _outcomes(before), _outcomes(after)
    numbers = sorted({outcome.task for outcome in own_now})
    tables = [own_now, own_then]
    # Where both runs reuse the same baseline trials, their noise cancels.
    if measure == "delta" and (
        base_then != base_now or not _baseline_trials(before) == _baseline_trials(after) != []
    ):
        tables += [base_now, base_then]
    if any({outcome.task for outcome in table} != set(range(len(numbers))) for table in tables):
        return None, None
    recorded = after.run.tasks(after.row)
    tasks = [recorded[number].for_judging() if number in recorded else Task("") for number in numbers]
    rows = (before.row, after.row) if measure == "delta" else ()
    flags = {
        "contaminated": any(row.contaminated for row in rows),
        "installs_differ": any(row.installs_differ for row in rows),
        "comparable": all(row.comparable is not False for row in rows),
    }
    finding = Finding(tasks, tables, flags, signs=(1, -1, -1, 1)[: len(tables)])
    return finding.contrast.interval, finding.withheld


def _scored_trials(side: Side) -> set[object]:
    trials = side.details.trials if side.details else []
    return {(*one.place, one.key, one.digest, one.score, one.result) for one in trials if one.has_data}


def _outcomes(side: Side) -> list[list[Outcome]]:
    """Those of the treatment, and those of the baseline."""
    trials = side.run.trials(side.row)
    return [[_outcome(trial) for trial in trials if trial.condition == name] for name in side.row.roles]


def _outcome(trial: RecordedTrial) -> Outcome:
    by_check = is_decided_by(check.result() for check in trial.checks)
    score = int(trial.score) if trial.score else None
    return Outcome(trial.task, score, trial.key, trial.ending, unseen=() if by_check else trial.unseen)


def _hits(row: Row, rate: str) -> tuple[int, int]:
    """The numerator and the denominator of a rate."""
    hits, misses = (getattr(row, name) or 0 for name in _RATES[rate])
    return hits, hits + misses


def _same_prompts(before: Row, after: Row) -> bool:
    """Whether the prompts are the same, as far as the rows tell."""
    known = [row.inputs["definition"] for row in (before, after) if "definition" in row.inputs]
    prompts = [{part: parts[part] for part in parts if part.endswith(" prompt")} for parts in known]
    return len(prompts) < 2 or prompts[0] == prompts[1]


def _baseline_trials(side: Side) -> list[tuple[str, str | None]]:
    trials = side.details.trials if side.details else []
    return [(one.key, one.digest) for one in trials if one.key and one.condition == side.row.baseline]


def differences(before: Side, after: Side) -> Iterator[str]:
    """What makes two rows with verdicts hard to compare."""
    old, new = before.row, after.row
    agents = ([*side.run.agent(side.row), ", ".join(side.row.reported_models)] for side in (before, after))
    for what, was, now in zip(("tool versions", "models", "reported models"), *agents, strict=True):
        if was and now and was != now:
            yield f"the {what} differ: {was} -> {now}"
    if old.is_legacy == new.is_legacy:  # otherwise their hashes are of different kinds
        if old.def_hash and new.def_hash and old.def_hash != new.def_hash:
            yield "the definitions differ"
        if old.judge_hash and new.judge_hash and old.judge_hash != new.judge_hash:
            yield "the judge templates differ"
    if old.outdated_judgments and not new.outdated_judgments:
        yield "only the first has judgments that were made on other evidence than today's"
    if old.obstacles != new.obstacles:
        yield "the agent lacked other parts of the skill in one run than in the other"
    if "activation" in (old.kind, new.kind):
        return
    first, second = before.run.judges(old), after.run.judges(new)
    if first is None or second is None:
        yield "an old row has no recorded judges, so its scores are not comparable with a panel's"
        return
    models = ({first[name], second[name]} - {None} for name in first)  # those known, of each judge
    if first.keys() != second.keys() or any(len(known) > 1 for known in models):
        yield f"the panels differ: {_panel(first)} -> {_panel(second)}"


def _panel(judges: dict[str, str | None]) -> str:
    return "+".join(f"{name}({model})" if model else name for name, model in judges.items()) or "no judges"
