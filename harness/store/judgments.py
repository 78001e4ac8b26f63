"""What each judge made of a trial: a judgment, or an absence where a verdict did without one."""

import contextlib
from typing import Annotated

from pydantic import Field

from harness.errors import StoreError
from harness.hashing import digest, digest_bytes
from harness.store.attempts import OfAttempt
from harness.store.locks import locked
from harness.store.store import Record, Store, Stored
from harness.store.trials import Number, OfTrial, StoredUsage, Trial


class Mark(Stored):
    """A judge's finding on one expectation."""

    met: bool
    evidence: str


class JudgmentHead(OfAttempt):
    kind = "judgments"
    travels = "when referred to"  # so that a bundle holds none under criteria that its run did not use

    judge: str
    adapter: str
    model: str | None
    score: Annotated[int, Field(ge=1, le=5)]
    reason: str | None
    expectations: list[Mark | None]  # None where the judge gave no mark
    usage: StoredUsage
    seconds: Number
    reported_model: str | None = None


class AbsenceHead(OfTrial):
    """A verdict was given without this judge's score for this trial."""

    kind = "absences"
    scrubbed = ("cause",)

    judge: str
    cause: str


def judgment_key(trial_key: str, rubric: str, judge: str) -> str:
    """The key of a judgment, from the digests of what the judge is told and of its adapter and model."""
    return digest_bytes(f"judgment:{trial_key}:{rubric}:{judge}".encode())


def find_absence(store: Store, trial: Trial, judge_name: str) -> Record[AbsenceHead] | None:
    return store.find(AbsenceHead, _absence_key(trial, judge_name))


def save_absence(store: Store, trial: Trial, judge_name: str, cause: str) -> None:
    """File an absence, unless it is there. A read-only store goes without, and still gives verdicts."""
    if not find_absence(store, trial, judge_name):
        key = _absence_key(trial, judge_name)
        with contextlib.suppress(StoreError), locked(store, key):
            store.write(AbsenceHead(key=key, trial=trial.key, judge=judge_name, cause=cause))


def _absence_key(trial: Trial, judge_name: str) -> str:
    return digest(["absence", trial.key, trial.digest, judge_name])
