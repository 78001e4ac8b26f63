"""One definition as the page shows it: its notes, its grid, and the data behind the grid."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.analysis.work.steps import plain
from harness.report import text, verdicts
from harness.report.notes import DOUBT, notes_on
from harness.report.page.changes import Difference
from harness.report.page.contents import TrialContents, TrialToShow, check_words, note
from harness.report.page.grid import Grid, GridCell
from harness.runs.details import RecordedDefinition, RecordedTask
from harness.runs.folder import RunFolder
from harness.scoring.row import Cost, Fields, Row

Place = tuple[int, str, int]


class WrongPrompt(NamedTuple):
    """A prompt for which a skill was missed, or loaded wrongly."""

    result: str  # FN or FP
    prompt: str
    times: int
    of: int
    place: Place


@dataclass
class PageEntry:
    """What the lists of the page say of one row. It is small, since all are kept until the page is written."""

    anchor: str
    row: Row
    skill: str | None
    doubts: list[str]
    own_doubts: Sequence[str] = ()  # those that the top of the page does not give for all
    tags: Sequence[str] = ()
    difference: Difference | None = None
    since: str = ""  # what it differs from
    edits: str | None = None  # the id of the skill's diff
    pair: Sequence[Place] = ()  # an old and a new trial that show the difference
    wrong: list[WrongPrompt] = field(default_factory=list)

    @property
    def costs(self) -> dict[str, Cost]:
        return {name: cost for name, cost in self.row.cost.items() if cost.trials}

    @property
    def group(self) -> str:
        """Its heading. In a run against a commit, that is the word that the headline counts it under."""
        return self.row.change.verdict if self.row.change else verdicts.group_of(self.row)

    @property
    def groups(self) -> list[str]:
        """The filters that show it."""
        return list(dict.fromkeys([self.group, *(["error"] if self.row.is_unmeasured else [])]))


def doubts_of(row: Row) -> list[str]:
    found = [note.words for note in notes_on(row) if note.title == DOUBT]
    return [*found, *(f"warning: {warning}" for warning in row.warnings)]


def notes_of(run: RunFolder, row: Row) -> Iterator[str]:
    """The terminal's lines under a verdict, word for word, and the few that it has no room for."""
    if row.status == "SKIP":
        return
    yield from verdicts.known_gap(row)
    for one in notes_on(row, adaptive=bool(run.adaptive(row))):
        if one.title != DOUBT and (one.line or one.title):
            yield one.line or f"{str(one.title).lower()}: {one.words}"
    if row.kind != "activation":
        yield from verdicts.causes(row, [(t.task, t.condition, t.score, t.cause) for t in run.trials(row)])


def facts_of(row: Row, definition: RecordedDefinition | None) -> Iterator[tuple[str, str]]:
    facts = {
        "Model": ", ".join(row.reported_models),
        "Judges": ", ".join(row.judges),
        "Carried from": row.carried_from,
    }
    if definition:
        held = {one.name: ", ".join(one.skills + one.steering) for one in definition.conditions}
        facts["Conditions"] = "; ".join(f"{name}: {what or 'nothing added'}" for name, what in held.items())
        facts |= {"File": definition.file, "Tags": ", ".join(definition.tags)}
    return ((name, value) for name, value in facts.items() if value)


def wrong_prompts(grid: Grid) -> list[WrongPrompt]:
    found = []
    for line in grid.lines:
        cells = [cell for cell in line.cells.get(grid.treatment, ()) if cell.entry.result]
        if wrong := [cell for cell in cells if cell.entry.result in ("FN", "FP")]:
            result = str(wrong[0].entry.result)
            found.append(WrongPrompt(result, line.task.prompt, len(wrong), len(cells), wrong[0].place))
    return found


class Commands(NamedTuple):
    """The `explain` commands that the page offers wherever it cuts a text."""

    program: str
    run: RunFolder  # the one that is reported
    shown: str  # that run as the command was told it

    def explain(self, run: RunFolder, row: Row, *flags: object) -> str:
        folder = self.shown.removesuffix(self.run.name) + run.name
        under = ("--adapter", row.adapter) if run.resumes else ()  # only a resume adds a second adapter
        return shlex.join(map(str, (self.program, "explain", row.id, folder, *under, *flags)))


def data_of(
    entry: PageEntry, grid: Grid, contents: TrialContents, commands: Commands, urgency: int
) -> Fields:
    """What the script needs to show any of a definition's trials."""
    telling = {*entry.pair, *([grid.first.place] if grid.first else ())}
    shown_first = {(task, number) for task, _, number in telling}
    explain = {cell.run.name: cell for cell in grid.cells}
    trials = {}
    for cell in sorted(grid.cells, key=lambda cell: cell.entry.calls or 0):
        details = cell.run.details(cell.row)
        has_task = details and 0 <= cell.entry.task < len(details.definition.tasks)
        rubric = details.definition.rubric(cell.entry.task) if details and has_task else None
        rank = (0 if (cell.task, cell.entry.trial) in shown_first else cell.entry.trial, urgency)
        trials[cell.place] = _trial_data(cell) | contents.of(TrialToShow(cell.entry, cell.run, rubric, rank))
    return {
        "conditions": grid.conditions,
        "explain": {name: commands.explain(cell.run, cell.row) for name, cell in explain.items()},
        "tasks": {line.number: _task_data(line.task) for line in grid.lines},
        "trials": [trials[cell.place] for cell in grid.cells],
    }


def _task_data(task: RecordedTask) -> Fields:
    words = {name: note(getattr(task, name)) for name in ("prompt", "criteria", "ideal", "error")}
    lists = {
        "expectations": list(map(plain, task.expectations)),
        "checks": [] if task.graders else list(map(check_words, task.checks)),
        "graders": [(name, note(plain(rule))) for name, rule in task.graders.items()],
    }
    return words | lists | task.model_dump(include={"fixture", "expect_activation"}) | {"name": task.title}


def _trial_data(cell: GridCell) -> Fields:
    entry = cell.entry
    is_zero = cell.row.is_legacy and not entry.has_data
    flags = [
        "--task",
        entry.task,
        "--trial",
        entry.trial,
        *(["--condition", entry.condition] * bool(entry.condition)),
    ]
    return {
        **cell.look,
        "task": cell.task,
        "condition": cell.condition,
        "trial": entry.trial,
        "run": cell.run.name,
        "flags": shlex.join(map(str, flags)),
        "loaded": entry.loaded,
        "unseen": [*entry.unseen, *entry.unseen_context],
        "cause": "recorded as 0, usually after a timeout" if is_zero else note(entry.cause),
        "time": text.duration(entry.seconds) if entry.seconds else "",
    }
