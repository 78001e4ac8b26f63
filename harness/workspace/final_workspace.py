"""The workspace as an agent left it, read or rebuilt from what its trial stored."""

import contextlib
import os
import posixpath
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from harness.errors import HarnessError
from harness.files import File, Files, is_inside, place, prefixes, relative_path, remove, write_files
from harness.store.file_changes import FileChange
from harness.store.store import Store
from harness.workspace.changes import EVERYTHING, is_byproduct, list_tree
from harness.workspace.fixtures import Fixtures
from harness.workspace.layout import Layout
from harness.workspace.setup import Setup

_LINK_HOPS = 40


class NotKept(HarnessError):
    """The answer lies in a part of the workspace that the trial did not store."""


class FinalWorkspace:
    """A trial's changes laid over its setup. That and the layout are given by their digests."""

    def __init__(
        self,
        store: Store,
        fixtures: Fixtures,
        setup: str | None,
        changes: Sequence[FileChange],
        layout: str | None = None,
        restore: Callable[[bytes], bytes] = lambda data: data,
    ) -> None:
        self._store, self._fixtures, self._setup_digest, self._layout = store, fixtures, setup, layout
        self._restore = restore  # puts masked secrets back into a changed file
        self.changes = {change.path: change for change in changes}

    @cached_property
    def _setup(self) -> Setup:
        if self._setup_digest is None:
            raise NotKept("this trace was recorded elsewhere, without its workspace")
        return Setup.load(self._store, self._setup_digest)

    @cached_property
    def _base(self) -> tuple[Path | None, Files]:
        template = self._fixtures.prepared(self._setup.fixture)
        return template, self._setup.overlay(template)

    def read(self, path: str) -> bytes | None:
        """A file's bytes, nothing for a folder, and None where there is neither."""
        found = self._follow(path)
        if change := self.changes.get(found):
            if change.omitted and not change.folder:
                raise NotKept(f"{found} was too large to keep")
            if change.kind != "deleted":
                return self._restore(self._store.blob(change.blob)) if change.blob else b""
        around = [self.changes[name] for name in (EVERYTHING, *prefixes(found)) if name in self.changes]
        if any(change.omitted and change.folder for change in around):
            raise NotKept(f"the agent left too many files to keep {found}")
        if any(change.kind == "deleted" or not change.folder for change in around):
            return None
        below = found + "/"
        if any(name.startswith(below) and change.kind != "deleted" for name, change in self.changes.items()):
            return b""
        template, overlay = self._base
        if self._setup.revision and ".git" in found.split("/"):  # which only building a workspace gives
            with self._fixtures.temp_dirs.folder() as folder:
                self._setup.build(folder, template)
                return _content(folder / found)
        if found in overlay:
            return overlay[found].data
        within = [name for name in overlay if name.startswith(below)]
        if within and (self._setup.revision or not all(name in self.changes for name in within)):
            return b""
        return _content(template / found) if template else None

    def exists(self, path: str) -> bool:
        change = self.changes.get(self._follow(path))
        return bool(change and change.omitted) or self.read(path) is not None

    def _follow(self, path: str) -> str:
        for _ in range(_LINK_HOPS):
            hop = next(((name, link) for name in prefixes(path) if (link := self._link(name))), None)
            if hop is None:
                return path
            name, link = hop
            target = posixpath.normpath(posixpath.join(posixpath.dirname(name), link + path[len(name) :]))
            if (inside := relative_path(target)) is None:
                raise NotKept(f"{name} is a link that leaves the workspace")
            path = inside
        raise NotKept(f"{path} is a loop of links")

    def _link(self, name: str) -> str | None:
        if name in self.changes:
            return self.changes[name].link
        if any(path == name or path.startswith(name + "/") for path in self.changes):
            return None
        template, overlay = self._base
        is_link = template and name not in overlay and (template / name).is_symlink()
        return os.readlink(f"{template}/{name}") if is_link else None

    @property
    def lacks_byproducts(self) -> bool:
        return any(change.omitted for change in self.changes.values())

    def rebuild(self, folder: Path) -> None:
        for change in self.changes.values():
            if change.omitted and not is_byproduct(change.path):
                raise NotKept(f"the agent left more than could be kept ({change.path or 'too many files'})")
        self._setup.build(folder, self._base[0])
        before = list_tree(folder)[0] if self._layout else {}
        # Links come last, so that nothing is written through one.
        kept = [change for change in self.changes.values() if not change.omitted]
        for change in sorted(kept, key=lambda change: (bool(change.link), change.kind != "deleted")):
            if (
                not change.path
                or ".." in change.path.split("/")
                or not is_inside((folder / change.path).parent, folder)
            ):
                continue
            if change.blob:
                data = self._restore(self._store.blob(change.blob))
                write_files(folder, {change.path: File(data, change.executable)})
            elif change.link:
                os.symlink(change.link, place(folder, change.path))
            elif change.kind == "deleted":
                self._delete(folder, change.path)
            elif change.folder:
                place(folder, change.path).mkdir()
        if self._layout:
            Layout.from_bytes(self._store.blob(self._layout)).apply(folder, before)

    def _delete(self, folder: Path, path: str) -> None:
        remove(folder / path)
        if not self._setup.revision and not self._base[0]:  # such a trial lists the empty folders that stayed
            with contextlib.suppress(OSError):
                for parent in reversed(prefixes(path)[:-1]):
                    (folder / parent).rmdir()


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else b"" if path.exists() else None
