"""What judges were shown before judgments recorded it. This never changes: it tells which of those are outdated."""

import contextlib
import json
from collections.abc import Callable

from harness.documents import is_document, is_picture
from harness.scoring.evidence.prompt import Evidence
from harness.scoring.replies import neutralise
from harness.store.file_changes import FileChange
from harness.store.records import Damaged
from harness.store.setups import SetupManifest
from harness.store.trials import Trial
from harness.suite.model import Rubric
from harness.trace.observation import ROOT, Call
from harness.wording import cut_middle
from harness.workspace.changes import is_byproduct

_ANSWER_CHARS, _SECTION_CHARS, _CALL_CHARS = 50_000, 25_000, 600


def showed_the_same(trial: Trial, rubric: Rubric, today: Callable[[], Evidence]) -> bool:
    """Whether a judge saw the material that it would see today. Finding out opens no document."""
    observation, changes = trial.load()
    paths = [change.path for change in changes if change.blobs and not is_byproduct(change.path)]
    if _had_inputs(trial) or any(map(is_document, paths)) or any(map(is_picture, paths)):
        return False
    calls = "\n".join(map(_call, observation.calls)) if rubric.show_calls else ""
    changed = "\n".join(_change(change) for change in changes if not is_byproduct(change.path))
    texts = {
        "task": cut_middle(rubric.prompt, _ANSWER_CHARS),
        "inputs": "",
        "steps": cut_middle(calls, _SECTION_CHARS),
        "changes": cut_middle(changed, _SECTION_CHARS),
        "answer": cut_middle(observation.answer, _ANSWER_CHARS),
    }
    return today().texts == {name: neutralise(text) for name, text in texts.items()}


def _had_inputs(trial: Trial) -> bool:
    with contextlib.suppress(Damaged):
        fixture = trial.head.setup and SetupManifest.load(trial.record.store, trial.head.setup).fixture
        return bool(fixture and not all(map(is_byproduct, fixture.files)))
    return False


def _call(call: Call) -> str:
    line = f"{call.name} {cut_middle(json.dumps(call.args, ensure_ascii=False), _CALL_CHARS)}"
    if call.by != ROOT:
        line = f"[sub-agent {call.by}] {line}"
    if call.status:
        output = call.output if isinstance(call.output, str) else json.dumps(call.output, ensure_ascii=False)
        line += f"\n  -> {call.status}" + (f": {cut_middle(output, _CALL_CHARS)}" if call.output else "")
    return line


def _change(change: FileChange) -> str:
    note = " (too much to keep)" if change.omitted else f" (a link to {change.link})" if change.link else ""
    preview = f"\n{change.preview}" if change.preview else ""
    return f"=== {change.path or 'more files'}: {change.kind}{note}{preview}"
