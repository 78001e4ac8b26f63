"""Faults of the machine, which say nothing about the agent or the check that met them."""

import errno
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from harness import limits
from harness.execution.process import Finished

_KILLED = (-9, 128 + 9)  # as Python reports SIGKILL, and as a shell or bubblewrap passes it on
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_COMPLAINT = rb"No space left on device|ENOSPC|[Dd]isk quota exceeded|not enough space on the disk"
_TRIAL_WRITE = bytes(16 * 1024)
_LITTLE_ROOM = 256 * limits.MB


class Room(NamedTuple):
    """How the disk stood when a program ended."""

    is_little: bool
    is_full: bool


def room_after(folder: Path, finished: Finished, *, writes: bool) -> Room:
    """`writes` is whether the program's work is in files. Otherwise a full disk matters only if it failed."""
    is_little = shutil.disk_usage(os.path.dirname(folder)).free < _LITTLE_ROOM
    return Room(is_little, (writes or is_little or finished.code != 0) and is_full(folder))


def fault(folder: Path, finished: Finished, room: Room) -> str | None:
    """What the machine did to a program that ran in `folder`, as the end of a sentence about that program."""
    if finished.ending == "finished" and finished.code in _KILLED:
        return "was killed (SIGKILL), as happens when the machine runs out of memory"
    # A program may clear up after a failed write. With plenty of room, the words are only its subject.
    complained = room.is_little and re.search(_COMPLAINT, finished.stderr + finished.stdout)
    return f"ran out of disk space: {lack_of_room(folder)}" if complained or room.is_full else None


def is_full(folder: Path) -> bool:
    """Whether a small file cannot be written beside `folder`. Free bytes would not tell of inodes or a quota."""
    try:
        with tempfile.TemporaryFile(dir=folder.parent) as file:
            file.write(_TRIAL_WRITE)
    except OSError as error:
        return error.errno in NO_ROOM
    return False


def lack_of_room(folder: Path) -> str:
    return f"the temporary folder {folder.parent.parent} is full. Make room, or set TMPDIR to another"
