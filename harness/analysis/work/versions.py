"""A condition's skills and steering as a trial was given them, and how two versions of them differ."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from harness.analysis.work.evidence import Sources
from harness.analysis.work.files import stored_text
from harness.analysis.work.stored import Unavailable, faults_as_unavailable, trial_of
from harness.runs.details import RecordedTrial
from harness.runs.folder import RunFolder
from harness.runs.history import History
from harness.scoring.evidence.diffs import diff
from harness.scoring.row import Row
from harness.store.setups import SetupManifest
from harness.store.store import Store

_AGENTS_FOLDER = re.compile(r"\.[\w.-]+/(?:[\w.-]+/)??(?:skills|plugins)/")  # such as .claude/skills/


class FileDiff(NamedTuple):
    path: str
    kind: str  # added, modified or deleted
    diff: str | None  # None if it is not text


def treatment_trials(run: RunFolder, row: Row) -> list[RecordedTrial]:
    treatment, _ = row.roles
    return [trial for trial in run.trials(row) if treatment is None or trial.condition in (treatment, "")]


class OldVersion(NamedTuple):
    """What a row is compared with."""

    since: str  # a ref, or the name of a run
    run: RunFolder
    row: Row
    trials: list[RecordedTrial]


def old_version(run: RunFolder, row: Row, history: History) -> OldVersion | None:
    """The old version in a run against a commit, and in any other run the treatment of the previous one."""
    if row.change:
        compared = details.compared if (details := run.details(row)) else []
        trials = [trial for trial in compared if trial.condition != row.treatment]
        return OldVersion(row.change.ref, run, row, trials) if row.change.is_compared else None
    previous = history.previous(row)
    return previous and OldVersion(previous[0].name, *previous, treatment_trials(*previous))


def installed(trials: Sequence[RecordedTrial], sources: Sources) -> dict[str, str] | None:
    """The blob of each file that these trials' condition installed, or None if the store cannot tell."""
    for entry in (entry for entry in trials if entry.record):
        with contextlib.suppress(Unavailable), faults_as_unavailable():
            trial = trial_of(sources.store, entry)
            if trial.head.setup:
                setup = SetupManifest.load(trial.record.store, trial.head.setup)
                listed = (setup.files | setup.appended).items()
                return {_AGENTS_FOLDER.sub("", path, count=1): blob for path, (blob, _) in listed}
    return None


def text_in(blob: str | None, sources: Sources) -> str | None:
    text = stored_text(Store(sources.store, "store"), blob)
    return text and sources.mask(text)


def edits(before: Mapping[str, str], after: Mapping[str, str], sources: Sources) -> list[FileDiff]:
    """The files that differ, each SKILL.md first."""
    found = []
    for path in sorted({*before, *after}, key=lambda path: (not path.endswith("SKILL.md"), path)):
        if before.get(path) != after.get(path):
            kind = "added" if path not in before else "modified" if path in after else "deleted"
            old, new = (text_in(files[path], sources) if path in files else "" for files in (before, after))
            found.append(FileDiff(path, kind, None if old is None or new is None else diff(old, new)))
    return found
