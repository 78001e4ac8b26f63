"""What an agent changed in its workspace, within limits. Links are recorded and never followed."""

import contextlib
import os
import stat
from collections import deque
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from harness import limits
from harness.files import Files, is_executable, is_folder, prefixes
from harness.hashing import digest, digest_bytes
from harness.store.file_changes import FileChange
from harness.wording import cut_middle
from harness.workspace.layout import Entries, Layout

BYPRODUCTS = {".git", "node_modules", "__pycache__", ".venv", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
_KEPT_TYPES = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)  # and so no pipe or socket
_PREVIEW_CHARS, _PREVIEWS, _DIFFED_BYTES, _OMISSIONS = 20_000, 100, 100_000, 200
EVERYTHING = ""  # the path of an omitted change that says that the list itself is incomplete
# A value that any write changes: one that puts the mtime back still moves the ctime. Moving a folder changes
# no time of the files in it, so the inode tells those from their namesakes.
_signature = attrgetter("st_ino", "st_mode", "st_nlink", "st_size", "st_mtime_ns", "st_ctime_ns")

Keep = Callable[[bytes], str]  # stores a file's bytes, and returns their digest
Redact = Callable[[bytes], bytes]


def is_byproduct(path: str) -> bool:
    """Whether tools made this path on the way. It is kept for `run` checks if there is room, and not judged."""
    return not BYPRODUCTS.isdisjoint(path.split("/"))


def list_tree(folder: Path) -> tuple[Entries, bool]:
    """Every entry, shallow ones first, and whether that is all of them."""
    found: Entries = {}
    pending, whole = deque([""]), True
    while pending:
        prefix = pending.popleft()
        try:
            with os.scandir(f"{folder}/{prefix}") as entries:
                for entry in entries:
                    if len(found) >= limits.WORKSPACE_ENTRIES:
                        return found, False
                    found[prefix + entry.name] = status = entry.stat(follow_symlinks=False)
                    if is_folder(status):
                        pending.append(f"{prefix}{entry.name}/")
        except FileNotFoundError:
            continue
        except OSError:
            whole = False
    return found, whole


def files_state(folder: Path) -> str:
    """A digest that changes whenever a file in the folder is written, added or deleted."""
    tree = list_tree(folder)[0]
    return digest({path: found.st_ctime_ns for path, found in tree.items() if not is_folder(found)})


class Left(NamedTuple):
    """What an agent left."""

    changes: list[FileChange]
    layout: str | None  # the blob of its Layout


class Watch:
    """A workspace as it is before the agent starts, to compare with afterwards.

    `written` are the files that do not come from the template.
    """

    def __init__(self, folder: Path, template: Path | None, written: Files) -> None:
        self._folder, self._template, self._written = folder, template, written
        self._before = list_tree(folder)[0] if template or written else {}

    def __getstate__(self) -> dict[str, Any]:
        """What a receipt keeps. Whole statuses would take as long to pickle as they took to list."""
        return vars(self) | {"_before": {path: _signature(status) for path, status in self._before.items()}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _before={path: _status(*one) for path, one in state["_before"].items()})

    def left(self, keep: Keep, redact: Redact) -> Left:
        """What has changed since."""

        def named(path: str) -> str:
            return os.fsdecode(redact(os.fsencode(path)))

        after, whole = ({}, True) if self._folder.is_symlink() else list_tree(self._folder)
        after = {path: status for path, status in after.items() if stat.S_IFMT(status.st_mode) in _KEPT_TYPES}
        touched = {path: status for path, status in after.items() if self._is_touched(path, status)}
        changes = self._written_since(touched, whole, keep, redact)
        changes += self._deleted_since(after) if whole else []
        changes = self._with_originals(changes, keep, redact)
        kept = [change.path for change in changes if not change.omitted]
        on_the_way = {name: after[name] for path in kept for name in prefixes(path) if name in after}
        layout = Layout.of(self._before, touched | on_the_way, kept, named)
        changes = [change._replace(path=named(change.path)) for change in changes]
        changes.sort(key=lambda change: change.path)
        return Left(changes, keep(layout.to_bytes()) if layout else None)

    def snapshot(self, redact: Redact) -> tuple[list[FileChange], dict[str, bytes]]:
        """What has changed since, with the content of each blob that it names."""
        blobs = {}

        def keep(data: bytes) -> str:
            blobs[name := digest_bytes(data)] = data
            return name

        return self.left(keep, redact).changes, blobs

    def _is_touched(self, path: str, status: os.stat_result) -> bool:
        before = self._before.get(path)
        return not before or _signature(before) != _signature(status)

    def _written_since(self, touched: Entries, whole: bool, keep: Keep, redact: Redact) -> list[FileChange]:
        changes = []
        parents = {path.rpartition("/")[0] for path in touched}  # all that a new folder holds is new
        omitted: dict[str, FileChange] = {}
        room, count = limits.CHANGED_BYTES, 0
        for path in sorted(touched, key=_importance):
            status, before = touched[path], self._before.get(path)
            kind = "modified" if before else "added"
            if is_folder(status):
                if (before and is_folder(before)) or (path in parents and kind == "added"):
                    continue
            elif before and self._is_as_found(path, status):
                continue
            try:
                if count >= limits.CHANGED_FILES or status.st_size > min(room, limits.CHANGED_FILE_BYTES):
                    raise OverflowError
                changes.append(self._change(path, kind, status, keep, redact, previewed=count < _PREVIEWS))
                room, count = room - status.st_size, count + 1
            except (OSError, OverflowError):
                place = next(filter(is_byproduct, prefixes(path)), path)  # all of node_modules is one
                omitted[place] = FileChange(place, kind, omitted=True, folder=place != path)
        if not whole or len(omitted) > _OMISSIONS:
            changes.append(FileChange(EVERYTHING, "modified", omitted=True, folder=True))
        return [*changes, *list(omitted.values())[:_OMISSIONS]]

    def _deleted_since(self, after: Entries) -> list[FileChange]:
        """Each entry that is gone from a folder that is not, and then the files within, up to the limit."""
        gone = {
            path: stat.S_ISDIR(found.st_mode) for path, found in self._before.items() if path not in after
        }
        tops = {path for path in gone if path.rpartition("/")[0] not in gone}
        within = sorted(path for path in gone.keys() - tops if not gone[path] and not is_byproduct(path))
        return [
            FileChange(path, "deleted", folder=gone[path])
            for path in (*tops, *within[: limits.CHANGED_FILES])
        ]

    def _with_originals(self, changes: list[FileChange], keep: Keep, redact: Redact) -> list[FileChange]:
        """The changes with what each file was before, as far as a room of their own goes."""
        room, completed = limits.CHANGED_BYTES, []
        for change in sorted(changes, key=lambda change: (change.kind == "deleted", change.path)):
            wanted = not (change.omitted or is_byproduct(change.path))
            old = self._original(change.path, min(room, limits.CHANGED_FILE_BYTES)) if wanted else None
            completed.append(change if old is None else change._replace(before=keep(redact(old))))
            room -= len(old or b"")
        return completed

    def _change(
        self, path: str, kind: str, status: os.stat_result, keep: Keep, redact: Redact, previewed: bool
    ) -> FileChange:
        full = os.path.join(self._folder, path)
        if is_folder(status):
            return FileChange(path, kind, folder=True)
        if not stat.S_ISREG(status.st_mode):  # a link or a junction
            target = os.readlink(full)
            if os.path.join(target, "").startswith(os.path.join(self._folder, "")):  # it is rebuilt elsewhere
                target = os.path.relpath(target, os.path.dirname(full))
            return FileChange(path, kind, link=os.fsdecode(redact(os.fsencode(target))))
        with open(full, "rb", buffering=0) as file:
            data = redact(file.read(status.st_size))
        preview = None
        if previewed and not is_byproduct(path):
            old = self._original(path, _DIFFED_BYTES)
            preview = _preview(old and redact(old), data)
        return FileChange(path, kind, keep(data), is_executable(status), preview=preview)

    def _is_as_found(self, path: str, status: os.stat_result) -> bool:
        """Whether a file was only touched, or given a mode that the layout alone records."""
        before = self._before[path]
        alike = (before.st_size, is_executable(before)) == (status.st_size, is_executable(status))
        if alike and stat.S_ISREG(status.st_mode):
            with contextlib.suppress(OSError):
                old = self._original(path, limits.FOLDER_BYTES)
                return old is not None and old == (self._folder / path).read_bytes()
        return False

    def _original(self, path: str, most: int) -> bytes | None:
        """A file as the agent found it, if it was one of at most this size."""
        before = self._before.get(path)
        if not before or not stat.S_ISREG(before.st_mode) or before.st_size > most:
            return None
        if path in self._written:
            return self._written[path].data
        with contextlib.suppress(OSError):
            return (self._template / path).read_bytes() if self._template else None
        return None


def _importance(path: str) -> tuple[bool, int, str]:
    return is_byproduct(path), path.count("/"), path


def _status(inode: int, mode: int, links: int, size: int, modified: int, changed: int) -> os.stat_result:
    """A status with this `_signature`."""
    times = {"st_mtime_ns": modified, "st_ctime_ns": changed}
    return os.stat_result((mode, inode, 0, links, 0, 0, size, 0, 0, 0), times)


def _preview(old: bytes | None, new: bytes) -> str | None:
    if b"\0" in new[:8000]:
        return None
    text = new.decode("utf-8", "replace")
    if old is not None and max(len(old), len(new)) <= _DIFFED_BYTES:
        import difflib

        before = old.decode("utf-8", "replace")
        lines = difflib.unified_diff(before.splitlines(), text.splitlines(), lineterm="")
        text = "\n".join(list(lines)[2:])
    return cut_middle(text, _PREVIEW_CHARS)
