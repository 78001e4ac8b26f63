"""The store: a folder of immutable records and blobs. Two stores merge by copying one over the other."""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from harness import limits
from harness.errors import StoreError
from harness.files import write_atomic
from harness.hashing import digest_bytes
from harness.store import records, rescue
from harness.store.records import FORMAT, Damaged

if TYPE_CHECKING:
    from harness.store.remote import Remote

_KEPT_IN_MEMORY = 32 * 1024
FORMAT_MARK = b'{"format": %d}\n' % FORMAT
# In a store that git keeps, no file's line ends may change, and the files of one machine stay out.
_MARKS = {".gitattributes": b"* -text\n", ".gitignore": b"/locks/\n/notes/\n", "format.json": FORMAT_MARK}
_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0)

DIGEST = "[0-9a-f]{40}"
RECORD = rf"[a-z]+/[0-9a-f]{{2}}/(?P<key>{DIGEST})(?:\.(?P<variant>[\w.+-]{{1,40}}))?\.json"  # an address
Digest = Annotated[str, Field(pattern=f"^{DIGEST}$")]
Travel = Literal["never", "when referred to", "with its trial"]  # when a bundle carries a record


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def random_variant() -> str:
    """A variant that no other record of a key has, in this store or in one that it is merged with."""
    return os.urandom(4).hex()


def is_random_variant(variant: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{8}", variant))


def address(kind: str, key: str, variant: str = "") -> str:
    """Where a record lives, relative to the store."""
    return f"{kind}/{key[:2]}/{key}{variant and '.' + variant}.json"


def blob_address(digest: str) -> str:
    return f"blobs/{digest[:2]}/{digest}"


def is_blob(address: str) -> bool:
    return kind_of(address) == "blobs"


def kind_of(address: str) -> str:
    return address.partition("/")[0]


def key_of(address: str) -> str:
    return address.rpartition("/")[2].partition(".")[0]


def fault_of(error: ValidationError) -> str:
    """The first thing that is wrong with some stored data, in a few words."""
    first = error.errors()[0]
    return f'no usable "{first["loc"][0]}"' if first["loc"] else first["msg"]


def _names(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


class Stored(BaseModel):
    """JSON that the store holds. Its attributes are its fields, and no value is converted to fit."""

    model_config = ConfigDict(frozen=True, strict=True, defer_build=True)


class Head(Stored):
    """The small part of a record that says what it is. A subclass that sets `kind` is a kind of record.

    gc, export and import know nothing of a kind but what its head declares here. Only the fields that
    were given are written.
    """

    kind: ClassVar[str]  # the name of its folder, in lower-case letters
    travels: ClassVar[Travel] = "never"
    is_head_enough: ClassVar[bool] = False  # for a verdict, so that the rest need not stay in memory
    scrubbed: ClassVar[tuple[str, ...]] = ()  # fields that only explain; bundles drop their local paths

    key: str
    date: str = ""  # set when it is written

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    @classmethod
    def parse(cls, fields: Any) -> "Head":
        return cls.model_validate(fields)

    def references(self, store: "Store") -> Iterable[str]:
        """The addresses of the blobs and records that this one needs. They are kept and carried with it."""
        return ()

    def fits(self, variant: str) -> bool:
        """Whether this record may lie at this variant of its key's address."""
        return not variant

    def vet(self, record: "Record[Any]") -> None:
        """Raise ValueError or Damaged if this record, made elsewhere, is not fit to be read by a run."""

    def counterpart(self, store: "Store", where: str) -> str:
        """The address in `store` for this imported record. A record that is there stands in its stead."""
        return where


KINDS: dict[str, type[Head]] = {}
_FIELD_SETS: dict[frozenset[str], set[str]] = {}
H = TypeVar("H", bound=Head)
H_co = TypeVar("H_co", bound=Head, covariant=True)


class Record(Generic[H_co]):
    """A verified record. Its head is parsed; the rest is read when asked for."""

    __slots__ = ("_data", "address", "head", "store")

    def __init__(self, store: "Store", address: str, head: H_co, data: bytes, *, whole: bool = False) -> None:
        """`whole` keeps the data of any size in memory, for a record that is not filed yet."""
        self.store, self.address, self.head = store, address, head
        self._data = data if whole or len(data) <= _KEPT_IN_MEMORY else None

    def slim(self) -> None:
        """Give up what need not stay in memory. A run holds tens of thousands of records."""
        given = self.head.model_fields_set  # larger than the values, and the same for most heads
        object.__setattr__(
            self.head, "__pydantic_fields_set__", _FIELD_SETS.setdefault(frozenset(given), given)
        )
        if self.head.is_head_enough:
            self._data = None

    def part(self, name: str) -> Any:
        return records.part(self.data(), name)

    def data(self) -> bytes:
        """The whole record, as it is filed."""
        try:
            return self._data or self.store.verified(self.address)
        except OSError as error:
            raise Damaged(f"{self.store.shown(self.address)} cannot be read: {error.strerror}") from None


class Store:
    def __init__(self, root: Path, shown: str | None = None) -> None:
        self.root = root
        self.damaged: dict[str, str] = {}  # address -> what is wrong, for each one met
        self.failure: str | None = None  # once set, no more calls may be paid for
        self.remote: Remote | None = None  # which it follows, while a command is connected to one
        self.parsed_blobs: dict[str, Any] = {}  # by digest, for those that many records refer to
        self._prefix, self._shown = os.path.join(root, ""), shown or str(root)
        self._read: dict[str, Record[Any]] = {}
        self._blobs: set[str] = set()
        self._marked = False
        with contextlib.suppress(OSError, ValueError, AttributeError):
            marker = json.loads((root / "format.json").read_bytes())
            records.refuse_newer(marker.get("format"), FORMAT, f"the store {self._shown}")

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

    def read(self, address: str, *, keep: bool = True) -> Record[Any] | None:
        """The record at an address, or None. A damaged one counts as missing and is noted in `damaged`.

        It stays in memory for the next to ask, unless `keep` is off.
        """
        if self.remote:
            self.remote.settle(kind_of(address), key_of(address))
        return self._read.get(address) or self.read_here(address, keep=keep)

    def parsed(self, address: str, data: bytes, *, whole: bool = False) -> Record[Any]:
        """The record in verified data. Raises Damaged or ValidationError if it is not one for this address."""
        head = KINDS.get(kind_of(address), Head).parse(records.part(data, "head"))
        if key_of(address) != head.key:
            raise Damaged(f"{self.shown(address)} is damaged: it holds another key's record")
        return Record(self, address, head, data, whole=whole)

    def read_here(self, address: str, *, keep: bool = True) -> Record[Any] | None:
        """The same as `read`, without asking a remote."""
        if record := self._read.get(address):
            return record
        try:
            record = self.parsed(address, self.verified(address))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:  # it may be fine, so it must not be bought again
            raise StoreError(f"cannot read {self.shown(address)}: {error.strerror}.") from None
        except Damaged as error:
            self.damaged[address] = str(error)
            return None
        except ValidationError as error:
            self.damaged[address] = f"{self.shown(address)} is damaged: it has {fault_of(error)}"
            return None
        # A kind whose module is not imported yet has a bare head, which must not be served once it is.
        return self._kept(record) if keep and kind_of(address) in KINDS else record

    def _kept(self, record: Record[Any]) -> Record[Any]:
        if not self.failure:  # otherwise its data may not be on disk
            record.slim()
        return self._read.setdefault(record.address, record)

    def find(self, kind: type[H], key: str, variant: str = "") -> Record[H] | None:
        return self.read(address(kind.kind, key, variant))

    def write(
        self, head: H, variant: str = "", *, body: Any = None, raw: str | None = None, durable: bool = False
    ) -> Record[H]:
        """File a record, and return the one at its address: a sound one that was there, or in the remote, stays.

        Hold the key's lock, unless the variant is a random one.
        """
        where = address(head.kind, head.key, variant)
        if first := self.read(where):
            return first
        head = head.model_copy(update={"date": head.date or now()})
        data = records.seal(head.model_dump(exclude_unset=True), body, raw)
        self.put(where, data, durable=durable)
        record = self._kept(Record(self, where, head, data))
        return self.remote.share(record) if self.remote and not self.failure else record

    def adopt(self, record: Record[Any]) -> Record[Any]:
        """File a remote's record, in the place of any that is here."""
        self.put(record.address, data := record.data())
        self.damaged.pop(record.address, None)
        self._read[record.address] = Record(self, record.address, record.head, data)
        return self._read[record.address]

    def put(self, address: str, data: bytes, *, durable: bool = False) -> None:
        """Write a file where `read` or `blob` found none. A damaged record there is moved to `damaged/`.

        If the store cannot take it, `failure` is set and the data waits elsewhere for the next run.
        """
        if address in self.damaged:
            with contextlib.suppress(OSError):
                (kept := self.root / "damaged").mkdir(exist_ok=True)
                os.rename(self.path(address), kept / f"{os.urandom(4).hex()}-{Path(address).name}")
        try:
            if not self._marked:
                for name in (name for name in _MARKS if not os.path.exists(self.path(name))):
                    write_atomic(self.path(name), _MARKS[name])
                self._marked = True
            write_atomic(self.path(address), data, durable=durable)
        except OSError as error:
            self.failure = str(self.unwritable(error))
            if not rescue.keep(self.root, address, data):
                raise self.unwritable(error) from None
            self.failure += " What was paid for is kept in the temporary folder until the next run files it."

    def unwritable(self, error: OSError) -> StoreError:
        return StoreError(f"cannot write to the store {self._shown}: {error.strerror or error}.")

    def variants(self, kind: type[H], key: str) -> list[Record[H]]:
        """The records beside the first under one key, oldest first."""
        folder = f"{kind.kind}/{key[:2]}"
        if self.remote:
            self.remote.settle(kind.kind, key)
        try:
            names = os.listdir(self.path(folder))
        except OSError:
            return []
        beside = [name for name in names if name.startswith(key) and name != f"{key}.json"]
        found = (self.read(f"{folder}/{name}") for name in beside if name.endswith(".json"))
        return sorted(filter(None, found), key=lambda record: (record.head.date, record.address))

    def scan(self, kind: type[H], *, keep: bool = False) -> Iterator[Record[H]]:
        """Every sound record of a kind that is here, by address. With `keep` they stay in memory."""
        addresses = (where for where in self.addresses(kind.kind) if where.endswith(".json"))
        return filter(None, (self.read_here(where, keep=keep) for where in addresses))

    def sample(self, kind: type[H], size: int) -> list[Record[H]]:
        """The records of a kind that have been read, and the first `size`, which their keys make a random draw."""
        read = [record for record in list(self._read.values()) if kind_of(record.address) == kind.kind]
        return list({one.address: one for one in (*read, *islice(self.scan(kind), size))}.values())

    def addresses(self, kind: str) -> Iterator[str]:
        """The address of every file of a kind, in order."""
        for folder in _names(self.path(kind)):
            yield from (f"{kind}/{folder}/{name}" for name in _names(self.path(f"{kind}/{folder}")))

    def put_blob(self, data: bytes) -> str:
        digest = digest_bytes(data)
        if digest not in self._blobs:
            if not self.has_blob(digest):
                self.put(blob_address(digest), data)
            self._blobs.add(digest)
        return digest

    def has_blob(self, digest: str) -> bool:
        """Whether the blob is here, and whole."""
        with contextlib.suppress(Damaged):
            return self._blob_here(digest) is not None
        return False

    def blob(self, digest: str) -> bytes:
        if self.remote:
            self.remote.fetch_blob(digest)
        return self._blob_here(digest)

    def _blob_here(self, digest: str) -> bytes:
        where = blob_address(digest)
        try:
            with open(self.path(where), "rb") as file:
                # read() reserves all that it is asked for, in every thread at once.
                data = file.read(min(os.fstat(file.fileno()).st_size, limits.RECORD_BYTES))
        except OSError as error:
            raise Damaged(f"{self.shown(where)} cannot be read: {error.strerror}") from None
        if digest_bytes(data) == digest:
            return data
        if (
            digest_bytes(data := data.replace(b"\r\n", b"\n")) == digest
        ):  # git's doing, as in `records.verify`
            return data
        raise Damaged(f"{self.shown(where)} is damaged: it does not match its digest")
