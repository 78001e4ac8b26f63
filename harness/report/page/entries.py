"""One definition as the page shows it: its facts, its grid of trials, and the data behind the grid."""

from collections.abc import Callable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from harness.report import changes, text
from harness.report.notes import DOUBT, notes_on
from harness.report.page.history import HistoryStep
from harness.report.verdicts import group_of
from harness.runs.details import RecordedDefinition, RecordedTask, RecordedTrial
from harness.runs.folder import RunFolder
from harness.scoring.row import Fields, Row
from harness.workspace.changes import cut_middle

_TEXT_CHARS = 20_000
_NO_MARK = {"met": None, "evidence": ""}
RESULTS = {"TP": "loaded", "TN": "stayed out", "FN": "missed", "FP": "loaded wrongly"}
Contents = Callable[[RecordedTrial], Fields]


class Cell(NamedTuple):
    trial: int
    mark: str
    tone: str  # a CSS class
    says: str


class GridLine(NamedTuple):
    """A task's line in the grid."""

    number: int
    task: RecordedTask
    cells: list[list[Cell]]  # for each condition
    means: list[float | None]


class PageEntry:
    """All that the page shows of one row. `contents` gives a trial's answer, changed files and trace."""

    def __init__(
        self, anchor: str, run: RunFolder, row: Row, history: list[HistoryStep], contents: Contents
    ) -> None:
        details, tasks, (treatment, baseline) = run.details(row), run.tasks(row), row.roles
        self.anchor, self.row, self.group, self.history = anchor, row, group_of(row), history
        self.definition = details.definition if details else None
        self.facts = list(_facts(row, self.definition))
        self.doubts = [*row.warnings, *(note.words for note in notes_on(row) if note.title == DOUBT)]
        if text.shows_no_effect(row):
            self.doubts.insert(0, "It passes its gates, but no effect of the skill is shown.")
        self.costs = {name: cost for name, cost in row.cost.items() if cost.trials}
        trials = [
            trial if trial.condition else trial.updated(condition=treatment or "with-skill")
            for trial in (*run.trials(row), *(details.compared if details else ()))
        ]
        names = dict.fromkeys(trial.condition for trial in trials)
        self.conditions = sorted(names, key=lambda name: (name != treatment, name != baseline))
        by_task = groupby(sorted(trials, key=attrgetter("task", "trial")), key=attrgetter("task"))
        unknown = RecordedTask.of_prompt("")
        self.grid = [_line(n, tasks.get(n, unknown), list(own), self.conditions) for n, own in by_task]
        self.data: Fields = {  # for the script, which shows one task and trial at a time
            "conditions": self.conditions,
            "tasks": {line.number: clipped(_task_data(line.task)) for line in self.grid},
            "trials": [clipped(_trial_data(row, trial)) | contents(trial) for trial in trials],
            "first": _most_telling(row, trials),
        }


def clipped(value: Any) -> Any:
    """The value with each very long text in it cut in the middle. Markup is left whole."""
    if isinstance(value, dict):
        return {name: clipped(item) for name, item in value.items()}
    if isinstance(value, list):
        return [clipped(item) for item in value]
    return cut_middle(value, _TEXT_CHARS) if type(value) is str else value


def _line(number: int, task: RecordedTask, trials: list[RecordedTrial], conditions: list[str]) -> GridLine:
    columns = [[trial for trial in trials if trial.condition == name] for name in conditions]
    scores = [[trial.score for trial in column if trial.score] for column in columns]
    means = [sum(column) / len(column) if column else None for column in scores]
    return GridLine(number, task, [[_cell(trial) for trial in column] for column in columns], means)


def _cell(trial: RecordedTrial) -> Cell:
    number, result, score = trial.trial, trial.result, trial.score
    if result and result in RESULTS:
        return Cell(number, result, "s5" if result[0] == "T" else "s1", RESULTS[result])
    if not score:
        return Cell(number, "–", "nodata", "no data")
    tone, says = f"s{min(5, max(1, round(score)))}", f"score {score:g} of 5"
    if trial.ending in ("timeout", "flooded"):
        return Cell(number, f"{score:g}", f"{tone} cut", f"{says}, cut short ({trial.ending})")
    return Cell(number, f"{score:g}", tone, says)


def _task_data(task: RecordedTask) -> Fields:
    names = "prompt", "name", "criteria", "ideal", "fixture", "error"
    words = {name: getattr(task, name) or "" for name in names}
    return words | task.model_dump(include={"expectations", "checks", "expect_activation"})


def _trial_data(row: Row, trial: RecordedTrial) -> Fields:
    is_zero = row.is_legacy and not trial.has_data
    return {
        **trial.model_dump(include={"task", "condition", "checks", "loaded"}),
        "unseen": [*trial.unseen, *trial.unseen_context],
        **_cell(trial)._asdict(),
        "cause": "recorded as 0, usually after a timeout" if is_zero else trial.cause or "",
        "time": trial.seconds and text.duration(trial.seconds),
        "judgments": [
            {
                "judge": judge,
                "counts": judge in trial.judges,
                "score": judgment.score,
                "reason": judgment.reason or "",
                "expectations": [dict(mark) if mark else _NO_MARK for mark in judgment.expectations or ()],
            }
            for judge, judgment in trial.judgments.items()
        ],
        "silent": [list(pair) for pair in trial.silent.items()],
    }


def _most_telling(row: Row, trials: list[RecordedTrial]) -> list[int]:
    """The task and trial to show first: the one that best explains the verdict."""
    treatment, _ = row.roles

    def rank(trial: RecordedTrial) -> tuple[bool, bool, float]:
        worth = (trial.score or 0) if row.kind == "eval" else trial.result in ("TP", "TN")
        wanted = trial.has_data != (row.status == "ERROR")
        return not wanted, trial.condition != treatment, 0 if row.status == "PASS" else worth

    first = min(trials, key=rank, default=None)
    return [first.task, first.trial] if first else []


def _facts(row: Row, definition: RecordedDefinition | None) -> Iterator[tuple[str, str]]:
    notes = [(note.title, note.words) for note in notes_on(row) if note.title and note.title != DOUBT]
    if change := row.change:
        words = [changes.size(change)] if change.is_compared else []
        yield f"Against {change.ref}", ". ".join([change.verdict, *words, *changes.sentences(row, change)])
    yield "Verdict", f"{text.label(row)}: {row.reason}"
    if row.known_gap:
        yield "Known gap (now passes)" if row.status == "PASS" else "Known gap", row.known_gap
    yield from (note for note in notes if note[0] != "Advice")
    if row.reported_models:
        yield "Model", ", ".join(row.reported_models)
    if row.judges:
        yield "Judges", ", ".join(row.judges)
    if definition and definition.conditions:
        held = {one.name: ", ".join(one.skills + one.steering) for one in definition.conditions}
        yield "Conditions", "; ".join(f"{name}: {what or 'nothing added'}" for name, what in held.items())
    yield from (note for note in notes if note[0] == "Advice")
