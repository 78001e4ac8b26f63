"""Packing a run folder, with what it rests on, into a bundle."""

import gzip
import io
import json
import os
import tarfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from harness import __version__
from harness.files import remove
from harness.runs.bundles import bundle
from harness.runs.bundles.scrubbing import Scrubber
from harness.runs.folder import RunFolder
from harness.runs.references import rests_on
from harness.store.records import Damaged
from harness.store.store import KINDS, Head, Store, is_blob, key_of, kind_of, now


@dataclass
class Packed:
    """What went into a bundle, and what could not."""

    records: Counter[str] = field(default_factory=Counter)  # by kind
    missing: list[str] = field(default_factory=list)  # addresses that the store lacks, or has damaged
    withheld: list[str] = field(default_factory=list)  # addresses that hold a secret
    links: list[str] = field(default_factory=list)  # entries of the run folder that are not plain files
    with_paths: list[str] = field(default_factory=list)  # entries in which a path of this machine had to stay


def export_run(run: RunFolder, store: Store, scrubber: Scrubber, file: Path) -> Packed:
    """Write the run's bundle. `file` appears whole or not at all."""
    bundle.check_rows(run)
    packed, size, moment = Packed(), 0, int(time.time())
    entries = _entries(run, store, scrubber, packed)
    file.parent.mkdir(parents=True, exist_ok=True)
    temporary = file.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        with (
            open(temporary, "xb") as target,
            gzip.GzipFile("", "wb", 6, target) as zipped,
            tarfile.open(fileobj=zipped, mode="w") as archive,
        ):
            top = tarfile.TarInfo(run.name)
            top.type, top.mode, top.mtime = tarfile.DIRTYPE, 0o755, moment
            archive.addfile(top)
            for number, (relative, data) in enumerate(entries, 2):
                size += len(data)
                bundle.check_size(number, size)
                if scrubber.holds_path(data):
                    packed.with_paths.append(relative)
                member = tarfile.TarInfo(f"{run.name}/{relative}")
                member.size, member.mtime = len(data), moment
                archive.addfile(member, io.BytesIO(data))
        os.replace(temporary, file)
    finally:
        remove(temporary)
    return packed


def _entries(run: RunFolder, store: Store, scrubber: Scrubber, packed: Packed) -> Iterator[tuple[str, bytes]]:
    manifest = bundle.Manifest(
        format=bundle.FORMAT, harness_version=__version__, run=run.name, exported=now()
    )
    yield bundle.MANIFEST, json.dumps(manifest.model_dump(), indent=2).encode() + b"\n"
    for path in sorted(run.path.rglob("*")):
        relative = path.relative_to(run.path).as_posix()
        if kind_of(relative) in (bundle.MANIFEST, bundle.STORE) or relative.endswith((".tmp", ".tar.gz")):
            continue
        if path.is_symlink() or not (path.is_file() or path.is_dir()):
            packed.links.append(relative)
        elif path.is_file():
            yield relative, scrubber.run_file(relative, path.read_bytes())
    for where in sorted(rests_on(run, store)):
        kind = KINDS.get(kind_of(where), Head)
        try:
            data = (
                store.blob(key_of(where)) if is_blob(where) else scrubber.record(kind, store.verified(where))
            )
        except (Damaged, FileNotFoundError):
            packed.missing.append(where)
            continue
        if scrubber.holds_secret(data):
            packed.withheld.append(where)
        else:
            packed.records[kind_of(where)] += 1
            yield f"{bundle.STORE}/{where}", data
