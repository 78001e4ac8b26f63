"""Paid work on one attempt of a trial: judgments, and the absences where a verdict did without one.

Such a record's key comes from its trial's key, so its target is known before the trial runs. It counts only
for the attempt that it read; one of another attempt under the same key is filed beside the first.

judgments/KEY.json                  the first
judgments/KEY.ATTEMPT.json          the first of another attempt
judgments/KEY.ATTEMPT-again.json    the second of an attempt, made on other evidence
judgments/KEY.ATTEMPT-SHOWN.json    any further one; only these take a listing to find
"""

import contextlib
from collections.abc import Iterator
from typing import Annotated, Any, TypeVar

from pydantic import Field

from harness.errors import StoreError
from harness.hashing import digest
from harness.store.locks import locked
from harness.store.store import Digest, Record, Store, Stored, address
from harness.store.trials import Number, OfTrial, StoredUsage, Trial


class OfAttempt(OfTrial):
    """The head of a record that holds for one attempt of its trial."""

    read: Digest  # the trial's digest

    def fits(self, variant: str) -> bool:
        return variant in ("", self.read[:16])

    def counterpart(self, store: Store, where: str) -> str:
        return address(self.kind, self.key, _variant(store, type(self), self.key, self.read))


A = TypeVar("A", bound=OfAttempt)


def _variant(store: Store, kind: type[OfAttempt], key: str, read: str) -> str:
    """The variant under which the record of the attempt `read` lies, or will."""
    if first := store.find(kind, key):
        return "" if first.head.read == read else read[:16]
    return read[:16] if store.find(kind, key, read[:16]) else ""


def address_for_attempt(store: Store, kind: type[OfAttempt], key: str, trial: Trial | None) -> str:
    """The address that the record has, or will have. `trial` is None until the trial is made."""
    return address(kind.kind, key, _variant(store, kind, key, trial.digest) if trial else "")


def find_for_attempt(store: Store, kind: type[A], key: str, trial: Trial) -> Record[A] | None:
    first = store.find(kind, key)
    return first if first and first.head.read == trial.digest else store.find(kind, key, trial.digest[:16])


def save_for_attempt(store: Store, head: A, *, body: Any = None, raw: str | None = None) -> Record[A]:
    return store.write(head, _variant(store, type(head), head.key, head.read), body=body, raw=raw)


class Mark(Stored):
    """A judge's finding on one expectation."""

    met: bool
    evidence: str


class Shown(Stored):
    """What a judge was given, and the settings that this rested on."""

    digest: Digest  # of its prompt and pictures
    edition: int
    budget: int
    chars: int | None = None  # of the prompt, if nothing was cut to fit the budget
    images: bool | None = None  # whether the judge sees pictures, if there were any
    readers: str | None = None  # the version of what reads documents, if there were any
    unseen: list[str] = []  # the agent's work that was not shown whole, each as "PATH (why)"
    unseen_context: list[str] = []  # likewise, input files and tool output


class JudgmentHead(OfAttempt):
    kind = "judgments"
    travels = "when referred to"  # so that a bundle holds none under criteria that its run did not use
    is_head_enough = True

    judge: str
    adapter: str
    model: str | None
    score: Annotated[int, Field(ge=1, le=5)] | None  # None where the judge could not tell
    reason: str | None
    expectations: list[Mark | None]  # None where the judge gave no mark
    usage: StoredUsage
    seconds: Number
    reported_model: str | None = None
    shown: Shown | None = None  # the first edition of evidence left no account of itself

    def fits(self, variant: str) -> bool:
        return super().fits(variant) or variant in (_again(self.read), self._own_variant)

    def references(self, store: Store) -> Iterator[str]:
        """A further judgment is looked for only where there is a second."""
        if store.find(JudgmentHead, self.key, self._own_variant):
            yield address(self.kind, self.key, _again(self.read))

    def counterpart(self, store: Store, where: str) -> str:
        made = judgments_of(store, self.key, self.read)
        if same := next((one for one in made if one.head._own_variant == self._own_variant), None):
            return same.address
        second, own = (address(self.kind, self.key, one) for one in (_again(self.read), self._own_variant))
        if (where == second or (where == own and store.read(second))) and not store.read(where):
            return where  # where its run names it
        return address(self.kind, self.key, self.free_variant(store))

    def free_variant(self, store: Store) -> str:
        variant = next_variant(store, self.key, self.read)
        return self._own_variant if variant is None else variant

    @property
    def _own_variant(self) -> str:
        return f"{self.read[:16]}-{self.shown.digest[:16] if self.shown else 'first'}"


def _again(read: str) -> str:
    return f"{read[:16]}-again"


def judgments_of(store: Store, key: str, read: str) -> Iterator[Record[JudgmentHead]]:
    """The judgments of the attempt `read` under one key, in the order of their making. Each is read when asked for."""
    first = store.find(JudgmentHead, key)
    if first := first if first and first.head.read == read else store.find(JudgmentHead, key, read[:16]):
        yield first
    if second := store.find(JudgmentHead, key, _again(read)):
        yield second
        yield from (
            one
            for one in store.variants(JudgmentHead, key)
            if one.head.read == read and one not in (first, second)
        )


def next_variant(store: Store, key: str, read: str) -> str | None:
    """The variant of the attempt's next judgment, or None if that is named after its evidence."""
    return next(
        (
            one
            for one in (_variant(store, JudgmentHead, key, read), _again(read))
            if not store.find(JudgmentHead, key, one)
        ),
        None,
    )


def save_judgment(store: Store, head: JudgmentHead, reply: str) -> Record[JudgmentHead]:
    return store.write(head, head.free_variant(store), raw=reply)


class AbsenceHead(OfTrial):
    """A verdict was given without this judge's score for this trial."""

    kind = "absences"
    scrubbed = ("cause",)

    judge: str
    cause: str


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
