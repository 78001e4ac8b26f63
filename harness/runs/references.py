"""What in the store a run folder rests on. A bundle carries it, and `gc` keeps it."""

import contextlib
import re
from collections.abc import Iterable, Iterator

from harness.hashing import digest
from harness.runs.folder import Row, RunFolder
from harness.runs.recorded import fixture_commits
from harness.store.records import Damaged
from harness.store.store import Record, Store, address, blob_address
from harness.store.trials import Trial, TrialHead
from harness.store.versions import PinHead
from harness.workspace.setup import setup_blobs

RECORD = r"[a-z]+/[0-9a-f]{2}/[0-9a-f]{40}(?:\.[\w.+-]{1,40})?\.json"
_NAMED = re.compile(rf'"record": ?"({RECORD})"', re.ASCII)


def kind_of(where: str) -> str:
    return where.partition("/")[0]


def key_of(where: str) -> str:
    return where.rpartition("/")[2].partition(".")[0]


def named_records(run: RunFolder) -> set[str]:
    """The trials and judgments that the run's files name, those of its resumes and re-judges too."""
    return {where for path in run.path.glob("*.jsonl") for where in _NAMED.findall(run.text(path.name))}


def stored_trial(store: Store, entry: Row) -> Trial | None:
    """The very attempt that a trial's entry in details.jsonl describes."""
    if not re.fullmatch("[0-9a-f]{40}", key := str(entry.get("key"))):
        return None
    first = store.read(address("trials", key))
    if first and first.head["digest"] == entry.get("digest"):
        return Trial(first)
    others = store.variants(TrialHead, key)
    return next((Trial(record) for record in others if record.head["digest"] == entry.get("digest")), None)


def blobs_of(store: Store, trials: Iterable[Record]) -> set[str]:
    """The addresses of the files that these trials began with and left."""
    digests: set[str] = set()
    setups: set[str] = set()
    for trial in trials:
        digests.update(trial.head.get("blobs", ()))
        setups.update(filter(None, [trial.head.get("setup")]))
    for setup in setups:
        with contextlib.suppress(Damaged):
            digests.update(setup_blobs(store, setup))
    return set(map(blob_address, digests | setups))


def rests_on(run: RunFolder, store: Store) -> set[str]:
    """Every address that it takes to reach the run's verdicts without a call. The store may lack some."""
    found = named_records(run)
    records = list(filter(None, map(store.read, found)))
    trials = [record for record in records if kind_of(record.address) == "trials"]
    keys = {trial.head["key"] for trial in trials}
    found |= {record.address for record in store.scan("checks") if record.head["trial"] in keys}
    found |= {
        address("tools", head["tool"], digest(head["tool_version"] or "")[:16])
        for head in (trial.head for trial in trials)
        if head.get("tool")
    }
    return found | blobs_of(store, trials) | set(_pins(run, store))


def _pins(run: RunFolder, store: Store) -> Iterator[str]:
    for key, commit in fixture_commits(run).items():
        pins = store.variants(PinHead, key) if re.fullmatch("[0-9a-f]{40}", key) else []
        yield from [pin.address for pin in pins if pin.head["commit"] == commit][-1:]
