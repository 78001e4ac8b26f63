"""Finding and deleting what neither the current tree nor a run folder that is kept needs."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from harness.errors import HarnessError
from harness.files import remove
from harness.graph.project import Project
from harness.runs.bundles.importing import STAGED
from harness.runs.folder import LATEST, RunFolder, all_runs, is_run, latest_run
from harness.runs.gc.tree_needs import TreeNeeds
from harness.runs.references import kinds_of_trials, named_records, walk
from harness.store import rescue
from harness.store.failures import FailureHead, FailureOnTrial, TrialFailure
from harness.store.locks import locked, running
from harness.store.records import Damaged
from harness.store.store import DIGEST, KINDS, Head, Store, address, blob_address, key_of, kind_of
from harness.store.trials import TrialHead
from harness.suite.settings import CACHE
from harness.workspace.fixtures import prepared_names
from harness.workspace.setup import Setup

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\dZ(-\d+)?")


class Garbage(NamedTuple):
    paths: dict[str, list[str]]  # by kind; what refers to something comes before it
    unknown: list[str]  # definitions whose needs could only be guessed


def collect(
    project: Project, keep: int | None, *, deleting: bool
) -> tuple[Garbage, dict[str, int], list[int]]:
    """Find the garbage, and delete it if asked. Also gives each kind's bytes, and the ids of runs in progress."""
    store = project.store
    # A run registers under the gate, so none can start between the look and the last deletion.
    with (
        locked(store, "gate") if deleting and project.settings.results.is_dir() else contextlib.nullcontext()
    ):
        busy = running(store)
        if deleting and busy:
            raise HarnessError(
                f"a run is in progress (process {', '.join(map(str, busy))}), so nothing was deleted. "
                "Run gc again when it has ended."
            )
        if deleting:
            rescue.file_kept(store.root)  # what waits there refers to files in the store
        garbage = find_garbage(project, keep)
        sizes = {kind: sum(map(size_of, paths)) for kind, paths in garbage.paths.items()}
        if deleting:
            delete(garbage)
    return garbage, sizes, busy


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

    tree, setups = TreeNeeds(project), {}
    for trial in store.scan(TrialHead):
        setups[trial.address] = trial.head.setup
        if tree.wants(trial.head):
            named.add(trial.head.key)
    needed = _needed(store, named)
    in_use = tree.fixtures | set(_fixtures_of(store, {setups.get(where) for where in needed}))
    blobs = (where for where in store.addresses("blobs") if re.fullmatch(DIGEST, where.rpartition("/")[2]))
    prepared = results / CACHE / "fixtures"
    paths: dict[str, Iterable[str | Path]] = {
        "runs": [run.path for run in dropped],
        "failures": map(store.path, _spent_failures(store, tree, needed)),
        **{kind.kind: map(store.path, _unneeded(store, kind, needed)) for kind in _freed_kinds()},
        "blobs": (store.path(where) for where in blobs if blob_address(key_of(where)) not in needed),
        "fixtures": [p for p in prepared.glob("*") if re.fullmatch(DIGEST, p.name) and p.name not in in_use],
        "damaged": [*store.root.glob("damaged/*"), *store.root.glob("superseded/*")],
        "temporary": [
            *(path for depth in ("", "*/", "*/*/") for path in store.root.glob(f"{depth}*.tmp")),
            *prepared.glob("*.tmp"),
            *(path for start in (STAGED, f".{LATEST}-") for path in results.glob(start + "[0-9a-f]" * 8)),
        ],
    }
    unknown = [one.id for one in tree.unknown if not one.retired and not one.id.startswith("collisions.")]
    return Garbage({kind: sorted(map(str, found)) for kind, found in paths.items()}, unknown)


def _freed_kinds() -> list[type[Head]]:
    """Trials and what belongs to them. Of the other kinds, only failures are ever freed."""
    return [*kinds_of_trials(), TrialHead]


def _needed(store: Store, keys: set[str]) -> set[str]:
    """The addresses that stay, given the keys that the tree and the kept runs ask for."""
    freed = _freed_kinds()
    records = ((kind, record) for kind in KINDS.values() for record in store.scan(kind))
    roots = [record.address for kind, record in records if kind not in freed or record.head.key in keys]
    return set(walk(store, [*roots, *store.damaged], kinds_of_trials()))


def _unneeded(store: Store, kind: type[Head], needed: set[str]) -> Iterator[str]:
    """The addresses of a kind's sound records that go."""
    return (
        where
        for where in store.addresses(kind.kind)
        if where.endswith(".json") and where not in needed and store.read_here(where, keep=False)
    )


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


def _spent_failures(store: Store, tree: TreeNeeds, needed: set[str]) -> Iterator[str]:
    """The failures that go. Work that is still owed keeps its last two, which show whether it hung twice."""
    trial_keys = {key_of(where) for where in needed if kind_of(where) == TrialHead.kind}
    for key, attempts in groupby(store.scan(FailureHead), key=lambda record: record.head.key):
        records = sorted(attempts, key=lambda record: record.head.date)
        head = records[-1].head
        of_needed_trial = isinstance(head, FailureOnTrial) and head.trial in trial_keys
        wanted = of_needed_trial or (isinstance(head, TrialFailure) and tree.wants(head))
        done = any(store.read(address(kind.kind, key), keep=False) for kind in _freed_kinds())
        yield from (record.address for record in (records[:-2] if wanted and not done else records))


def _fixtures_of(store: Store, setups: set[str | None]) -> Iterator[str]:
    """The names of these setups' prepared fixtures. A check starts from one, and its repository may be gone."""
    for setup in filter(None, setups):
        with contextlib.suppress(Damaged):
            if fixture := Setup.load(store, setup).fixture:
                yield from prepared_names(fixture)


def size_of(path: str) -> int:
    entries = [path]
    if os.path.isdir(path) and not os.path.islink(path):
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
                remove(aside := f"{path}.tmp")
                os.rename(path, aside)
                path = aside
            remove(path)
            if os.path.lexists(path):
                raise HarnessError(f"{path} could not be deleted. Check its permissions, and run gc again.")
