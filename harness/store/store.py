"""The store: a folder of immutable records and blobs. Two stores merge by copying one over the other."""

import contextlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import limits
from harness.errors import StoreError
from harness.files import write_atomic
from harness.hashing import digest_bytes
from harness.store import records, rescue
from harness.store.records import FORMAT, Damaged

_KEPT_IN_MEMORY = 32 * 1024
_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0)


def now() -> str:
    moment = time.time()
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(moment)) + f".{int(moment % 1 * 1e6):06d}Z"


def address(kind: str, key: str, variant: str = "") -> str:
    """Where a record lives, relative to the store."""
    return f"{kind}/{key[:2]}/{key}{variant and '.' + variant}.json"


def blob_address(digest: str) -> str:
    return f"blobs/{digest[:2]}/{digest}"


class Record:
    """A verified record. Its head is parsed; the rest is read when asked for."""

    __slots__ = ("_data", "address", "head", "store")

    def __init__(self, store: "Store", address: str, head: dict[str, Any], data: bytes) -> None:
        self.store, self.address, self.head = store, address, head
        self._data = data if len(data) <= _KEPT_IN_MEMORY else None

    def part(self, name: str) -> Any:
        try:
            return records.part(self._data or self.store.verified(self.address), name)
        except OSError as error:
            raise Damaged(f"{self.store.shown(self.address)} cannot be read: {error.strerror}") from None


class Store:
    def __init__(self, root: Path, shown: str | None = None) -> None:
        self.root = root
        self.damaged: dict[str, str] = {}  # address -> what is wrong, for each one met
        self.failure: str | None = None  # once set, no more calls may be paid for
        self._prefix, self._shown = os.path.join(root, ""), shown or str(root)
        self._read: dict[str, Record] = {}
        self._blobs: set[str] = set()
        self._marked = False
        with contextlib.suppress(OSError, ValueError, AttributeError):
            marker = json.loads((root / "format.json").read_bytes())
            records.refuse_newer(marker.get("format"), FORMAT, f"the store {self._shown}")
            self._marked = True

    def path(self, address: str) -> str:
        return self._prefix + address

    def shown(self, address: str) -> str:
        return f"{self._shown}/{address}"

    def verified(self, address: str) -> bytes:
        descriptor = os.open(self._prefix + address, _READ)  # a no-op reads thousands, and open() costs more
        try:
            data = os.read(descriptor, _KEPT_IN_MEMORY)
            if len(data) == _KEPT_IN_MEMORY or not data.endswith(b"}\n"):
                if os.fstat(descriptor).st_size > limits.RECORD_BYTES:
                    raise Damaged(f"{self.shown(address)} is damaged: it is larger than any record")
                data += b"".join(iter(lambda: os.read(descriptor, 4 * limits.MB), b""))
        finally:
            os.close(descriptor)
        return records.verify(data, self.shown(address))

    def read(self, address: str) -> Record | None:
        """The record, or None. A damaged one counts as missing and is noted in `damaged`."""
        if record := self._read.get(address):
            return record
        try:
            data = self.verified(address)
            head = records.part(data, "head")
            if not address.rpartition("/")[2].startswith(head["key"]):
                raise Damaged(f"{self.shown(address)} is damaged: it holds another key's record")
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:  # it may be fine, so it must not be bought again
            raise StoreError(f"cannot read {self.shown(address)}: {error.strerror}.") from None
        except Damaged as error:
            self.damaged[address] = str(error)
            return None
        return self._read.setdefault(address, Record(self, address, head, data))

    def write(
        self,
        address: str,
        head: dict[str, Any],
        body: Any = None,
        raw: str | None = None,
        *,
        durable: bool = False,
    ) -> Record:
        """File a record where there is none. A damaged one in its place is moved to `damaged/`."""
        head = {**head, "date": now()}
        data = records.seal(head, body, raw)
        if address in self.damaged:
            with contextlib.suppress(OSError):
                (kept := self.root / "damaged").mkdir(exist_ok=True)
                os.rename(self.path(address), kept / f"{os.urandom(4).hex()}-{Path(address).name}")
        self.put(address, data, durable=durable)
        self._read[address] = Record(self, address, head, data)
        return self._read[address]

    def put(self, address: str, data: bytes, *, durable: bool = False) -> None:
        """If the store cannot take it, `failure` is set and the data waits elsewhere for the next run."""
        try:
            if not self._marked:
                write_atomic(self.path("format.json"), b'{"format": %d}\n' % FORMAT)
                self._marked = True
            write_atomic(self.path(address), data, durable=durable)
        except OSError as error:
            self.failure = str(self.unwritable(error))
            if not rescue.keep(self.root, address, data):
                raise self.unwritable(error) from None
            self.failure += " What was paid for is kept in the temporary folder until the next run files it."

    def unwritable(self, error: OSError) -> StoreError:
        return StoreError(f"cannot write to the store {self._shown}: {error.strerror or error}.")

    def variants(self, kind: str, key: str) -> list[Record]:
        """The further records under one key, oldest first."""
        folder = f"{kind}/{key[:2]}"
        try:
            names = os.listdir(self.path(folder))
        except OSError:
            return []
        found = (
            self.read(f"{folder}/{name}")
            for name in names
            if name.startswith(key) and name.endswith(".json") and name != f"{key}.json"
        )
        return sorted(filter(None, found), key=lambda record: record.head["date"])

    def addresses(self, kind: str) -> list[str]:
        return sorted(f"{kind}/{path.parent.name}/{path.name}" for path in self.root.glob(f"{kind}/*/*.json"))

    def scan(self, kind: str) -> Iterator[Record]:
        return filter(None, map(self.read, self.addresses(kind)))

    def put_blob(self, data: bytes) -> str:
        digest = digest_bytes(data)
        if digest not in self._blobs:
            try:
                self.blob(digest)
            except Damaged:
                self.put(blob_address(digest), data)
            self._blobs.add(digest)
        return digest

    def blob(self, digest: str) -> bytes:
        where = blob_address(digest)
        try:
            with open(self.path(where), "rb") as file:
                # read() reserves all that it is asked for, in every thread at once.
                data = file.read(min(os.fstat(file.fileno()).st_size, limits.RECORD_BYTES))
        except OSError as error:
            raise Damaged(f"{self.shown(where)} cannot be read: {error.strerror}") from None
        if digest_bytes(data) != digest:
            raise Damaged(f"{self.shown(where)} is damaged: it does not match its digest")
        return data
