"""What in the store a run folder rests on. A bundle carries it, and `gc` keeps it.

Both find it by one walk, which knows of each kind of record only what its head declares.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

# A kind of record is registered by its definition, so these three are imported for that alone.
import harness.graph.nodes
import harness.store.checks
import harness.store.judgments  # noqa: F401
from harness.runs.details import RecordedTrial
from harness.runs.folder import RunFolder
from harness.store.store import DIGEST, KINDS, RECORD, Store, is_blob, key_of, kind_of
from harness.store.trials import LiveTrial, OfTrial, TrialHead
from harness.store.versions import PinHead

_NAMED = re.compile(rf'"record": ?"({RECORD})"', re.ASCII)


def kinds_of_trials() -> list[type[OfTrial]]:
    """The kinds of record that belong to a trial, by name."""
    return [kind for _, kind in sorted(KINDS.items()) if issubclass(kind, OfTrial)]


def walk(store: Store, roots: Iterable[str], following: Iterable[type[OfTrial]]) -> list[str]:
    """The addresses of `roots`, of all that they refer to, and of their trials' records of these kinds.

    Each comes after what it refers to, and after its trial. The store may lack some.
    """
    belonging = defaultdict(list)
    for kind in following:
        for record in store.scan(kind):
            belonging[record.head.trial].append(record.address)
    seen: set[str] = set()

    def visit(addresses: Iterable[str]) -> Iterator[str]:
        for where in addresses:
            if where in seen:
                continue
            seen.add(where)
            if record := None if is_blob(where) else store.read(where, keep=False):
                yield from visit(record.head.references(store))
            yield where
            # A damaged trial may yet be restored from a copy, so what was paid for on top of it counts.
            if kind_of(where) == TrialHead.kind and (record or where in store.damaged):
                yield from visit(belonging[key_of(where)])

    return list(visit(sorted(roots, key=lambda where: (kind_of(where) != TrialHead.kind, where))))


def named_records(run: RunFolder) -> set[str]:
    """The addresses that the run's files name, those of its resumes and re-judges too."""
    return {where for path in run.path.glob("*.jsonl") for where in records_in(run.text(path.name))}


def records_in(lines: str) -> set[str]:
    return {found[1] for found in _NAMED.finditer(lines)}


def rests_on(run: RunFolder, store: Store) -> list[str]:
    """Every address that it takes to reach the run's verdicts without a call, in the order to file them."""
    carried = [kind for kind in kinds_of_trials() if kind.travels == "with its trial"]
    pinned = []
    for key, commit in run.fixture_commits.items():
        pins = store.variants(PinHead, key) if re.fullmatch(DIGEST, key) else []
        pinned += [pin.address for pin in pins if pin.head.commit == commit][-1:]
    return [*pinned, *walk(store, named_records(run), carried)]


def stored_trial(store: Store, recorded: RecordedTrial) -> LiveTrial | None:
    """The very attempt that a trial's entry in details.jsonl describes."""
    if not re.fullmatch(DIGEST, key := recorded.key or ""):
        return None
    first = store.find(TrialHead, key)
    attempts = [first] if first and first.head.digest == recorded.digest else store.variants(TrialHead, key)
    return next((LiveTrial(record) for record in attempts if record.head.digest == recorded.digest), None)
