"""The digests of an adapter's own files, which are asked for after every call and seldom change."""

import os
import time
from pathlib import Path

from harness.hashing import digest_bytes

_TICK = 2 * 10**9  # of the coarsest clocks that file systems have, in nanoseconds


class HashedFiles:
    """Hashes a file again only if it may have been written. It lasts one run, so each run reads every file."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._known: dict[Path, tuple[object, str, str]] = {}  # a signature, a name and a digest

    def entry(self, path: Path) -> tuple[str, str]:
        """The file's path from the project's folder, and its digest."""
        known, name, content = self._known.get(path, (None, "", ""))
        name = name or Path(os.path.relpath(path, self._root)).as_posix()
        try:
            now, status = time.time_ns(), os.stat(path)
            signature = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            if signature != known:
                content = digest_bytes(path.read_bytes())
                is_settled = max(signature[2:]) < now - _TICK  # else a second write could have the same times
                self._known[path] = signature if is_settled else None, name, content
        except OSError:
            return name, "unreadable"
        return name, content
