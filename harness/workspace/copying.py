"""Copying a prepared fixture, which may have tens of thousands of small files.

`shutil.copytree` asks so many questions about each file, each by its whole path, that they take as long as
copying a small one. Here a file is named once, within its open folder, which Windows cannot do.
"""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from harness import limits
from harness.files import write_to


def copy_tree(source: Path, folder: Path) -> None:
    """Fill the empty `folder` with the files and links of `source`, with their modes and times."""
    if os.name == "nt":
        shutil.copytree(source, folder, symlinks=True, dirs_exist_ok=True)
        return
    folder.mkdir(parents=True, exist_ok=True)
    pending = [(str(source), str(folder))]
    while pending:
        pending += _copy_entries(*pending.pop())


def _copy_entries(source: str, target: str) -> list[tuple[str, str]]:
    """Copy one folder's entries. Returns each folder in it with its copy, which is still empty."""
    folders = []
    with _opened(source) as original, _opened(target) as copy, os.scandir(source) as entries:
        for entry in entries:
            if entry.is_file(follow_symlinks=False):
                _copy_file(entry.name, original, copy)
            elif entry.is_dir(follow_symlinks=False):
                os.mkdir(entry.name, dir_fd=copy)
                folders.append((entry.path, f"{target}/{entry.name}"))
            else:
                shutil.copy2(entry.path, f"{target}/{entry.name}", follow_symlinks=False)
        _copy_status(os.fstat(original), copy)
    return folders


def _copy_file(name: str, source_folder: int, target_folder: int) -> None:
    original = os.open(name, os.O_RDONLY, dir_fd=source_folder)
    try:
        status = os.fstat(original)
        copy = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=target_folder)
        try:
            unread = status.st_size
            while unread and (data := os.read(original, min(unread, limits.MB))):
                write_to(copy, data)
                unread -= len(data)
            _copy_status(status, copy)
        finally:
            os.close(copy)
    finally:
        os.close(original)


def _copy_status(status: os.stat_result, copy: int) -> None:
    os.chmod(copy, stat.S_IMODE(status.st_mode))
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))


@contextlib.contextmanager
def _opened(folder: str) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
