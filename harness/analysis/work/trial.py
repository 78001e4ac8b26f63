"""All that is kept of one trial's work."""

from pathlib import Path
from typing import NamedTuple

from harness.analysis.work.files import ChangedFile, changed_files
from harness.analysis.work.steps import Step, plain, steps_of, steps_until_failure
from harness.analysis.work.stored import Unavailable, faults_as_unavailable, record_at, trial_of
from harness.errors import InputError, UsageError
from harness.files import File, relative_path, write_files
from harness.runs.details import RecordedTrial
from harness.runs.files import RunFiles
from harness.store.failures import FailureHead
from harness.store.trials import Trial


class TrialWork(NamedTuple):
    trial: Trial | None = None
    answer: str | None = None
    steps: list[Step] = []
    files: list[ChangedFile] = []
    printed: str = ""  # by an attempt that failed, and whose steps are unknown
    notes: tuple[str, ...] = ()  # what is missing, and why


def work_of(entry: RecordedTrial, run: RunFiles, store: Path) -> TrialWork:
    """The work of a trial, or of its last attempt if none gave data. What cannot be read becomes a note."""
    try:
        with faults_as_unavailable():
            work = (
                _made(entry, store)
                if entry.record
                else _failed(entry, store)
                if entry.failure
                else TrialWork()
            )
    except Unavailable as why:
        work = TrialWork(notes=(f"No steps or changed files: {why}.",))
    if entry.output and work.answer is None:
        try:
            answer = run.output(entry.output).decode("utf-8", "replace").removesuffix("\n")
            return work._replace(answer=plain(answer))
        except InputError as why:
            return work._replace(notes=(*work.notes, f"No answer: {str(why).rstrip('.')}."))
    return work


def save_files(entry: RecordedTrial, store: Path, folder: Path) -> list[str]:
    """Write the files that a trial added or changed into a folder that holds nothing yet. Links are left out."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"--save would overwrite what is in {folder}. Name a new or empty folder.")
    if not entry.record:
        raise UsageError("this trial gave no data, so none of its files were kept.")
    with faults_as_unavailable():
        trial = trial_of(store, entry)
        blobs = {path: one.blob for one in trial.load()[1] if one.blob and (path := relative_path(one.path))}
        write_files(folder, {path: File(trial.record.store.blob(blob)) for path, blob in blobs.items()})
    return [str(folder / path) for path in blobs]


def _made(entry: RecordedTrial, store: Path) -> TrialWork:
    trial = trial_of(store, entry)
    observation, changes = trial.load()
    files = changed_files(trial.record.store, changes)
    return TrialWork(trial, plain(observation.answer), steps_of(observation.tree), files)


def _failed(entry: RecordedTrial, store: Path) -> TrialWork:
    record = record_at(store, FailureHead.kind, entry.failure)
    steps = steps_until_failure((record.part("body") or {}).get("events", []))
    printed = "" if steps else plain(record.part("raw") or "").strip()
    note = "This is what its last attempt did before it failed. None of it is scored."
    return TrialWork(steps=steps, printed=printed, notes=(note,) if steps or printed else ())
