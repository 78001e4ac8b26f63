"""A fixture is installed once and then copied, but installers write their folder's path into scripts and links."""

import json
import os
import stat
from pathlib import Path

from harness import limits
from harness.workspace.changes import survey

_NOTE = ".eval-harness-paths.json"


def note_own_paths(folder: Path) -> None:
    """Record which text files and links of a finished installation name `folder`."""
    own, holders = os.fsencode(folder), []
    for name, status in survey(folder)[0].items():
        if stat.S_ISLNK(status.st_mode):
            content = os.fsencode(os.readlink(folder / name))
        elif stat.S_ISREG(status.st_mode) and status.st_size <= limits.MB:
            content = (folder / name).read_bytes()
        else:
            continue
        if own in content and b"\0" not in content:
            holders.append(name)
    if holders:
        (folder / _NOTE).write_text(json.dumps({"folder": str(folder), "holders": holders}))


def relocate(copy: Path) -> None:
    """Make a fresh copy of such an installation name itself."""
    if not (copy / _NOTE).is_file():
        return
    note = json.loads((copy / _NOTE).read_text())
    (copy / _NOTE).unlink()
    for path in (copy / name for name in note["holders"]):
        if path.is_symlink():
            target = os.readlink(path).replace(note["folder"], str(copy))
            path.unlink()
            path.symlink_to(target)
        else:
            status = path.stat()
            path.chmod(status.st_mode | stat.S_IWUSR)
            path.write_bytes(path.read_bytes().replace(os.fsencode(note["folder"]), os.fsencode(copy)))
            path.chmod(status.st_mode)
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))  # or a build tool would start over
