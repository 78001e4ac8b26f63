"""A store that a team shares. The local store stays doit's target, and is brought into line key by key.

Trials are not deterministic, so the first record to reach the remote is the record. A local one that lost
is moved to superseded/, and the winner takes its place.
"""

import contextlib
import os
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from harness import limits
from harness.hashing import digest, digest_bytes
from harness.store import records
from harness.store.bucket import Bucket, BucketFault
from harness.store.records import Damaged
from harness.store.store import (
    DIGEST,
    FORMAT_MARK,
    KINDS,
    RECORD,
    Record,
    Store,
    blob_address,
    is_blob,
    key_of,
    kind_of,
)

_AT_ONCE = 64
_SEAL = slice(22, 62)  # where a record has its digest
_PAY_ANYWAY = "To pay without it, set EVAL_REMOTE=none"

Key = tuple[str, str]  # a kind of record, and a key


class Remote:
    """Keeps `store` in line with a bucket. It `writes` there too, unless it is read-only or a write fails."""

    def __init__(self, store: Store, bucket: Bucket, warn: Callable[[str], None], *, writes: bool) -> None:
        self._store, self._bucket, self._warn, self._writes = store, bucket, warn, writes
        # A check's result is free, and may rest on the machine.
        self._kinds = [name for name, kind in KINDS.items() if kind.travels != "never" and name != "checks"]
        self._listed: dict[Key, set[str]] | None = None
        self._is_down = self._is_tried = False
        self._settled: set[Key] = set()
        self._unasked: set[Key] = set()  # those whose records it has, and could not give
        self._locks: dict[object, threading.RLock] = defaultdict(threading.RLock)
        self._fetched: set[str] = set()  # blobs
        self._sent: set[str] = set()
        self._local_names = cache(self._names_in)
        self._blob_pool = ThreadPoolExecutor(_AT_ONCE)
        # The records that are known to be the remote's too. Without this note, each is fetched once more.
        self._note = store.root / "notes" / f"remote-{digest(bucket.url)[:16]}"
        self._agreed: set[str] = set()
        with contextlib.suppress(OSError):
            self._agreed = set(self._note.read_text("ascii", "replace").split())
        self._noted = set(self._agreed)

    def connect(self) -> None:
        """Learn what the remote has, with one listing for each kind."""
        with self._asking(), ThreadPoolExecutor(len(self._kinds)) as pool:
            self._bucket.open(create=self._writes)
            listed = defaultdict(set)
            for path in (path for paths in pool.map(self._bucket.paths, self._kinds) for path in paths):
                if re.fullmatch(RECORD, path, re.ASCII) and path.split("/")[1] == key_of(path)[:2]:
                    listed[kind_of(path), key_of(path)].add(path)
            self._listed = listed

    def close(self) -> None:
        self._blob_pool.shutdown(cancel_futures=True)
        if news := self._agreed - self._noted:
            with contextlib.suppress(OSError):
                self._note.parent.mkdir(parents=True, exist_ok=True)
                with open(self._note, "a", encoding="ascii") as file:
                    file.write("\n".join(["", *news, ""]))

    @contextlib.contextmanager
    def _asking(self) -> Iterator[None]:
        """After the first fault nothing more is asked, so that it is said once and waited for once."""
        try:
            yield
        except BucketFault as fault:
            with self._locks["fault"]:
                was_down, self._is_down = self._is_down, True
            if not was_down:
                after = "Results are kept here, and the next run sends them"
                then = (
                    after
                    if self._listed is not None
                    else f"Nothing is bought that it may have. {_PAY_ANYWAY}"
                )
                self._warn(f"the remote {self._bucket.url} is left out: {fault}. {then}.")

    def bar(self, kind: str, keys: Iterable[str]) -> str | None:
        """Why work with one of these keys must not be bought, if the remote may have it and cannot say."""
        if self._listed is None or any((kind, key) in self._unasked for key in keys):
            return f"the remote may have it, and cannot be asked. {_PAY_ANYWAY}"
        return None

    def settle_all(self, keys: Iterable[Key]) -> None:
        """Settle these keys with many requests at once."""
        pool = ThreadPoolExecutor(_AT_ONCE)
        try:
            for done in [pool.submit(self.settle, *key) for key in set(keys) if not self._is_in_line(key)]:
                done.result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _is_in_line(self, key: Key) -> bool:
        return not (self._listed or {}).get(key) and not (self._writes and self._local(key))

    def settle(self, kind: str, key: str) -> None:
        """Take the remote's records of a key, and send it those that it lacks. Only the first call does work."""
        if self._listed is None or kind not in self._kinds:
            return
        with self._locks[kind, key]:
            if (kind, key) in self._settled:
                return
            self._settled.add((kind, key))
            theirs, own = self._listed.get((kind, key), set()), self._local((kind, key))
            self._unasked.update([(kind, key)] if theirs else ())
            with self._asking():
                for where in sorted(theirs, key=len):
                    record = self._store.read_here(where)
                    if not (record and self._mark(record) in self._agreed) and not self._take(where):
                        own = own | {where}  # what is there is damaged, so ours replaces it
                        theirs = theirs - {where}
                self._unasked.discard((kind, key))
            for record in filter(None, map(self._store.read_here, sorted(own - theirs, key=len))):
                self.share(record)

    def _names_in(self, folder: str) -> list[str]:
        with contextlib.suppress(OSError):
            return os.listdir(self._store.path(folder))
        return []

    def _local(self, key: Key) -> set[str]:
        folder = f"{key[0]}/{key[1][:2]}"
        names = self._local_names(folder)
        return {f"{folder}/{name}" for name in names if name.startswith(key[1]) and name.endswith(".json")}

    def look_again(self, where: str) -> None:
        """Take the record at an address, if someone has made it since the listing."""
        if not self._is_down and kind_of(where) in self._kinds and not self._store.read_here(where):
            with self._locks[kind_of(where), key_of(where)], self._asking():
                self._take(where)

    def _take(self, where: str) -> Record[Any] | None:
        """Fetch a record with its blobs, and put it in the place of any other. A damaged one is a miss."""
        if self._is_down:
            raise BucketFault("it is down")
        if (data := self._bucket.get(where, limits.RECORD_BYTES)) is None:
            return None
        try:
            record = self._store.parsed(where, records.verify(data, where), whole=True)
            if not record.head.fits(where.rpartition("/")[2].removesuffix(".json").partition(".")[2]):
                raise Damaged(f"{where} is damaged: it does not belong there")
            blobs = [key_of(one) for one in record.head.references(self._store) if is_blob(one)]
            list(self._blob_pool.map(self._fetch_blob, set(blobs) - self._fetched))
            record.head.vet(record)
        except (Damaged, ValueError, LookupError, TypeError) as error:
            cause = error if isinstance(error, Damaged) else f"{where} is damaged"
            self._warn(f"in the remote, {cause}. It counts as missing.")
            return None
        if self._is_down:  # so a blob may be lacking
            raise BucketFault("it is down")
        own = self._store.read_here(where)
        self._agreed.add(self._mark(record))
        if own and self._mark(own) == self._mark(record):
            return own
        return self._supersede(own, record) if own else self._store.adopt(record)

    def _supersede(self, loser: Record[Any], winner: Record[Any]) -> Record[Any]:
        """Give the winner the address. A loser that is of another attempt still counts, and is filed beside it."""
        store, data = self._store, loser.data()
        store.put(f"superseded/{data[_SEAL][:8].decode()}-{loser.address.replace('/', '-')}", data)
        winner = store.adopt(winner)
        if store.read_here(where := loser.head.counterpart(store, loser.address)):
            return winner
        return self.share(store.adopt(store.parsed(where, data, whole=True)))

    def share(self, record: Record[Any]) -> Record[Any]:
        """Send a local record after all that it refers to, and return the record that counts in its place."""
        where, kind = record.address, kind_of(record.address)
        if self._is_down or kind not in self._kinds or not self._may_write():
            return record
        with self._locks[kind, key_of(where)], self._asking():
            needs = set(record.head.references(self._store))
            for other in (one for one in needs if not is_blob(one)):
                self.settle(kind_of(other), key_of(other))
            list(
                self._blob_pool.map(
                    self._send_blob, {key_of(one) for one in needs if is_blob(one)} - self._sent
                )
            )
            data = record.data()
            if not self._bucket.create(where, data):
                if winner := self._take(where):
                    return winner
                self._bucket.replace(where, data)
            self._agreed.add(self._mark(record))
        return record

    def _may_write(self) -> bool:
        """Whether to write. The first to ask finds out if that is allowed, and if a first write would stand."""
        with self._locks["trying"], self._asking():
            if self._writes and not self._is_tried:
                self._is_tried = True
                try:
                    is_safe = not all(self._bucket.create("format.json", FORMAT_MARK) for _ in range(2))
                    why = None if is_safe else "it lets a second write replace the first"
                except BucketFault as fault:
                    if not fault.is_refusal:
                        raise
                    why = f'{fault}, or set remote_mode = "read"'
                if why:
                    self._writes = False
                    self._warn(f"results are kept here and not sent to {self._bucket.url}: {why}.")
        return self._writes and not self._is_down

    def fetch_blob(self, blob: str) -> None:
        """Fetch a blob that the local store lacks, if the remote has it whole."""
        with self._asking():
            self._fetch_blob(blob)

    def _fetch_blob(self, blob: str) -> None:
        with self._locks["blobs", blob]:
            if self._is_down or blob in self._fetched or not re.fullmatch(DIGEST, blob):
                return
            if not self._store.has_blob(blob):
                data = self._bucket.get(blob_address(blob), limits.RECORD_BYTES)
                if data is not None and digest_bytes(data) == blob:
                    self._store.put(blob_address(blob), data)
            self._fetched.add(blob)

    def _send_blob(self, blob: str) -> None:
        with self._locks["blobs", blob], contextlib.suppress(Damaged):
            if self._is_down:
                raise BucketFault("it is down")
            if blob not in self._sent and not self._bucket.has(blob_address(blob)):
                self._bucket.create(blob_address(blob), self._store.blob(blob))
            self._sent.add(blob)

    def _mark(self, record: Record[Any]) -> str:
        """A record's address and digest, with the tag of the remote's object there. Either may change."""
        return f"{record.address}:{record.data()[_SEAL].decode()}:{self._bucket.tags.get(record.address)}"
