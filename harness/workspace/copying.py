"""Copying a prepared fixture, which may have tens of thousands of small files."""

import os
import shutil
import stat
from pathlib import Path

from harness import limits
from harness.files import write_all


def copy_tree(source: Path, folder: Path) -> None:
    """Fill the empty `folder` with the files and links of `source`, with their modes and times."""
    shutil.copytree(source, folder, symlinks=True, copy_function=_copy_file, dirs_exist_ok=True)


def _copy_file(source: str, target: str) -> None:
    """Like `shutil.copy2`, whose many questions about each file take as long as copying a small one."""
    status = os.lstat(source)
    if not stat.S_ISREG(status.st_mode) or status.st_size > limits.MB:
        shutil.copy2(source, target)
        return
    original = os.open(source, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        data = os.read(original, status.st_size)
        while len(data) < status.st_size and (more := os.read(original, limits.MB)):
            data += more
    finally:
        os.close(original)
    write_all(target, data, os.O_EXCL)
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
    os.chmod(target, stat.S_IMODE(status.st_mode))
