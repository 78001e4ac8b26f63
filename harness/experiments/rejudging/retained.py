"""The trial behind a recorded score: the stored one, or else a stand-in made of the output that the run kept.

A stand-in never enters the store, so nothing can take it for a trial. Its key and digest come from its words
alone, so wherever it is made again, its stored judgments count.
"""

import re

from harness.graph.project import Project
from harness.hashing import digest
from harness.runs.folder import RunFolder
from harness.runs.recorded import RecordedTrial, read_output
from harness.runs.references import stored_trial
from harness.store.store import Store
from harness.store.trials import Trial, save_trial
from harness.suite.model import Task
from harness.trace.observation import observe
from harness.trace.tree import UNNAMED, Tree

RETAINED = "retained"
_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


def trial_of(
    project: Project, scratch: Store, run: RunFolder, recorded: RecordedTrial, task: Task
) -> Trial | str:
    """The trial, or why there is none to score. A stand-in is kept in `scratch`."""
    facts = recorded.facts
    if trial := stored_trial(project.store, facts):
        return trial
    ours = "key" in facts
    if not ours and not facts.get("score"):
        return str(facts.get("cause") or "the run left it unscored")
    if not ours and not task.judged:
        return "its task has no criteria"
    data = read_output(run, recorded.output)
    answer = (data or b"").decode("utf-8", "replace").removesuffix("\n")
    answer = answer if ours else _ESCAPE.sub("", answer)
    decided = not task.judged or any(check.get("outcome") == "failed" for check in facts.get("checks") or ())
    if not answer.strip() and not decided:
        return f"its output is {'missing' if data is None else 'empty'}"
    prompt, answer = project.redactor.text(task.prompt), project.redactor.text(answer)
    return _stand_in(scratch, prompt, answer, facts.get("ending") or "finished", recorded.place.number)


def has_answer(trial: Trial) -> bool:
    return not trial.head.get("blank")


def is_stand_in(trial: Trial) -> bool:
    return trial.record.address.startswith(RETAINED)


def _stand_in(scratch: Store, prompt: str, answer: str, ending: str, number: int) -> Trial:
    # With the index, repeats that gave the same words are judged apart, as real trials are.
    key = digest([RETAINED, prompt, answer, ending, number])
    events = [{"type": "prompt", "text": prompt}, {"type": "message", "text": answer}]
    head = {"key": key, "prompt": prompt, "ending": ending, "sees": [], "blank": not answer.strip()}
    return save_trial(scratch, head, observe(Tree(UNNAMED, {UNNAMED: events})), kind=RETAINED)
