"""Packing a run folder, with what it rests on and without this machine's secrets and paths, into a bundle."""

import io
import json
import os
import re
import tarfile
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import __version__
from harness.files import encode, writing_atomically
from harness.runs.bundles import bundle
from harness.runs.bundles.bundle import Manifest
from harness.runs.files import to_line
from harness.runs.folder import RunFolder
from harness.runs.legacy.lines import loads
from harness.runs.references import rests_on
from harness.store import records
from harness.store.records import Damaged
from harness.store.secrets import Redactor
from harness.store.store import KINDS, Head, Store, is_blob, key_of, kind_of, now

_USERS_TEXT = ("tasks", "input", "description")  # a changed prompt would be judged, and paid for, again


class Scrubber:
    def __init__(self, root: Path, results: Path, redactor: Redactor) -> None:
        self._redactor = redactor
        places = {tempfile.gettempdir(): "<tmp>", os.path.expanduser("~"): "~", str(root): "."}
        if not results.is_relative_to(root):
            places[str(results)] = "<results>"
        self._places = {
            form: word
            for place, word in places.items()
            for path in (place, os.path.realpath(place))
            if len(Path(path).parts) > 1
            for form in (path, json.dumps(path)[1:-1])
        }
        forms = "|".join(map(re.escape, sorted(self._places, key=len, reverse=True)))
        self._path = re.compile(rf"(?:(?<![\w.-])|(?<=\\[nt]))({forms})(?![\w-])")

    def holds_secret(self, data: bytes) -> bool:
        return self._redactor.data(data) != data

    def holds_path(self, data: bytes) -> bool:
        present = any(encode(form) in data for form in self._places)
        return present and bool(self._path.search(data.decode("utf-8", "replace")))

    def run_file(self, relative: str, data: bytes) -> bytes:
        """A file of the run folder, cleaned. Outputs and definitions lose only secrets; a clean file, no byte."""
        data = self._redactor.data(data)
        if "/" in relative:
            return data
        if relative.endswith(".jsonl"):
            return b"".join(self._document(line, paths=False) for line in data.splitlines(keepends=True))
        if relative.endswith(".json"):
            return self._document(data, paths=True)
        return encode(self._text(data.decode("utf-8", "replace"))) if self.holds_path(data) else data

    def record(self, store: Store, where: str) -> bytes:
        """A record with its raw output and its kind's `scrubbed` fields cleaned. No key rests on those."""
        kind, data = KINDS.get(kind_of(where), Head), store.verified(where)
        if not (self.holds_path(data) or self.holds_secret(data)):
            return data

        def clean(text: str | None) -> str | None:
            return text and self._text(self._redactor.text(text))

        head, body, raw = (records.part(data, name) for name in ("head", "body", "raw"))
        head |= {name: clean(head[name]) for name in kind.scrubbed if name in head}
        return records.seal(head, body, clean(raw))

    def _document(self, data: bytes, *, paths: bool) -> bytes:
        try:
            value = loads(data.decode("utf-8-sig", "replace"))
            clean = self._value(value, paths)
        except (ValueError, RecursionError):
            return data
        return data if clean == value else to_line(clean)

    def _value(self, value: Any, paths: bool) -> Any:
        """A JSON value, cleaned. With `paths`, a string that is just a path keeps only its last part."""
        if isinstance(value, dict):
            return {k: item if k in _USERS_TEXT else self._value(item, paths) for k, item in value.items()}
        if isinstance(value, list):
            return [self._value(item, paths) for item in value]
        if isinstance(value, str):
            return os.path.basename(value) if paths and os.path.isabs(value) else self._text(value)
        return value

    def _text(self, text: str) -> str:
        return self._path.sub(lambda match: self._places[match[1]], text)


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
    # With no name, so that gzip does not record the temporary one.
    with writing_atomically(file) as target, tarfile.open("", "w:gz", target, compresslevel=6) as archive:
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
    return packed


def _entries(run: RunFolder, store: Store, scrubber: Scrubber, packed: Packed) -> Iterator[tuple[str, bytes]]:
    manifest = Manifest(format=bundle.FORMAT, harness_version=__version__, run=run.name, exported=now())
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
        try:
            data = store.blob(key_of(where)) if is_blob(where) else scrubber.record(store, where)
        except (Damaged, FileNotFoundError):
            packed.missing.append(where)
            continue
        if scrubber.holds_secret(data):
            packed.withheld.append(where)
        else:
            packed.records[kind_of(where)] += 1
            yield f"{bundle.STORE}/{where}", data
