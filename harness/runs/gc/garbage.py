"""What in the results folder nothing needs: neither the current tree nor a run folder that is kept."""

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
from harness.runs.folder import FORMAT, LATEST, RunFolder, all_runs, is_run, latest_run
from harness.runs.gc.tree_needs import TreeNeeds
from harness.runs.references import blobs_of, key_of, kind_of, named_records
from harness.store.records import Damaged, refuse_newer
from harness.store.store import Record, Store, address
from harness.suite.settings import CACHE
from harness.workspace.fixtures import fixture_digest
from harness.workspace.setup import Setup

_DIGEST = re.compile("[0-9a-f]{40}")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\dZ(-\d+)?")


class Garbage(NamedTuple):
    paths: dict[str, list[Path]]  # by kind; what refers to something comes before it
    unknown: list[str]  # definitions whose needs could only be guessed


def find_garbage(project: Project, keep: int | None) -> Garbage:
    """`keep` is how many of the newest run folders stay; None for all."""
    store, results = project.store, project.settings.results
    runs = all_runs(results)
    dropped = _old_runs(results, runs, keep)
    archived = [RunFolder(path) for path in results.glob("*/*") if path.is_dir() and is_run(path)]
    kept_runs = [run for run in (*runs, *archived) if run not in dropped]
    for run in kept_runs:
        refuse_newer(run.meta.get("format"), FORMAT, f"the run {run.name}")  # its needs are not known
    named = {key_of(where) for run in kept_runs for where in named_records(run)}

    trials, failures = list(store.scan("trials")), list(store.scan("failures"))
    tree = TreeNeeds(project, [record.head for record in (*trials, *failures) if "family" in record.head])
    kept = [trial for trial in trials if trial.head["key"] in named or tree.wants(trial.head)]
    kept += store.scan("ingested")
    # A damaged trial may yet be restored from a copy, so what was paid for on top of it stays.
    keys = {trial.head["key"] for trial in kept} | {
        key_of(w) for w in store.damaged if kind_of(w) == "trials"
    }

    def orphans(kind: str) -> list[Path]:
        records = (r for r in store.scan(kind) if r.head["trial"] not in keys and r.head["key"] not in named)
        return [store.root / record.address for record in records]

    blobs = {key_of(where) for where in blobs_of(store, kept)}
    fixtures = tree.fixtures | set(_fixtures_of(store, kept))
    prepared = results / CACHE / "fixtures"
    paths = {
        "runs": [run.path for run in dropped],
        "failures": [store.root / record.address for record in _spent(store, failures, tree, keys)],
        "checks": orphans("checks"),
        "judgments": orphans("judgments"),
        "trials": [store.root / trial.address for trial in trials if trial.head["key"] not in keys],
        "blobs": [
            p for p in store.root.glob("blobs/*/*") if _DIGEST.fullmatch(p.name) and p.name not in blobs
        ],
        "fixtures": [p for p in prepared.glob("*") if _DIGEST.fullmatch(p.name) and p.name not in fixtures],
        "damaged": list(store.root.glob("damaged/*")),
        "temporary": [
            *(path for depth in ("", "*/", "*/*/") for path in store.root.glob(f"{depth}*.tmp")),
            *prepared.glob("*.tmp"),
            *(path for start in (STAGED, f".{LATEST}-") for path in results.glob(start + "[0-9a-f]" * 8)),
        ],
    }
    unknown = [
        entry.id for entry in tree.unknown if not entry.retired and not entry.id.startswith("collisions.")
    ]
    return Garbage({kind: sorted(found) for kind, found in paths.items()}, unknown)


def _old_runs(results: Path, runs: Sequence[RunFolder], keep: int | None) -> list[RunFolder]:
    """A folder that was given a name, or that a link leads to, stays. So does one that holds what exists
    nowhere else: the bash harness's results, or a sheet that a person may have scored."""
    if keep is None:
        return []
    ours = [
        r for r in runs if _TIMESTAMP.fullmatch(r.name) and "format" in r.meta and not r.path.is_symlink()
    ]
    latest = latest_run(results)
    held = {path.resolve() for path in results.glob("*") if path.is_symlink()}
    held.update([latest.path.resolve()] if latest else [])
    held.update(run.path.resolve() for run in ours if any(run.path.glob("sample*.csv")))
    return [run for run in ours[:-keep] if run.path.resolve() not in held]


def _spent(store: Store, failures: Sequence[Record], tree: TreeNeeds, keys: set[str]) -> Iterator[Record]:
    """Of work that is still owed the last two failures stay, which say why, and whether it hung twice."""
    by_key: dict[str, list[Record]] = {}
    for record in sorted(failures, key=lambda record: record.head["date"]):
        by_key.setdefault(record.head["key"], []).append(record)
    for key, records in by_key.items():
        head = records[-1].head
        if "family" in head:
            owed = tree.wants(head) and not store.read(address("trials", key))
        else:
            owed = head.get("trial") in keys and not store.read(address("judgments", key))
        yield from records[:-2] if owed else records


def _fixtures_of(store: Store, trials: Sequence[Record]) -> Iterator[str]:
    """A check on a kept trial starts from its prepared fixture, whose repository may be gone by now."""
    for setup in {trial.head.get("setup") for trial in trials} - {None}:
        with contextlib.suppress(Damaged):
            if fixture := Setup.load(store, str(setup)).fixture:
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
    """It stops at the first thing that stays, because that may refer to what would go next."""
    for kind, paths in garbage.paths.items():
        for path in paths:
            if kind == "fixtures":  # half of one would pass for a prepared fixture
                remove(aside := path.with_suffix(".tmp"))
                path = path.rename(aside)
            remove(path)
            if os.path.lexists(path):
                raise HarnessError(f"{path} could not be deleted. Check its permissions, and run gc again.")
