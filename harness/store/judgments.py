"""Judgments in the store.

A judgment's key comes from its trial's key, so its target is known before the trial runs. It counts only
for the trial content that it read; one of another attempt under the same key is filed beside the first.
"""

from typing import Any

from harness.hashing import digest_bytes
from harness.store.store import Record, Store, address
from harness.store.trials import Trial


def judgment_key(trial_key: str, rubric: str, judge: str) -> str:
    """`rubric` and `judge` are digests: of what the judge is told, and of its adapter and model."""
    return digest_bytes(f"judgment:{trial_key}:{rubric}:{judge}".encode())


def judgment_address(store: Store, key: str, trial: Trial | None) -> str:
    first = address("judgments", key)
    record = store.read(first) if trial else None
    if trial is None or (record and record.head["read"] == trial.digest):
        return first
    second = address("judgments", key, trial.digest[:16])
    return second if record or store.read(second) else first


def find_judgment(store: Store, key: str, trial: Trial) -> Record | None:
    record = store.read(address("judgments", key))
    if record and record.head["read"] == trial.digest:
        return record
    return store.read(address("judgments", key, trial.digest[:16]))


def save_judgment(store: Store, key: str, trial: Trial, facts: dict[str, Any], reply: str) -> Record:
    head = {"key": key, "trial": trial.key, "read": trial.digest, **facts}
    return store.write(judgment_address(store, key, trial), head, None, reply)
