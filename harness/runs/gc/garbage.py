"""Finding and deleting what neither the current tree nor a run folder that is kept needs."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.errors import HarnessError
from harness.files import remove
from harness.graph.project import Project
from harness.runs.bundles.importing import STAGED
from harness.runs.folder import LATEST, RunFolder, all_runs, is_run, latest_run
from harness.runs.gc.tree_needs import TreeNeeds
from harness.runs.references import kinds_of_trials, named_records, walk
from harness.store.failures import FailureHead, FailureOnTrial, TrialFailure
from harness.store.records import Damaged
from harness.store.store import DIGEST, KINDS, Head, Record, Store, blob_address, key_of, kind_of
from harness.store.trials import TrialHead
from harness.suite.settings import CACHE
from harness.workspace.fixtures import fixture_digest
from harness.workspace.setup import Setup

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\dZ(-\d+)?")


class Garbage(NamedTuple):
    paths: dict[str, list[Path]]  # by kind; what refers to something comes before it
    unknown: list[str]  # definitions whose needs could only be guessed


def find_garbage(project: Project, keep: int | None) -> Garbage:
    """All that can be deleted. `keep` is how many of the newest run folders stay; None for all."""
    store, results = project.store, project.settings.results
    runs = all_runs(results)
    dropped = _old_runs(results, runs, keep)
    archived = [RunFolder(path) for path in results.glob("*/*") if path.is_dir() and is_run(path)]
    kept_runs = [run for run in (*runs, *archived) if run not in dropped]
    for run in kept_runs:
        _ = run.meta  # this refuses a run of a newer format, whose needs are not known
    named = {key_of(where) for run in kept_runs for where in named_records(run)}

    trials, tree = list(store.scan(TrialHead)), TreeNeeds(project)
    needed = _needed(store, named | {trial.head.key for trial in trials if tree.wants(trial.head)})
    in_use = tree.fixtures | set(_fixtures_of(store, [one.head for one in trials if one.address in needed]))
    blobs = (path for path in store.root.glob("blobs/*/*") if re.fullmatch(DIGEST, path.name))
    prepared = results / CACHE / "fixtures"
    paths = {
        "runs": [run.path for run in dropped],
        "failures": [store.root / record.address for record in _spent(store, tree, needed)],
        **{
            kind.kind: [store.root / one.address for one in store.scan(kind) if one.address not in needed]
            for kind in _freed_kinds()
        },
        "blobs": [path for path in blobs if blob_address(path.name) not in needed],
        "fixtures": [p for p in prepared.glob("*") if re.fullmatch(DIGEST, p.name) and p.name not in in_use],
        "damaged": [*store.root.glob("damaged/*"), *store.root.glob("superseded/*")],
        "temporary": [
            *(path for depth in ("", "*/", "*/*/") for path in store.root.glob(f"{depth}*.tmp")),
            *prepared.glob("*.tmp"),
            *(path for start in (STAGED, f".{LATEST}-") for path in results.glob(start + "[0-9a-f]" * 8)),
        ],
    }
    unknown = [one.id for one in tree.unknown if not one.retired and not one.id.startswith("collisions.")]
    return Garbage({kind: sorted(found) for kind, found in paths.items()}, unknown)


def _freed_kinds() -> list[type[Head]]:
    """Trials and what belongs to them. Of the other kinds, only failures are ever freed."""
    return [*kinds_of_trials(), TrialHead]


def _needed(store: Store, keys: set[str]) -> set[str]:
    """The addresses that stay, given the keys that the tree and the kept runs ask for."""
    freed = _freed_kinds()
    records = ((kind, record) for kind in KINDS.values() for record in store.scan(kind))
    roots = [record.address for kind, record in records if kind not in freed or record.head.key in keys]
    return set(walk(store, [*roots, *store.damaged], kinds_of_trials()))


def _old_runs(results: Path, runs: Sequence[RunFolder], keep: int | None) -> list[RunFolder]:
    """The run folders that go: all but the newest `keep`.

    A folder that was given a name, or that a link leads to, stays. So does one that holds what exists
    nowhere else: the bash harness's results, or a sheet that a person may have scored.
    """
    if keep is None:
        return []
    dated = [run for run in runs if _TIMESTAMP.fullmatch(run.name)]
    ours = [run for run in dated if run.meta.has("format") and not run.path.is_symlink()]
    latest = latest_run(results)
    held = {path.resolve() for path in results.glob("*") if path.is_symlink()}
    held.update([latest.path.resolve()] if latest else [])
    held.update(run.path.resolve() for run in ours if any(run.path.glob("sample*.csv")))
    return [run for run in ours[:-keep] if run.path.resolve() not in held]


def _spent(store: Store, tree: TreeNeeds, needed: set[str]) -> Iterator[Record[FailureHead]]:
    """The failures that go. Work that is still owed keeps its last two, which show whether it hung twice."""
    trial_keys = {key_of(where) for where in needed if kind_of(where) == TrialHead.kind}
    by_key: dict[str, list[Record[FailureHead]]] = {}
    for record in sorted(store.scan(FailureHead), key=lambda record: record.head.date):
        by_key.setdefault(record.head.key, []).append(record)
    for key, records in by_key.items():
        head = records[-1].head
        of_needed_trial = isinstance(head, FailureOnTrial) and head.trial in trial_keys
        wanted = of_needed_trial or (isinstance(head, TrialFailure) and tree.wants(head))
        done = any(store.find(kind, key) for kind in _freed_kinds())
        yield from records[:-2] if wanted and not done else records


def _fixtures_of(store: Store, trials: Sequence[TrialHead]) -> Iterator[str]:
    """The digests of these trials' fixtures. A check starts from one, and its repository may be gone."""
    for setup in {trial.setup for trial in trials if trial.setup}:
        with contextlib.suppress(Damaged):
            if fixture := Setup.load(store, setup).fixture:
                yield fixture_digest(fixture)


def size_of(path: Path) -> int:
    entries = [str(path)]
    if path.is_dir() and not path.is_symlink():
        entries = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]
    total = 0
    for entry in entries:
        with contextlib.suppress(OSError):  # beside a run, a temporary file is soon gone
            total += os.lstat(entry).st_size
    return total


def delete(garbage: Garbage) -> None:
    """Delete in order, and stop at the first thing that stays: that may refer to what would go next."""
    for kind, paths in garbage.paths.items():
        for path in paths:
            if kind == "fixtures":  # half of one would pass for a prepared fixture
                remove(aside := path.with_suffix(".tmp"))
                path = path.rename(aside)
            remove(path)
            if os.path.lexists(path):
                raise HarnessError(f"{path} could not be deleted. Check its permissions, and run gc again.")
