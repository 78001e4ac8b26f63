"""What an agent changed in its workspace, within limits. Links are recorded and never followed."""

import contextlib
import os
import stat
from collections import deque
from collections.abc import Callable
from pathlib import Path

from harness import limits
from harness.files import Files, prefixes
from harness.store.file_changes import FileChange

_BYPRODUCTS = {".git", "node_modules", "__pycache__", ".venv", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
_PREVIEW_CHARS, _PREVIEWS, _DIFFED_BYTES, _OMISSIONS = 20_000, 100, 100_000, 200
EVERYTHING = ""  # the path of an omitted change that says that the list itself is incomplete

Keep = Callable[[bytes], str]  # stores a file's bytes, and returns their digest
Redact = Callable[[bytes], bytes]


def is_byproduct(path: str) -> bool:
    """Whether tools made this path on the way. It is kept for `run` checks if there is room, and not judged."""
    return not _BYPRODUCTS.isdisjoint(path.split("/"))


def list_tree(folder: Path) -> tuple[dict[str, os.stat_result], bool]:
    """Every entry, shallow ones first, and whether that is all of them."""
    found: dict[str, os.stat_result] = {}
    pending, whole = deque([""]), True
    while pending:
        prefix = pending.popleft()
        try:
            with os.scandir(f"{folder}/{prefix}") as entries:
                for entry in entries:
                    if len(found) >= limits.WORKSPACE_ENTRIES:
                        return found, False
                    found[prefix + entry.name] = status = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(status.st_mode):
                        pending.append(f"{prefix}{entry.name}/")
        except FileNotFoundError:
            continue
        except OSError:
            whole = False
    return found, whole


class Watch:
    """A workspace as it is before the agent starts, to compare with afterwards."""

    def __init__(self, folder: Path, template: Path | None, overlay: Files) -> None:
        self._folder, self._template, self._overlay = folder, template, overlay
        self._before = list_tree(folder)[0] if template else {}

    def changes(self, keep: Keep, redact: Redact) -> list[FileChange]:
        """What has changed since."""
        after, whole = ({}, True) if self._folder.is_symlink() else list_tree(self._folder)
        gone = {*self._overlay, *self._before} - after.keys() if whole else set()
        changes = [FileChange(path, "deleted") for path in gone if path.rpartition("/")[0] not in gone]
        parents = {path.rpartition("/")[0] for path in after}
        omitted: dict[str, FileChange] = {}
        room, count = limits.CHANGED_BYTES, 0
        for path in sorted(after, key=lambda path: (is_byproduct(path), path.count("/"), path)):
            status, before = after[path], self._before.get(path)
            kind = "modified" if before or path in self._overlay else "added"
            if stat.S_ISDIR(status.st_mode):
                if (before and stat.S_ISDIR(before.st_mode)) or (path in parents and kind == "added"):
                    continue
            elif before and path not in self._overlay and _signature(before) == _signature(status):
                continue
            same_size = path in self._overlay and len(self._overlay[path].data) == status.st_size
            too_large = status.st_size > min(room, limits.CHANGED_FILE_BYTES) and not same_size
            try:
                if count >= limits.CHANGED_FILES or too_large:
                    raise OverflowError
                change = self._change(path, kind, status, keep, redact, previewed=count < _PREVIEWS)
            except (OSError, OverflowError):
                place = next(filter(is_byproduct, prefixes(path)), path)  # all of node_modules is one
                omitted[place] = FileChange(place, kind, omitted=True, folder=place != path)
                continue
            if change:
                changes.append(change)
                room, count = room - status.st_size, count + 1
        if not whole or len(omitted) > _OMISSIONS:
            changes.append(FileChange(EVERYTHING, "modified", omitted=True, folder=True))
        return sorted([*changes, *list(omitted.values())[:_OMISSIONS]], key=lambda change: change.path)

    def _change(
        self, path: str, kind: str, status: os.stat_result, keep: Keep, redact: Redact, previewed: bool
    ) -> FileChange | None:
        full = os.path.join(self._folder, path)
        if stat.S_ISDIR(status.st_mode):
            return FileChange(path, kind, folder=True)
        if stat.S_ISLNK(status.st_mode):
            target = os.readlink(full)
            if target.startswith(os.path.join(self._folder, "")):  # a rebuilt workspace lies elsewhere
                target = os.path.relpath(target, os.path.dirname(full))
            return FileChange(path, kind, link=os.fsdecode(redact(os.fsencode(target))))
        if not stat.S_ISREG(status.st_mode):
            return None
        with open(full, "rb", buffering=0) as file:
            data = file.read(status.st_size)
        executable = os.name != "nt" and bool(status.st_mode & 0o100)
        old, was_executable = self._original(path)
        if data == old and (executable == was_executable or os.name == "nt"):
            return None
        data = redact(data)
        preview = _preview(old and redact(old), data) if previewed and not is_byproduct(path) else None
        return FileChange(path, kind, keep(data), executable, preview=preview)

    def _original(self, path: str) -> tuple[bytes | None, bool]:
        if path in self._overlay:
            return self._overlay[path]
        before = self._before.get(path)
        small = before and stat.S_ISREG(before.st_mode) and before.st_size <= limits.CHANGED_FILE_BYTES
        if self._template and before and small:
            with contextlib.suppress(OSError):
                return (self._template / path).read_bytes(), bool(before.st_mode & 0o100)
        return None, False


def _signature(status: os.stat_result) -> tuple[int, ...]:
    """A value that any write changes: one that puts the mtime back still moves the ctime."""
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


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


def cut_middle(text: str, most: int) -> str:
    """The text with about `most` characters, and a note of what was cut."""
    if len(text) <= most:
        return text
    half = most // 2
    return f"{text[:half]}\n[... {len(text) - most} characters cut from the middle ...]\n{text[-half:]}"
