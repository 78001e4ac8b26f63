"""Taking a bundle in. It is unpacked and vetted outside the project, so a refused one leaves nothing."""

import contextlib
import os
import re
import shutil
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from blake3 import blake3

from harness.errors import StoreError, UsageError
from harness.files import remove
from harness.graph.project import Project
from harness.runs.bundles import bundle
from harness.runs.bundles.bundle import BundleError
from harness.runs.folder import LATEST, RunFolder, is_run, latest_run
from harness.runs.references import rests_on, stored_trial
from harness.runs.writing.writer import point_latest, write_json
from harness.store.judgments import save_absence
from harness.store.last_verdict import LastVerdict, find_last_verdict, save_last_verdict
from harness.store.locks import in_use, locked
from harness.store.store import Store, is_blob, key_of, kind_of, now
from harness.store.trials import TrialHead
from harness.store.versions import PinHead

PROVENANCE = "imported-from.json"
STAGED = ".import-"  # begins the name of a run folder that is not whole yet


@dataclass
class Imported:
    """Where a bundle's run went, and what became of its records."""

    path: Path
    added: Counter[str] = field(default_factory=Counter)  # by kind
    present: Counter[str] = field(default_factory=Counter)
    other_trials: int = 0  # keys under which this store has another attempt
    other_pins: int = 0  # branches that this store has pinned to another commit


def import_bundle(project: Project, file: Path, name: str | None = None) -> Imported:
    results = project.settings.results
    with project.temp_dirs.folder() as folder:
        run = bundle.unpack(file, folder)
        manifest = bundle.manifest_of(run)
        if not is_run(run.path):
            raise BundleError(f"{run.name} is not a run folder: it has no scores.jsonl or activation.jsonl")
        provenance = _provenance(file, run, manifest)
        bundle.check_rows(run)
        carried = Store(run.path / bundle.STORE, bundle.STORE)
        bundle.vet_store(carried)
        imported = Imported(_free_place(results, name or run.name))
        wanted = [where for where in rests_on(run, carried) if os.path.exists(carried.path(where))]
        with in_use(project.store):
            for where in wanted:  # each after what it needs, so a killed import leaves nothing dangling
                _file(where, carried, project.store, imported)
                if project.store.failure:
                    raise StoreError(project.store.failure)
            _place(run, imported.path, provenance)
            with contextlib.suppress(UsageError):  # a malformed row is no verdict
                _note_verdicts(project.store, RunFolder(imported.path))
    newest = None if os.path.lexists(results / LATEST) else latest_run(results)
    if newest and newest.path == imported.path:
        point_latest(imported.path)
    return imported


def _provenance(file: Path, run: RunFolder, manifest: bundle.Manifest | None) -> dict[str, Any]:
    return {
        "bundle": file.name,
        "blake3": blake3().update_mmap(file).hexdigest(),
        "imported": now(),
        "run": run.name,
        **{key: getattr(run.meta, key) for key in ("tool", "tool_version", "commit")},
        **{key: getattr(manifest, key, None) for key in ("format", "harness_version", "exported")},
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
    if is_blob(where):
        (imported.present if os.path.exists(store.path(where)) else imported.added)[kind] += 1
        store.put_blob(carried.blob(key_of(where)))
        return
    record = carried.read(where)
    assert record
    head = record.head
    with locked(store, head.key):  # a run may be paying for this key right now
        own = store.read(target := head.counterpart(store, where))
        if own is None:
            store.put(target, carried.verified(where))
            imported.added[kind] += 1
            return
    imported.present[kind] += 1
    if isinstance(head, TrialHead) and own.head.digest != head.digest:
        imported.other_trials += 1
    if isinstance(head, PinHead) and own.head.commit != head.commit:
        imported.other_pins += 1


def _place(run: RunFolder, target: Path, provenance: dict[str, Any]) -> None:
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
    """Leave what the run's verdicts would have left here: their absences, which a bundle may lack, and notes."""
    for row in (row for row in run.rows if row.is_scored):
        silent = [(trial, judge) for trial in run.trials(row) for judge in trial.silent]
        for recorded, judge in silent:
            if trial := stored_trial(store, recorded):
                save_absence(store, trial, judge, recorded.silent[judge])
        if row.inputs and find_last_verdict(store, *row.key) is None:
            note = LastVerdict(inputs=row.inputs, status=row.status, silent=sorted({j for _, j in silent}))
            save_last_verdict(store, *row.key, note)
