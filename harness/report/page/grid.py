"""A definition's trials by task and condition, and the ones that are shown first."""

from collections import defaultdict
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from harness.analysis.explanation import failing_results, mean_score, task_outcomes, weakest_task
from harness.analysis.work.versions import OldVersion
from harness.graph.identity import task_hashes
from harness.runs.details import RecordedTask, RecordedTrial
from harness.runs.folder import RunFolder
from harness.scoring.row import Row
from harness.stats.intervals import mean_of_known

RESULTS = {"TP": "loaded", "TN": "stayed out", "FN": "missed", "FP": "loaded wrongly"}
PREVIOUS_RUN = "previous run"


class GridCell(NamedTuple):
    """A trial where the page has it. One of the previous run stands under today's task of the same prompt."""

    task: int
    condition: str
    entry: RecordedTrial
    run: RunFolder
    row: Row

    @property
    def place(self) -> tuple[int, str, int]:
        return self.task, self.condition, self.entry.trial

    @property
    def worth(self) -> float | None:
        """Its score, or whether its result is right."""
        return float(self.entry.result in ("TP", "TN")) if self.entry.result else self.entry.score or None

    @property
    def look(self) -> dict[str, str]:
        """Its `mark`, the CSS classes of its `tone`, and what it `says` in words."""
        result, score = self.entry.result, self.entry.score
        if result and result in RESULTS:
            return {"mark": result, "tone": "s5" if result[0] == "T" else "s1", "says": RESULTS[result]}
        if not score:
            return {"mark": "–", "tone": "nodata", "says": "no data"}
        tone, says = f"s{min(5, max(1, round(score)))}", f"score {score:g} of 5"
        if self.entry.cut_short:
            tone, says = f"{tone} short", f"{says}, cut short ({self.entry.ending})"
        return {"mark": f"{score:g}", "tone": tone, "says": says}


class GridLine(NamedTuple):
    number: int
    task: RecordedTask
    cells: dict[str, list[GridCell]]  # by condition

    def mean(self, condition: str) -> float | None:
        return mean_of_known(cell.worth for cell in self.cells.get(condition, ()))


class Grid:
    """`old` is what the row differs from, whose trials stand first."""

    def __init__(self, run: RunFolder, row: Row, old: OldVersion | None) -> None:
        details, tasks, (treatment, baseline) = run.details(row), run.tasks(row), row.roles
        self.treatment = treatment or "with-skill"
        own = (*run.trials(row), *(details.compared if details else ()))
        self.cells = [
            GridCell(trial.task, trial.condition or self.treatment, trial, run, row) for trial in own
        ]
        self.previous = old.trials[0].condition if old and old.trials else None
        if old and old.run is not run:
            self.previous = PREVIOUS_RUN
            while any(cell.condition == self.previous for cell in self.cells):
                self.previous += "'"
            self.cells += self._of_previous_run(old, row, tasks, self.previous)
        names = dict.fromkeys(cell.condition for cell in self.cells)
        leading = (self.previous, self.treatment, baseline)
        self.conditions = sorted(names, key=lambda name: [name != one for one in leading])
        by_task: dict[int, dict[str, list[GridCell]]] = defaultdict(
            lambda: {name: [] for name in self.conditions}
        )
        for cell in sorted(self.cells, key=lambda cell: cell.place):
            by_task[cell.task][cell.condition].append(cell)
        unknown = RecordedTask.of_prompt("")
        self.lines = [
            GridLine(number, tasks.get(number, unknown), cells) for number, cells in by_task.items()
        ]
        # A second look's further trials are no part of the treatment's score.
        scored = (
            cell
            for cell in self.cells
            if cell.condition != self.treatment or cell.entry.trial <= (row.trials or inf)
        )
        self._by_condition: dict[str, list[RecordedTrial]] = {name: [] for name in self.conditions}
        for cell in scored:
            self._by_condition[cell.condition].append(cell.entry)
        if old and self.previous in self._by_condition:
            self._by_condition[self.previous] = old.trials  # also those of tasks that are gone
        self.first = self._most_telling(run, row)

    @property
    def means(self) -> dict[str, float | None]:
        """Each condition's mean over its scored trials, as its own row has it."""
        return {name: mean_score(own, own[0].condition) for name, own in self._by_condition.items() if own}

    def _of_previous_run(
        self, old: OldVersion, row: Row, tasks: dict[int, RecordedTask], name: str
    ) -> list[GridCell]:
        then = old.run.tasks(old.row)
        numbers = _numbers_today(old, row, tasks)
        present, cells = {cell.task for cell in self.cells}, []
        for trial in old.trials:
            number = numbers.get(trial.task) if trial.task in then and tasks else trial.task
            if number is not None and number in present:
                cells.append(GridCell(number, name, trial, old.run, old.row))
        return cells

    def _most_telling(self, run: RunFolder, row: Row) -> GridCell | None:
        """The worst trial of the task that `explain` calls the weakest."""
        task, decisive = weakest_task(row, task_outcomes(run, row)), failing_results(row)

        def rank(cell: GridCell) -> tuple[bool, bool, bool, float]:
            is_wanted = cell.entry.has_data != (row.status == "ERROR")
            return (
                not is_wanted,
                cell.condition != self.treatment,
                cell.entry.result not in decisive,
                cell.worth or 0,
            )

        own = (cell for cell in self.cells if cell.task == task and cell.condition != self.previous)
        return min(own, key=rank, default=None)

    def moved_most(self, way: float) -> Sequence[GridCell]:
        """An old and a new trial that show a change of this sign best, in the task that moved most that way."""
        sign, previous = -1 if way > 0 else 1, self.previous or ""
        means = ((line.mean(self.treatment), line.mean(previous), line) for line in self.lines)
        moves = [
            (sign * (now - then), line) for now, then, line in means if now is not None and then is not None
        ]
        if not moves:
            return ()
        cells = min(moves, key=lambda move: move[0])[1].cells
        old = {cell.entry.trial: cell for cell in cells[previous] if cell.worth is not None}
        pairs = [
            (old[n], new)
            for new in cells[self.treatment]
            if (n := new.entry.trial) in old and new.worth is not None
            if not new.entry.record or (new.entry.record, new.worth) != (old[n].entry.record, old[n].worth)
        ]
        return min(pairs, key=lambda pair: sign * ((pair[1].worth or 0) - (pair[0].worth or 0)), default=())


def _numbers_today(old: OldVersion, row: Row, tasks: dict[int, RecordedTask]) -> dict[int, int]:
    """Today's number of each earlier task: that of the same task, or else of one with its prompt."""
    hashes = [task_hashes(one.inputs.get("definition", {})) for one in (old.row, row)]
    prompts = [
        {number: task.prompt for number, task in some.items()} for some in (old.run.tasks(old.row), tasks)
    ]
    numbers: dict[int, int] = {}
    for then, now in (hashes, prompts):
        free = defaultdict(list)
        for number in sorted(now.keys() - set(numbers.values())):
            free[now[number]].append(number)
        for number in sorted(then.keys() - numbers.keys()):
            if alike := free[then[number]]:
                numbers[number] = alike.pop(0)
    return numbers
