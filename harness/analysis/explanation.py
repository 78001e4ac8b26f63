"""Why one definition came out as it did: its weakest task, that task's trials, and the usual suspects."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.analysis.work.evidence import reply_of
from harness.errors import UsageError, suggest
from harness.runs.details import RecordedTrial
from harness.runs.drift.staleness import survey
from harness.runs.folder import RunFolder
from harness.runs.legacy.rows import gates_missed
from harness.scoring.row import TIMED_OUT, Gates, Row
from harness.stats.intervals import mean_of_known
from harness.suite.model import Definition, Entry
from harness.suite.schema import DEFAULT_THRESHOLD
from harness.suite.settings import Settings

_DISAGREEMENT = 2  # points between two judges; one is ordinary
_HIGH_BASELINE = 3  # a lower mean is never high, whatever the threshold


class TaskOutcome(NamedTuple):
    number: int
    prompt: str | None
    trials: list[RecordedTrial]
    score: float | None  # the treatment's mean
    baseline: float | None

    @property
    def delta(self) -> float | None:
        return self.score - self.baseline if self.score and self.baseline else None

    @property
    def wrong(self) -> int:
        return sum(trial.result in ("FN", "FP") for trial in self.trials)

    @property
    def unscored(self) -> int:
        return sum(not trial.has_data for trial in self.trials)


class Explanation(NamedTuple):
    run: RunFolder
    row: Row
    tasks: list[TaskOutcome]
    weakest_task: int | None
    shown_task: int | None
    findings: list[tuple[str, str]]  # each one's kind and message
    store: Path

    def reasoning(self, trial: RecordedTrial, judge: str) -> str:
        """What a judge wrote beside its grade. Empty if the store cannot give it."""
        reply = trial.judgments.get(judge) or trial.undecided.get(judge)
        return reply_of(reply, self.store).reasoning if reply else ""


def explain(
    settings: Settings, run: RunFolder, row: Row, task: int | None, warn: Callable[[str], None]
) -> Explanation:
    """The explanation of a row. Today's definition stands in for what an old folder did not record."""
    today, tasks = run.definition(row), task_outcomes(run, row)
    if task is not None and task not in [one.number for one in tasks]:
        raise UsageError(f"{row.id} has no trials of task {task} in {run.name}. Tasks are numbered from 0.")
    weakest = weakest_task(row, tasks)
    threshold = row.threshold or (today.threshold if today else DEFAULT_THRESHOLD)
    findings = list(_findings(row, tasks, threshold))
    for surveyed in survey(settings, run, {}, warn, [row]) if row.is_scored else ():
        if surveyed.state == "drifted":
            details = "; ".join(change.detail for change in surveyed.changes[:3])
            findings.insert(0, ("stale", f"this verdict predates a change, so run it again: {details}"))
    store = settings.results / "store"
    return Explanation(run, row, tasks, weakest, weakest if task is None else task, findings, store)


def task_outcomes(run: RunFolder, row: Row) -> list[TaskOutcome]:
    today, by_task = run.definition(row), defaultdict(list)
    prompts = {number: recorded.prompt for number, recorded in run.tasks(row).items()}
    if today and not prompts:
        prompts = {number: one.prompt for number, one in enumerate(today.tasks)}
    for trial in run.trials(row):
        by_task[trial.task].append(trial)
    return [
        TaskOutcome(number, prompts.get(number), own, *(mean_score(own, name) for name in row.roles))
        for number, own in sorted(by_task.items())
    ]


def find_row(
    runs: Sequence[RunFolder], name: str, entry: Entry | None, adapter: str | None
) -> tuple[RunFolder, Row]:
    """The first row of these runs for the definition `name`, and a SKIP only if there is no other."""
    skill = entry.skill if isinstance(entry, Definition) and entry.kind == "activation" else None
    skipped, known, names = None, {entry.id for entry in runs[0].entries}, set()
    for folder in runs:
        for row in reversed(folder.rows):
            known.add(row.id)
            names.add(row.name)
            named = row.id == entry.id if entry else name in (row.id, row.name)
            same_skill = row.synthesised and row.skill == skill
            if (named or same_skill) and adapter in (None, row.adapter):
                if row.status != "SKIP":
                    return folder, row
                skipped = skipped or (folder, row)
    if skipped:
        return skipped
    if entry and name in names:  # a new definition's id may be what an earlier one is called
        return find_row(runs, name, None, adapter)
    if entry or name in known:
        where = f"the run {runs[0].name} has no row" if len(runs) == 1 else "no run has a row"
        under = f" under {adapter}" if adapter else ""
        raise UsageError(f"{where} for {name}{under}. Make one with: eval-harness run --definition {name}")
    raise UsageError(f'"{name}" matches no definition.' + suggest(name, known))


def find_trial(
    run: RunFolder, row: Row, task: int | None, condition: str | None, number: int
) -> RecordedTrial:
    """The trial that a user names: by default of the weakest task and the treatment. Raises UsageError."""
    details = run.details(row)
    trials = [*run.trials(row), *(details.compared if details else ())]
    task = weakest_task(row, task_outcomes(run, row)) if task is None else task
    names = list(dict.fromkeys(trial.condition for trial in trials))
    if condition and condition not in names:
        raise UsageError(
            f'{row.id} has no condition "{condition}" in {run.name}.' + suggest(condition, names)
        )
    place = task, condition or row.roles[0] or "", number
    if found := next((trial for trial in trials if trial.place == place), None):
        return found
    counting = "Tasks are numbered from 0, and trials from 1."
    raise UsageError(f"{row.id} has no trial {number} of task {task or 0} in {run.name}. {counting}")


def mean_score(trials: Sequence[RecordedTrial], condition: str | None) -> float | None:
    return mean_of_known(trial.score or None for trial in trials if trial.condition == condition)


def failing_results(row: Row) -> list[str]:
    """The wrong results that took an activation definition past a gate: misses, false fires or both."""
    gates, hits, false_fires = row.gates or Gates(), row.true_positive_rate, row.false_positive_rate
    missed = {"FN": hits is not None and hits < gates.tpr_min, "FP": (false_fires or 0) > gates.fpr_max}
    return [result for result, is_missed in missed.items() if is_missed]


def weakest_task(row: Row, tasks: Sequence[TaskOutcome]) -> int | None:
    """The worst task by the measure that decided the verdict: missing scores, the delta, or else the mean."""
    if row.score is None or row.threshold is None:
        by_delta = "delta_threshold" in gates_missed(row)
    else:
        by_delta = row.score >= row.threshold

    def strength(task: TaskOutcome) -> tuple[float, ...]:
        gaps = -task.unscored if row.status == "ERROR" else 0
        if row.kind == "activation":
            decisive = sum(trial.result in failing_results(row) for trial in task.trials)
            return gaps, -decisive, -task.wrong, -task.unscored
        score, delta = (5.0 if value is None else value for value in (task.score, task.delta))
        return (gaps, delta, score) if row.status == "FAIL" and by_delta else (gaps, score, delta)

    return min(tasks, key=strength).number if tasks else None


def _findings(row: Row, tasks: Sequence[TaskOutcome], threshold: float) -> Iterator[tuple[str, str]]:
    skill, loads, seen = row.skill or "the skill", row.activated, row.activation_total
    if seen and not loads:
        advice = "These scores say little about its text: look at its description first"
        yield "never_loaded", f"{skill} never loaded, in {seen} trials. {advice}"
    elif seen and loads and loads < seen:
        yield "seldom_loaded", f"{skill} loaded in only {loads} of {seen} trials"
    for task in tasks:
        about, trials = f"task {task.number}", task.trials
        if task.baseline and task.baseline >= max(threshold, _HIGH_BASELINE):
            high = f"a high baseline ({task.baseline:.2f})"
            yield "high_baseline", f"{about} has {high}: it may not need the skill"
        advice = "It may be impossible as written, or need a longer --timeout"
        if timeouts := sum(trial.ending == "timeout" for trial in trials):
            yield "timeouts", f"{about} timed out in {timeouts} of {len(trials)} trials. {advice}"
        if task.unscored and row.is_legacy:
            yield "timeouts", f"{about} has {task.unscored} unscored, usually from timeouts. {advice}"
        elif task.unscored:
            cause = next(trial.cause for trial in trials if not trial.has_data)
            yield "unscored", f"{about} has {task.unscored} of {len(trials)} trials unscored: {cause}"
        if split := [trial for trial in trials if _spread(trial) >= _DISAGREEMENT]:
            judgments = max(split, key=_spread).judgments
            scores = ", ".join(f"{judge} {judgment.score}" for judge, judgment in judgments.items())
            where = f"{len(split)} of {len(trials)} trials of {about}"
            yield "judges_disagree", f"the judges disagree on {where} ({scores}): its criteria may be unclear"
    yield from (("advice", advice) for advice in row.advice)
    yield from (("warning", warning) for warning in row.warnings if TIMED_OUT not in warning)  # said by task


def _spread(trial: RecordedTrial) -> int:
    scores = [judgment.score for judgment in trial.judgments.values()]
    return max(scores) - min(scores) if scores else 0
