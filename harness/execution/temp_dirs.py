"""A run's temporary folder, outside the project. What a killed run left behind, the next one clears."""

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


class TempDirs:
    """One run's temporary folder, made at first use, and a folder in it for each call."""

    def __init__(self, project: Path) -> None:
        self._project = project
        self._made: tuple[Path, Lock] | None = None
        self._making = threading.Lock()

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

    @contextlib.contextmanager
    def folder(self) -> Iterator[Path]:
        """An empty folder whose name tells nothing. Its `scratch_of` goes with it."""
        path = self.path / os.urandom(6).hex()
        os.mkdir(path)
        try:
            yield path
        finally:
            try:
                os.rmdir(path)
            except OSError:
                remove(path)
            remove(scratch_of(path))

    def close(self) -> None:
        if self._made:
            path, lock = self._made
            self._made = None
            lock.release()
            remove(path)

    def clear_leftovers(self) -> None:
        for path in Path(self._parent()).glob(_PREFIX + "[0-9a-f]" * 12):
            with contextlib.suppress(OSError):
                settled = (path / "ready").exists() or time.time() - path.stat().st_mtime > _SETTLING
                if is_own(path) and settled and (lock := Lock(path / "lock")).try_acquire():
                    lock.release()
                    remove(path)


def scratch_of(folder: Path) -> Path:
    """The place beside a call's folder for its CLI's own state."""
    return folder.with_name(folder.name + "-state")
