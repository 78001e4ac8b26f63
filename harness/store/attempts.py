"""Records of paid work on one attempt of a trial, such as judgments.

Such a record's key comes from its trial's key, so its target is known before the trial runs. It counts only
for the attempt that it read; one of another attempt under the same key is filed beside the first.
"""

from typing import Any, TypeVar

from harness.store.store import Digest, Record, Store, address
from harness.store.trials import OfTrial, Trial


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
    first = store.find(kind, key)
    if first and first.head.read == read:
        return ""
    return read[:16] if first or store.find(kind, key, read[:16]) else ""


def address_for_attempt(store: Store, kind: type[OfAttempt], key: str, trial: Trial | None) -> str:
    """The address that the record has, or will have. `trial` is None until the trial is made."""
    return address(kind.kind, key, _variant(store, kind, key, trial.digest) if trial else "")


def find_for_attempt(store: Store, kind: type[A], key: str, trial: Trial) -> Record[A] | None:
    first = store.find(kind, key)
    return first if first and first.head.read == trial.digest else store.find(kind, key, trial.digest[:16])


def save_for_attempt(store: Store, head: A, *, body: Any = None, raw: str | None = None) -> Record[A]:
    return store.write(head, _variant(store, type(head), head.key, head.read), body=body, raw=raw)
