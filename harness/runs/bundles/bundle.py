"""The bundle format: a .tar.gz of one run folder, as the bash harness makes it, with two more entries.

RUN/bundle.json    the format version
RUN/store/...      the records and blobs that the run rests on, at their addresses
"""

import gzip
import re
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from harness import limits
from harness.errors import UsageError
from harness.files import relative_path
from harness.runs.folder import RunFolder
from harness.store.records import Damaged, part, refuse_newer
from harness.store.store import (
    DIGEST,
    KINDS,
    RECORD,
    Record,
    Store,
    Stored,
    address,
    blob_address,
    fault_of,
    kind_of,
)

FORMAT = 1
MANIFEST, STORE = "bundle.json", "store"
_LARGEST_READ = limits.MB


class BundleError(UsageError):
    """Why a run cannot be bundled, or a bundle cannot be taken in."""


class Manifest(Stored):
    format: int
    harness_version: Any = None  # these three are only passed on
    run: Any = None
    exported: Any = None


def manifest_of(run: RunFolder) -> Manifest | None:
    """An unpacked bundle's manifest, or None for a bundle of the bash harness."""
    if not (run.path / MANIFEST).exists():
        return None
    try:
        manifest = Manifest.model_validate(run.document(MANIFEST))
    except ValidationError:
        raise BundleError(f"its {MANIFEST} does not give a format") from None
    refuse_newer(manifest.format, FORMAT, "the bundle")
    return manifest


def check_rows(run: RunFolder) -> None:
    """Refuse a run with a row that lacks an id or an adapter, on which runs are joined."""
    for number, row in enumerate(run.lines("scores.jsonl"), 1):
        lacking = [key for key in ("id", "adapter") if not (isinstance(row.get(key), str) and row[key])]
        if lacking and row.get("status") != "SKIP":
            raise BundleError(
                f"row {number} of scores.jsonl ({row.get('name') or 'unnamed'}) has no {' or '.join(lacking)}, "
                "so it could not be joined with other runs"
            )
    if not RunFolder(run.path, lenient=True).rows:
        raise BundleError("the run is empty: it has no rows")


def check_size(files: int, size: int) -> None:
    if files > limits.BUNDLE_FILES:
        raise BundleError(f"it has more than the limit of {limits.BUNDLE_FILES:,} entries")
    if size > limits.BUNDLE_BYTES:
        raise BundleError(f"unpacked, it is larger than the limit of {limits.BUNDLE_BYTES // limits.MB} MB")


def vet_store(store: Store) -> None:
    """Raise BundleError at the first file that is not a sound record or blob in its place."""
    for path in sorted(store.root.rglob("*")):
        where = path.relative_to(store.root).as_posix()
        if path.is_dir() or where == "format.json":
            continue
        try:
            if re.fullmatch(DIGEST, path.name) and where == blob_address(path.name):
                store.blob(path.name)
            else:
                _vet_record(store, where)
        except Damaged as error:
            raise BundleError(str(error)) from None
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            fault = fault_of(error) if isinstance(error, ValidationError) else error
            raise BundleError(f"{store.shown(where)} is not a well-formed record ({fault})") from None


def _vet_record(store: Store, where: str) -> None:
    kind, parts = KINDS.get(kind_of(where)), re.fullmatch(RECORD, where, re.ASCII)
    if parts is None or kind is None or kind.travels == "never":
        raise BundleError(f"{store.shown(where)} is nothing that a store takes")
    data = store.verified(where)
    head, variant = kind.parse(part(data, "head")), parts["variant"] or ""
    if not head.date:
        raise ValueError('no usable "date"')
    if head.key != parts["key"] or where != address(kind.kind, head.key, variant) or not head.fits(variant):
        raise BundleError(f"{store.shown(where)} holds a record that belongs at another address")
    head.vet(Record(store, where, head, data))


class _Unzipped(gzip.GzipFile):
    def read(self, size: int | None = -1) -> bytes:
        """Refuse a large read: tarfile reads an extended header whole, however long that claims to be."""
        if size is None or not 0 <= size <= _LARGEST_READ:
            raise BundleError("it has a header larger than any name needs")
        return super().read(size)


def unpack(file: Path, folder: Path) -> RunFolder:
    """Unpack into an empty, private folder. Only plain files are made, and only below it."""
    try:
        _measure(file)
        with _Unzipped(file) as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
            for relative, member in _files(archive):
                _extract(archive, member, folder / relative)
            _drain(stream)
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, RecursionError) as error:
        raise BundleError(f"it is not a whole .tar.gz file ({error})") from None
    tops = list(folder.iterdir())
    if len(tops) != 1 or not tops[0].is_dir():
        raise BundleError("a bundle holds one run folder and nothing beside it")
    return RunFolder(tops[0])


def _measure(file: Path) -> None:
    """Refuse an oversized bundle from its bare headers, in a small part of the time that parsing them takes."""
    files = size = 0
    with gzip.open(file) as stream:
        while len(header := stream.read(tarfile.BLOCKSIZE)) == tarfile.BLOCKSIZE and header[0]:
            try:
                length = abs(int(header[124:136].strip(b"\0 ") or b"0", 8))
            except ValueError:
                return  # not plain octal: tarfile will know what it is
            extends = header[156:157] in b"xgLK"  # it only describes the next entry
            files, size = files + (not extends), size + length + extends * tarfile.BLOCKSIZE
            check_size(files, size)
            if length:
                stream.seek(length + -length % tarfile.BLOCKSIZE, 1)


def _files(archive: tarfile.TarFile) -> Iterator[tuple[str, tarfile.TarInfo]]:
    size = 0
    for number, member in enumerate(iter(archive.next, None), 1):
        vars(archive)["members"].clear()  # or tarfile would hold every header in memory
        size += abs(member.size)
        check_size(number, size)
        if member.isdir() and member.name in (".", "./"):
            continue
        if (relative := relative_path(member.name)) is None or "\\" in member.name:
            raise BundleError(f'the path "{member.name[:200]}" leaves the folder')
        if member.issym() or member.islnk():
            raise BundleError(f'"{relative}" is a link, which could lead out of the folder')
        if not (member.isdir() or member.isreg()) or member.issparse():
            raise BundleError(f'"{relative}" is not a plain file or folder')
        if member.size > (limit := limits.RECORD_BYTES):
            raise BundleError(f'"{relative}" is larger than the limit of {limit // limits.MB} MB')
        name = relative.rpartition("/")[2]
        if member.isreg() and not name.startswith("._") and name != ".DS_Store":  # macOS adds these
            yield relative, member


def _extract(archive: tarfile.TarFile, member: tarfile.TarInfo, path: Path) -> None:
    source = archive.extractfile(member)
    assert source
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "xb") as target:
            shutil.copyfileobj(source, target, _LARGEST_READ)
    except (FileExistsError, NotADirectoryError):
        raise BundleError(f'it holds "{member.name}" twice') from None


def _drain(stream: _Unzipped) -> None:
    """Read to the end. gzip's checksum comes last, and tarfile takes a damaged header for the archive's end."""
    for _ in range(16):
        if not (rest := stream.read(_LARGEST_READ)):
            return
        if rest.strip(b"\0"):
            break
    raise BundleError("it goes on after the end of the archive")
