"""Receipts: what a paid call gave, on disk before anything parses it, until the store has it.

A receipt lies beside its call's folder, which stays with it, since reading a reply takes the workspace and
the CLI's own files too. A later run makes the call again in that folder, and each step that the receipt
holds gives its value without being made. Secrets in it are veiled. The folder is as the agent left it.
"""

import contextlib
import os
import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from harness.execution.exhaustion import patiently
from harness.execution.process import Spill
from harness.execution.temp_dirs import RECEIPT, TempDirs, remove_call
from harness.execution.veil import Veil
from harness.files import append, remove
from harness.hashing import digest_bytes

T = TypeVar("T")
Look = Callable[[Path], object] | None  # gives a value that any change to a folder's files changes
Secrets = Callable[[], Iterable[str]]
_DIGEST, _SIZE = 40, 8  # bytes before each entry


class Receipt:
    """The steps of one call. Without a `path` it keeps nothing."""

    def __init__(
        self, folder: Path = Path(), path: str | None = None, look: Look = None, secrets: Secrets = tuple
    ) -> None:
        self.folder, self._path, self._look = folder, path, look
        self._veil = Veil(folder.name, secrets)
        self.is_whole = False  # whether a later run could go on from it
        self.was_replayed = False  # whether the last paid step came from an earlier run
        self._earlier: dict[str, Any] = {}
        self._unwritten: dict[str, Any] = {}
        self._spills: dict[int, str] = {}  # by turn: the file with the start of a long output
        self._is_written = self._in_flight = False
        self._earlier_seconds = self._started = 0.0

    def start_clock(self) -> None:
        self._started = time.monotonic() - self._earlier_seconds

    @property
    def seconds(self) -> float:
        """How long the call has taken since `start_clock`, in this run and in earlier ones."""
        return time.monotonic() - self._started

    def begin(self, prepare: Callable[[], T]) -> T:
        """What `prepare` gives, before any paid step. It is written with the first of them."""
        if "start" not in self._earlier:
            self._unwritten["start"] = self._earlier["start"] = prepare()
        return cast(T, self._earlier.pop("start"))

    def paid(self, name: str, make: Callable[[], T]) -> T:
        """What the agent gave in this step. Steps may lie within each other."""
        self.was_replayed = name in self._earlier
        self._in_flight = not self.was_replayed
        if self._is_written and self.is_whole == self._in_flight:
            self._write({})
        if self.was_replayed:
            return cast(T, self._earlier.pop(name))
        value = make()
        self._in_flight = False
        self._write({name: value})
        return value

    def noted(self, name: str, make: Callable[[], T]) -> T:
        """The value of a step that leaves the agent's files alone, and that a later run could not repeat."""
        if name in self._earlier:
            return cast(T, self._earlier.pop(name))
        self._write({name: (value := make())})
        return value

    def spill(self, turn: int) -> Spill | None:
        """What moves the start of a long output to a file, which is part of the receipt."""
        return partial(self._spill, turn) if self._path else None

    def _spill(self, turn: int, output: bytearray) -> int:
        veiled = self._veil.hide(bytes(output))
        with open(path := f"{self.folder}-output-{turn}", "ab", buffering=0) as file:
            self._spills[turn] = path
            # The end stays, since it may be the start of a secret.
            written = file.write(memoryview(veiled)[: max(0, len(veiled) - self._veil.longest)])
        output[:] = memoryview(veiled)[written:]
        return written

    def whole_output(self, turn: int, rest: bytes) -> bytes:
        """A turn's output, given the part that was not spilled."""
        path = self._spills.get(turn)
        return self._veil.show(Path(path).read_bytes() + rest) if path else rest

    def _state(self) -> object:
        spills = [os.stat(path) for path in self._spills.values() if os.path.exists(path)]
        return self._look and self._look(self.folder), [(one.st_size, one.st_ctime_ns) for one in spills]

    def _entry(self, steps: dict[str, Any]) -> bytes:
        """While a step is in flight, an entry has no state of the files, so that no later run goes on from it."""
        state = None if self._in_flight else self._state()
        veiled = self._veil.hide(pickle.dumps((self._unwritten | steps, self.seconds, state, self._spills)))
        # The seal is of what `load` will see: the end of a spilled output was veiled before it was pickled.
        seal = digest_bytes(self._veil.show(veiled))
        return b"".join([seal.encode(), len(veiled).to_bytes(_SIZE), veiled])

    def _write(self, steps: dict[str, Any]) -> None:
        if not self._path:
            return
        try:
            append(self._path, patiently(lambda: self._entry(steps)))
        except Exception:  # a full disk, say: the reply may still reach the store
            remove(self._path)
            self._path, self.is_whole = None, False
        else:
            self._unwritten, self._is_written, self.is_whole = {}, True, not self._in_flight

    def load(self) -> bool:
        """Read what an earlier run wrote, and return whether all of it is as that run left it."""
        assert self._path
        state = None
        try:
            with open(self._path, "rb") as file:
                while seal := file.read(_DIGEST):
                    size = int.from_bytes(file.read(_SIZE))
                    data = self._veil.show(file.read(min(size, os.fstat(file.fileno()).st_size)))
                    if digest_bytes(data).encode() != seal:
                        return False
                    steps, self._earlier_seconds, state, self._spills = pickle.loads(data)
                    self._earlier |= steps
        except MemoryError:
            raise
        except Exception:  # another release's classes, say
            return False
        self._is_written = self.is_whole = state == self._state()
        return self.is_whole

    def remove(self) -> None:
        for path in (self._path, *self._spills.values()):
            with contextlib.suppress(OSError):
                os.unlink(path or "")
        remove_call(self.folder)


class Receipts:
    """One run's receipts. A `ticket` names a piece of paid work, whose lock its user holds."""

    def __init__(self, temp_dirs: TempDirs) -> None:
        self._temp_dirs = temp_dirs
        self._held: dict[str, Receipt] = {}

    @contextlib.contextmanager
    def issued(self, ticket: str, call: str, look: Look, secrets: Secrets) -> Iterator[Receipt]:
        """The receipt for the call with this digest: an earlier run's, or one with a new, empty folder."""
        receipt = self._left_by_another(call, look, secrets) or self._new(call, look, secrets)
        self._held[ticket] = receipt
        try:
            yield receipt
        except BaseException:
            if not receipt.is_whole:
                self.settle(ticket)
            raise

    def _left_by_another(self, call: str, look: Look, secrets: Secrets) -> Receipt | None:
        path = self._temp_dirs.receipts.pop(call, None)
        if path is None:
            return None
        receipt = Receipt(path.with_name(path.name.partition("-")[0]), str(path), look, secrets)
        if receipt.load():
            return receipt
        receipt.remove()
        return None

    def _new(self, call: str, look: Look, secrets: Secrets) -> Receipt:
        folder = self._temp_dirs.new_folder()
        return Receipt(folder, f"{folder}{RECEIPT}{call}", look, secrets)

    def settle(self, ticket: str) -> None:
        """Delete a receipt and its folder: the store has what it gave, or it gave nothing."""
        if receipt := self._held.pop(ticket, None):
            receipt.remove()
