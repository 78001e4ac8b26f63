"""What `--judge-only` scores again: recorded rows, with the criteria that they had and the trials behind them.

A stand-in never enters the store, so nothing can take it for a trial. Its key and digest come from its words
alone, so wherever it is made again, its stored judgments count.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from harness.errors import InputError, UsageError
from harness.experiments.rejudging.criteria import CURRENT, FOLDER, Recalled, recall
from harness.graph.planner import task_word
from harness.graph.project import Project
from harness.hashing import digest
from harness.runs.details import RecordedTrial, TrialPlace
from harness.runs.folder import RunFolder, as_today, no_rows
from harness.runs.references import stored_trial
from harness.scoring.row import Row
from harness.store.store import Store
from harness.store.trials import StandInHead, Trial, save_stand_in
from harness.suite.model import Broken, Condition, Definition, Entry, Task
from harness.suite.selection import Selection, select
from harness.trace.observation import observe
from harness.trace.tree import UNNAMED, Tree

_SOURCES = {FOLDER: "as recorded in the run folder", CURRENT: "from the current definitions"}
_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


class RowToRejudge(NamedTuple):
    """One recorded row, ready to be judged again."""

    row: Row
    entry: Entry  # as it was, cut to the trials that the row has
    trials: dict[TrialPlace, RecordedTrial]
    source: str | None = None  # of its criteria
    doubt: str | None = None  # why those may not be the criteria of the run

    def outputs_to_judge(self) -> int:
        tasks = self.entry.tasks if isinstance(self.entry, Definition) else ()
        return sum(tasks[trial.task].judged for trial in self.trials.values() if trial.key or trial.score)


def subjects_in(project: Project, run: RunFolder, selection: Selection, *, dry: bool) -> list[RowToRejudge]:
    """The selected rows that have outputs to judge. A `dry` look starts no git and hashes nothing."""
    if not run.rows:
        raise no_rows(run)
    judged = (row for row in run.rows if row.kind == "eval")
    rows = [r for r in judged if r.is_scored or r.recorded_status or (r.status == "ERROR" and run.details(r))]
    if not rows:
        raise UsageError(f"the run {run.name} has nothing to judge: no row of it has retained outputs.")
    suite, rows_by_id = project.suite, Counter(row.id for row in rows)
    today = {entry.id: entry for entry in suite.entries}
    subjects = []
    for row in rows:
        entry, name = today.get(row.id), f"{row.id}@{row.adapter}" if rows_by_id[row.id] > 1 else row.id
        subject = _subject(run, row, recall(project, run, row, entry, dry=dry), task_word(name))
        subjects.append(subject._replace(row=as_today(row, entry)))
    if not any(selection):
        return subjects
    # A definition that has since gone can still be named, as it was.
    gone = {one.row.id: one.entry._replace(id=one.row.id) for one in subjects if one.row.id not in today}
    entries = [entry._replace(retired=False) for entry in (*suite.entries, *gone.values())]
    chosen = {entry.id for entry in select(suite._replace(entries=tuple(entries)), selection)}
    if not (subjects := [subject for subject in subjects if subject.row.id in chosen]):
        raise UsageError(f"the selection matches no judged row of {run.name}.")
    return subjects


def _subject(run: RunFolder, row: Row, recalled: Recalled | None, known_as: str) -> RowToRejudge:
    """`known_as` names its doit task, since two adapters' rows can share an id."""
    trials = {trial.place: trial for trial in run.trials(row)}
    tasks = 1 + max((place.task for place in trials), default=-1)
    if not row.is_legacy and not run.details(row):
        fault = "details.jsonl has no line for it, so its criteria and the results of its checks are unknown"
    elif row.plugin_eval:
        fault = "a case is not judged again this way: a plain run asks today's judges, and buys no trial"
    elif recalled is None:
        fault = "its criteria cannot be had: not from the run folder, its commit or today's definitions"
    elif not trials:
        fault = "its row lists no trials"
    elif tasks > len(recalled.definition.tasks) or min(place.task for place in trials) < 0:
        fault = f"it has {tasks} tasks, and the criteria ({recalled.source}) are for another number"
    else:
        was = recalled.definition
        written, seen = [one.name for one in was.conditions], dict.fromkeys(at.condition for at in trials)
        definition = was._replace(
            id=known_as,
            name=row.name,
            kind="eval",
            conditions=tuple(map(Condition, written if set(written) == set(seen) else seen)),
            tasks=tuple(task._replace(checks=()) for task in was.tasks[:tasks]),
        )
        return RowToRejudge(row, definition, trials, recalled.source, recalled.doubt)
    return RowToRejudge(
        row, Broken(known_as, row.name, "eval", "", run.path, InputError("", None, fault)), {}
    )


def sources_of(subjects: Sequence[RowToRejudge]) -> dict[str, int]:
    """Where the subjects' criteria come from, in words, with the number of rows for each."""
    sources = (subject.source for subject in subjects if subject.source)
    return Counter(_SOURCES.get(source, f"as recorded in {source.replace(':', ' ')}") for source in sources)


def trial_of(
    project: Project, scratch: Store, run: RunFolder, recorded: RecordedTrial, task: Task
) -> Trial | str:
    """The trial, or why there is none to score. A stand-in is kept in `scratch`."""
    if trial := stored_trial(project.store, recorded):
        return trial
    if not recorded.key and not recorded.score:
        return recorded.cause or "the run left it unscored"
    if not recorded.key and not task.judged:
        return "its task has no criteria"
    data = run.output_or_none(recorded.output)
    answer = (data or b"").decode("utf-8", "replace").removesuffix("\n")
    answer = answer if recorded.key else _ESCAPE.sub("", answer)  # the bash harness kept the terminal's codes
    decided = not task.judged or any(check.outcome == "failed" for check in recorded.checks)
    if not answer.strip() and not decided:
        return f"its output is {'missing' if data is None else 'empty'}"
    prompt, answer = project.redactor.text(task.prompt), project.redactor.text(answer)
    ending = recorded.ending or "finished"
    # With the index, repeats that gave the same words are judged apart, as real trials are.
    key = digest([StandInHead.kind, prompt, answer, ending, recorded.trial])
    events = [{"type": "prompt", "text": prompt}, {"type": "message", "text": answer}]
    return save_stand_in(scratch, key, observe(Tree(UNNAMED, {UNNAMED: events})), ending)
