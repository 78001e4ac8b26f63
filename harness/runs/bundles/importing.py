"""Taking a bundle in. It is unpacked and vetted outside the project, so a refused one leaves nothing."""

import contextlib
import os
import re
import shutil
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from blake3 import blake3

from harness.errors import StoreError, UsageError
from harness.files import remove
from harness.graph.project import Project
from harness.runs.bundles import bundle
from harness.runs.bundles.bundle import BundleError
from harness.runs.bundles.vetting import vet_store
from harness.runs.folder import LATEST, Row, RunFolder, is_run, join_key, latest_run
from harness.runs.recorded import is_scored, recorded_rows, recorded_trials
from harness.runs.references import key_of, kind_of, rests_on
from harness.runs.writing.writer import point_latest, write_json
from harness.store import facts, records
from harness.store.locks import in_use, locked
from harness.store.store import Record, Store, address, now

PROVENANCE = "imported-from.json"
STAGED = ".import-"  # begins the name of a run folder that is not whole yet
# What a record refers to is filed before it, so an import that is killed leaves nothing dangling.
_ORDER = ("blobs", "tools", "pins", "trials", "judgments", "checks")


@dataclass
class Imported:
    path: Path
    added: Counter[str] = field(default_factory=Counter)  # by kind
    present: Counter[str] = field(default_factory=Counter)
    other_trials: int = 0  # keys under which this store has another attempt
    other_pins: int = 0  # branches that this store has pinned to another commit


def import_bundle(project: Project, file: Path, name: str | None = None) -> Imported:
    results = project.settings.results
    with project.temp_dirs.folder() as folder:
        run = bundle.unpack(file, folder)
        manifest = _manifest(run)
        if not is_run(run.path):
            raise BundleError(f"{run.name} is not a run folder: it has no scores.jsonl or activation.jsonl")
        provenance = _provenance(file, run, manifest)
        bundle.check_rows(run)
        carried = Store(run.path / bundle.STORE, bundle.STORE)
        vet_store(carried)
        imported = Imported(_free_place(results, name or run.name))
        wanted = [where for where in rests_on(run, carried) if os.path.exists(carried.path(where))]
        with in_use(project.store):
            for where in sorted(wanted, key=lambda where: (_ORDER.index(kind_of(where)), where)):
                _file(where, carried, project.store, imported)
                if project.store.failure:
                    raise StoreError(project.store.failure)
            _place(run, imported.path, provenance)
    with contextlib.suppress(UsageError):  # a note only explains, so a malformed row gets none
        _note_verdicts(project.store, RunFolder(imported.path))
    newest = None if os.path.lexists(results / LATEST) else latest_run(results)
    if newest and newest.path == imported.path:
        point_latest(imported.path)
    return imported


def _manifest(run: RunFolder) -> Row:
    """Empty for a bundle of the bash harness's."""
    if not (run.path / bundle.MANIFEST).exists():
        return {}
    manifest = run.document(bundle.MANIFEST)
    if not isinstance(manifest.get("format"), int):
        raise BundleError(f"its {bundle.MANIFEST} does not give a format")
    records.refuse_newer(manifest["format"], bundle.FORMAT, "the bundle")
    return manifest


def _provenance(file: Path, run: RunFolder, manifest: Row) -> Row:
    return {
        "bundle": file.name,
        "blake3": blake3().update_mmap(file).hexdigest(),
        "imported": now(),
        "run": run.name,
        **{key: run.meta.get(key) for key in ("tool", "tool_version", "commit")},
        **{key: manifest.get(key) for key in ("format", "harness_version", "exported")},
        "earlier": run.document(PROVENANCE) or None,
    }


def _free_place(results: Path, name: str) -> Path:
    advice = "Give it another name with --name"
    if not re.fullmatch(r"\w[\w .+@,=-]{0,199}", name) or name.lower().rstrip(". ") in (LATEST, bundle.STORE):
        raise BundleError(f'"{name}" cannot be the name of a run. {advice}')
    if os.path.lexists(results / name):
        raise BundleError(f"the run {name} already exists, and an import never overwrites. {advice}")
    return results / name


def _file(where: str, carried: Store, store: Store, imported: Imported) -> None:
    kind = kind_of(where)
    if kind == "blobs":
        (imported.present if os.path.exists(store.path(where)) else imported.added)[kind] += 1
        store.put_blob(carried.blob(key_of(where)))
        return
    record = carried.read(where)
    assert record
    with locked(store, record.head["key"]):  # a run may be paying for this key right now
        where, own = _counterpart(store, record)
        if own is None:
            if where in store.damaged:
                aside = f"damaged/{os.urandom(4).hex()}-{Path(where).name}"
                (store.root / "damaged").mkdir(exist_ok=True)
                os.rename(store.path(where), store.path(aside))
            store.put(where, carried.verified(record.address))
            imported.added[kind] += 1
            return
    imported.present[kind] += 1
    imported.other_trials += kind == "trials" and own.head["digest"] != record.head["digest"]
    imported.other_pins += kind == "pins" and own.head["commit"] != record.head["commit"]


def _counterpart(store: Store, record: Record) -> tuple[str, Record | None]:
    """Where the record goes, and what the store already has in its stead."""
    where, head = record.address, record.head
    if kind_of(where) == "pins":  # a newer pin would win, and every trial made here would be bought again
        return where, facts.find_pin(store, head["key"])
    own = store.read(where)
    if own and kind_of(where) == "judgments" and own.head["read"] != head["read"]:
        where = address("judgments", head["key"], head["read"][:16])
        return where, store.read(where)
    return where, own


def _place(run: RunFolder, target: Path, provenance: Row) -> None:
    for name in (bundle.STORE, bundle.MANIFEST, PROVENANCE):
        remove(run.path / name)
    write_json(run.path / PROVENANCE, provenance)
    staged = target.with_name(STAGED + os.urandom(4).hex())
    try:
        shutil.copytree(run.path, staged)
        os.rename(staged, target)  # fails if a run of that name has appeared meanwhile
    finally:
        remove(staged)


def _note_verdicts(store: Store, run: RunFolder) -> None:
    """So that `list` can name drift, and knows which judges were silent, as if the run had been made here."""
    for row in filter(is_scored, recorded_rows(run, ())):
        if row.get("inputs") and facts.last_note(store, *join_key(row)) is None:
            trials = (trial.facts for trial in recorded_trials(run, row))
            silent = sorted({judge for trial in trials for judge in trial.get("silent") or ()})
            note = {"inputs": row["inputs"], "status": row["status"], "silent": silent}
            facts.save_note(store, *join_key(row), note)
