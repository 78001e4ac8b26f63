"""A run's temporary folder, outside the project. What a killed run left behind, the next one clears.

A call that has a receipt stays for a while, since it was paid for and the store does not have it yet.
"""

import contextlib
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from harness.files import is_inside, is_own, remove
from harness.store.locks import Lock

_PREFIX = "eval-harness-"
_SETTLING = 60  # seconds in which a folder without its `ready` mark may be a run that is just starting
RECEIPT = "-receipt-"  # in a receipt's name, between its call's folder and its call's digest
_SCRATCH = "-state"
_RECEIPT_SECONDS = 2 * 24 * 3600  # after three days, some systems begin to delete temporary files


class TempDirs:
    """One run's temporary folder, made at first use, and a folder in it for each call."""

    def __init__(self, project: Path) -> None:
        self._project = project
        self._made: tuple[Path, Lock] | None = None
        self._making = threading.Lock()
        self.receipts: dict[str, Path] = {}  # those that ended runs left, by their call's digest
        self._has_met_receipts = False

    def _parent(self) -> str:
        choices = [tempfile.gettempdir(), "/tmp", "/var/tmp"]
        outside = (one for one in choices if os.access(one, os.W_OK) and not is_inside(one, self._project))
        return os.path.realpath(next(outside, choices[0]))

    @property
    def path(self) -> Path:
        with self._making:
            if self._made is None:
                path = Path(self._parent(), _PREFIX + os.urandom(6).hex())
                path.mkdir(mode=0o700)
                (lock := Lock(path / "lock")).acquire()
                (path / "ready").touch()
                self._made = path, lock
            return self._made[0]

    def new_folder(self) -> Path:
        """An empty folder whose name tells nothing."""
        os.mkdir(path := self.path / os.urandom(6).hex())
        return path

    @contextlib.contextmanager
    def folder(self) -> Iterator[Path]:
        """A `new_folder` for the length of the block. Its `scratch_of` goes with it."""
        path = self.new_folder()
        try:
            yield path
        finally:
            remove_call(path)

    def close(self) -> None:
        if self._made:
            path, lock = self._made
            self._made = None
            lock.release()
            _clear(path)
        if self._has_met_receipts:
            self.clear_leftovers()

    def clear_leftovers(self) -> None:
        for path in Path(self._parent()).glob(_PREFIX + "[0-9a-f]" * 12):
            with contextlib.suppress(OSError):
                settled = (path / "ready").exists() or time.time() - path.stat().st_mtime > _SETTLING
                if is_own(path) and settled and (lock := Lock(path / "lock")).try_acquire():
                    lock.release()
                    self.receipts |= _clear(path)
        self._has_met_receipts = bool(self.receipts)


def _clear(run: Path) -> dict[str, Path]:
    """Delete a run's folder, but for the calls whose receipts are still good. Returns those receipts."""
    kept = [path for path in run.glob(f"*{RECEIPT}*") if _is_good(path)]
    calls = ("ready", *(path.name.partition("-")[0] for path in kept))
    for path in [path for path in run.glob("*") if not path.name.startswith(calls)] if kept else [run]:
        remove(path)
    return {path.name.partition(RECEIPT)[2]: path for path in kept}


def _is_good(receipt: Path) -> bool:
    """Whether a receipt is recent, and from after the machine's start: a power cut may spoil a workspace."""
    import psutil

    with contextlib.suppress(OSError):
        return receipt.stat().st_mtime > max(psutil.boot_time(), time.time() - _RECEIPT_SECONDS)
    return False


def remove_call(folder: Path) -> None:
    try:
        os.rmdir(folder)
    except OSError:
        remove(folder)
    remove(f"{folder}{_SCRATCH}")


def scratch_of(folder: Path) -> Path:
    """The place beside a call's folder for its CLI's own state."""
    return folder.with_name(folder.name + _SCRATCH)
