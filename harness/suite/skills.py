"""Skill folders: finding them, and reading each once."""

import os
import stat
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from harness import limits
from harness.errors import InputError
from harness.files import File, Files, is_inside, relative_path
from harness.hashing import digest, digest_bytes

_LITTER = {".git", "__pycache__", ".DS_Store", "Thumbs.db"}


class Skill:
    """A folder whose files are read at first use. What is hashed is what is installed."""

    def __init__(self, path: Path, shown: str, project: Path, hidden: Iterable[Path] = ()) -> None:
        self.path, self.shown, self.name = path, shown, path.name
        self._project = project
        self._hidden = (path / "evals", *hidden)

    @cached_property
    def files(self) -> Files:
        return self.read()

    def read(self) -> Files:
        """The folder as it is now, without what an agent must not see."""
        return read_folder(self.path, self.shown, (self._project, self.path.resolve().parent), self._hidden)

    @cached_property
    def digests(self) -> dict[str, str]:
        return {
            path: digest_bytes(file.data + (b"\1" if file.executable else b"\0"))
            for path, file in self.files.items()
        }

    @cached_property
    def digest(self) -> str:
        return digest(self.digests)


def read_folder(folder: Path, shown: str, within: Iterable[Path], hidden: Iterable[Path] = ()) -> Files:
    """Every file below `folder` but the `hidden`. A link counts as what it leads to, if that is `within`."""
    files: Files = {}
    skipped = {os.path.realpath(path) for path in hidden}
    size = entries = 0
    real = os.path.realpath(folder)
    pending: list[tuple[str, tuple[str, ...]]] = [("", (real,))]
    try:
        while pending:
            prefix, chain = pending.pop()
            for entry in sorted(os.scandir(chain[-1]), key=lambda entry: entry.name):
                name, path = prefix + entry.name, entry.path
                if entry.name in _LITTER or path in skipped:
                    continue
                if entry.is_symlink():
                    path = os.path.realpath(path)
                    if path in chain or any(is_inside(path, secret) for secret in skipped):
                        continue
                    if not any(is_inside(path, allowed) for allowed in within):
                        raise InputError(f"{shown}/{name}", None, "is a link that leaves the project.")
                status = os.stat(path)
                size, entries = size + status.st_size, entries + 1
                if size > limits.FOLDER_BYTES or entries > limits.FOLDER_FILES:
                    most = f"{limits.FOLDER_BYTES // limits.MB} MB or {limits.FOLDER_FILES} files"
                    raise InputError(shown, None, f"holds more than the limit of {most}.")
                if stat.S_ISDIR(status.st_mode):
                    pending.append((name + "/", (*chain, path)))
                elif stat.S_ISREG(status.st_mode):
                    with open(path, "rb") as file:
                        files[name] = File(file.read(), os.name != "nt" and bool(status.st_mode & 0o100))
    except OSError as error:
        place = os.path.normpath(os.path.join(shown, os.path.relpath(error.filename or real, real)))
        raise InputError(place, None, f"cannot be read: {error.strerror}.") from None
    return files


class Skills:
    """The skills under a project's skills folders. The first folder that has a name wins."""

    def __init__(self, folders: Iterable[Path], project: Path, hidden: Iterable[Path]) -> None:
        self.folders, self._project, self._hidden = tuple(folders), project, tuple(hidden)
        self._opened: dict[Path, Skill] = {}

    def at(self, path: Path) -> Skill:
        if path not in self._opened:
            # A project may lie inside its own skill; its results and criteria are no part of that skill.
            hidden = [secret for secret in self._hidden if not path.is_relative_to(secret)]
            self._opened[path] = Skill(path, shown_path(path, self._project), self._project, hidden)
        return self._opened[path]

    def find(self, name: str) -> Skill | None:
        if relative := relative_path(name):
            for folder in self.folders:
                if (folder / relative / "SKILL.md").is_file():
                    return self.at(folder / relative)
        return next((skill for skill in self.all() if skill.name == name), None)

    def all(self) -> list[Skill]:
        found: dict[str, Skill] = {}
        for folder in self.folders:
            own = folder / "SKILL.md"
            for file in [own] if own.is_file() else sorted(folder.glob("*/SKILL.md")):
                found.setdefault(file.parent.name, self.at(file.parent))
        return list(found.values())

    def edited(self) -> list[Skill]:
        """Those that are no longer as they were read."""
        changed = []
        for skill in self._opened.values():
            try:
                if "files" in vars(skill) and skill.read() != skill.files:
                    changed.append(skill)
            except InputError:
                changed.append(skill)
        return changed


def shown_path(path: Path, project: Path) -> str:
    """A path as messages and rows give it: from the project's folder where possible."""
    try:
        return Path(os.path.relpath(path, project)).as_posix()
    except ValueError:  # another drive
        return str(path)
