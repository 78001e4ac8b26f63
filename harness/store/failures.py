"""Failed attempts at paid work, in failures/KEY.ID.json. A failure explains, and is never a result."""

from collections.abc import Sequence
from typing import Any

from harness.store.store import Head, Record, Store, random_variant
from harness.store.trials import TrialInputs


class FailureHead(Head):
    """An attempt that gave no data. Its key is that of the work that was tried."""

    kind = "failures"

    cause: str
    hung: bool = False
    retried: bool = False  # its run meant to try again, so it was not that run's last word

    @classmethod
    def parse(cls, fields: Any) -> "FailureHead":
        of_trial = isinstance(fields, dict) and "family" in fields
        return (TrialFailure if of_trial else FailureOnTrial).model_validate(fields)


class TrialFailure(FailureHead, TrialInputs):
    """A failed attempt at a trial."""

    denied: bool = False  # our own permissions refused one of its calls


class FailureOnTrial(FailureHead):
    """A failed attempt at a judgment, or at any other paid work on a stored trial."""

    trial: str  # the trial's key
    judge: str | None = None
    adapter: str
    model: str | None


def save_failure(
    store: Store, head: FailureHead, raw: str | None, events: Sequence[Any] = ()
) -> Record[FailureHead]:
    """File a failure. `events` are what the agent did before it, which are kept only to be shown."""
    return store.write(head, random_variant(), body={"events": list(events)} if events else None, raw=raw)


def find_failures(store: Store, key: str) -> list[Record[FailureHead]]:
    """The failed attempts at the work with this key, oldest first."""
    return store.variants(FailureHead, key)


def hung_twice(store: Store, key: str, timeout: float, former_timeout: float = 0) -> bool:
    """Whether the last two runs' tries at this trial ended in a silent hang, with at least this much time."""
    last = [record.head for record in find_failures(store, key) if not record.head.retried][-2:]
    return len(last) == 2 and all(
        isinstance(head, TrialFailure) and head.hung and head.had_time(timeout, former_timeout)
        for head in last
    )
