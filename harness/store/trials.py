"""Trials in the store.

trials/KEY.json                 a finished trial
trials/KEY.timeout-LIMIT.json   one that was cut short after real activity
failures/KEY.ID.json            an attempt that gave no data; it explains, and is never a result
ingested/DIGEST.json            a trace recorded elsewhere
"""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from harness.hashing import digest
from harness.store.store import Record, Store, address
from harness.trace.observation import Observation, Usage, observe
from harness.trace.tree import Tree

_WORTH_A_SYNC = 5  # seconds of a call


class FileChange(NamedTuple):
    """One entry of the workspace that the agent left different."""

    path: str
    kind: str  # "added", "modified" or "deleted"
    blob: str | None = None
    executable: bool = False
    link: str | None = None  # where it leads, if it is a link
    folder: bool = False  # a new, empty one
    omitted: bool = False  # past a limit, so its content was not kept
    preview: str | None = None  # its text or diff, for judges


class Trial:
    """A stored trial. Its head holds what planning and verdicts need, so the trace is seldom parsed."""

    __slots__ = ("head", "record")

    def __init__(self, record: Record) -> None:
        self.record, self.head = record, record.head

    @property
    def key(self) -> str:
        return str(self.head["key"])

    @property
    def digest(self) -> str:
        """Of what the agent did, not of when: a judgment counts only while this matches."""
        return str(self.head["digest"])

    @property
    def cut_short(self) -> bool:
        return self.head["ending"] in ("timeout", "flooded")

    @property
    def usage(self) -> Usage:
        return Usage(*self.head["usage"])

    def sees(self, sight: str) -> bool:
        return sight in self.head["sees"]

    def load(self) -> tuple[Observation, list[FileChange]]:
        body = self.record.part("body")
        return observe(Tree(body["root"], body["runs"])), [FileChange(**change) for change in body["changes"]]


def find_trial(store: Store, keys: Sequence[str], timeout: float) -> Trial | None:
    """A finished trial outlives any change of timeout; one cut short counts until the limit grows."""
    for key in keys:
        if record := store.read(address("trials", key)):
            return Trial(record)
    for key in keys:
        if enough := [
            record for record in store.variants("trials", key) if record.head["timeout"] >= timeout
        ]:
            return Trial(max(enough, key=lambda record: record.head["timeout"]))
    return None


def save_trial(
    store: Store,
    facts: dict[str, Any],
    observation: Observation,
    changes: Sequence[FileChange] = (),
    raw: str | None = None,
    kind: str = "trials",
) -> Trial:
    """`facts` holds at least prompt, ending and sees. Without a key it is filed under its own digest."""
    defaults = FileChange._field_defaults
    body = {
        "root": observation.tree.root,
        "runs": observation.tree.runs,
        "changes": [
            {name: value for name, value in change._asdict().items() if value != defaults.get(name)}
            for change in changes
        ],
    }
    content = digest([body, facts["ending"]])
    distinct = {digest([call.run, call.name, call.args]) for call in observation.calls}
    head = {
        "key": content,
        **facts,
        "digest": content,
        "reported_model": observation.model,
        "usage": list(observation.usage),
        "loaded": list(dict.fromkeys(observation.skills)),
        "calls": len(observation.calls),
        "repeats": len(observation.calls) - len(distinct),
        "missing": list(observation.missing),
        "blobs": sorted({change.blob for change in changes if change.blob}),
    }
    variant = f"timeout-{facts['timeout']:g}" if facts["ending"] == "timeout" and kind == "trials" else ""
    durable = facts.get("seconds", 0) > _WORTH_A_SYNC
    return Trial(store.write(address(kind, head["key"], variant), head, body, raw, durable=durable))


def save_failure(store: Store, facts: dict[str, Any], raw: str | None) -> Record:
    """`facts` holds the key that was tried and the cause."""
    return store.write(address("failures", facts["key"], os.urandom(4).hex()), facts, None, raw)


def failures(store: Store, key: str) -> list[Record]:
    return store.variants("failures", key)


def hung_twice(store: Store, key: str, timeout: float) -> bool:
    last = [record.head for record in failures(store, key)[-2:]]
    return len(last) == 2 and all(head.get("hung") and head["timeout"] >= timeout for head in last)
