"""A place in the temporary folder for paid results that met a full or read-only store."""

import contextlib
import os
import tempfile
from pathlib import Path

from harness.files import is_own, remove, write_atomic
from harness.hashing import digest


def _folder(store: Path) -> Path:
    return Path(tempfile.gettempdir(), f"eval-harness.unfiled-{digest(str(store))[:16]}")


def keep(store: Path, address: str, data: bytes) -> bool:
    with contextlib.suppress(OSError):
        folder = _folder(store)
        folder.mkdir(mode=0o700, exist_ok=True)
        if is_own(folder):
            write_atomic(folder / address, data, durable=True)
            return True
    return False


def file_kept(store: Path) -> None:
    """Move what an earlier run could not file into the store. Raises OSError if it still cannot."""
    if is_own(folder := _folder(store)):
        for path in sorted(folder.rglob("*")):
            target = store / path.relative_to(folder)
            if path.is_file() and path.suffix != ".tmp" and not os.path.exists(target):
                write_atomic(target, path.read_bytes(), durable=True)
        remove(folder)
