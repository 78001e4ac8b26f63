"""The trial behind a recorded score: the stored one, or else a stand-in made of the output that the run kept.

A stand-in never enters the store, so nothing can take it for a trial. Its key and digest come from its words
alone, so wherever it is made again, its stored judgments count.
"""

import re

from harness.graph.project import Project
from harness.hashing import digest
from harness.runs.details import RecordedTrial
from harness.runs.folder import RunFolder
from harness.runs.references import stored_trial
from harness.store.store import Store
from harness.store.trials import StandInHead, Trial, save_stand_in
from harness.suite.model import Task
from harness.trace.observation import observe
from harness.trace.tree import UNNAMED, Tree

_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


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


def has_answer(trial: Trial) -> bool:
    return not (isinstance(trial.head, StandInHead) and trial.head.blank)


def is_stand_in(trial: Trial) -> bool:
    return isinstance(trial.head, StandInHead)
