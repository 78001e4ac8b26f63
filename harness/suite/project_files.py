"""The project's files as checks could read them, listed and hashed at most once for a whole suite."""

import contextlib
import os
import re
import stat
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from harness import limits
from harness.files import is_inside, prefixes
from harness.hashing import digest, digest_bytes, short
from harness.suite.settings import Settings

# What tools write on the way, and what is installed on this machine.
_NOT_THE_PROJECTS = re.compile(
    r"\.(git|hg|jj|svn|tox|nox|cache|coverage|hypothesis|idea|DS_Store|doit\.db.*|\w+_cache)"
    r"|__pycache__|node_modules"
)
# The entries that mark a virtual environment, a run folder and a store, wherever they lie.
_MARKS = ({"pyvenv.cfg"}, {"scores.jsonl", "meta.json"}, {"format.json", "trials"})
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH")

Signature = tuple[int, int, int, int]  # a file's size, mode and two times


class ProjectFiles:
    """The project's files. A place is the path of a file or folder in the project, and "" is all of it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._listings: dict[str, dict[str, Signature]] = {}
        self._digests: dict[str, str] = {}
        self._room = limits.FOLDER_BYTES

    def _listing(self, place: str) -> dict[str, Signature]:
        if place not in self._listings:
            self._listings[place] = dict(self._walk(place, set()))
        return self._listings[place]

    def under(self, place: str) -> dict[str, str]:
        """The digest of each file at or below a place, by its path."""
        return {path: self._digest(path, signature) for path, signature in self._listing(place).items()}

    def names_under(self, place: str) -> list[str]:
        return list(self._listing(place))

    def is_as_listed(self, place: str) -> bool:
        return dict(self._walk(place, set())) == self._listing(place)

    def _walk(self, place: str, around: set[str]) -> Iterator[tuple[str, Signature]]:
        path = os.path.join(self.settings.root, place)
        with contextlib.suppress(OSError):
            if stat.S_ISREG((status := os.stat(path)).st_mode):
                yield place, (status.st_size, status.st_mode, status.st_mtime_ns, status.st_ctime_ns)
                return
            names, real = set(os.listdir(path)), os.path.realpath(path)
            leads_back = real in around or is_inside(self.settings.root, real)
            if place and (leads_back or real == self._results or any(mark <= names for mark in _MARKS)):
                return
            for name in sorted(name for name in names if not _NOT_THE_PROJECTS.fullmatch(name)):
                yield from self._walk(f"{place}/{name}" if place else name, around | {real})

    @cached_property
    def _results(self) -> str:
        return os.path.realpath(self.settings.results)

    def _digest(self, path: str, signature: Signature) -> str:
        """A file's digest. For one that is too much to read, its size and times stand in."""
        if path not in self._digests:
            content, (size, mode, *_) = str(signature), signature
            if size <= min(self._room, limits.INPUT_FILE_BYTES):
                self._room -= size
                with contextlib.suppress(OSError):
                    content = digest_bytes((self.settings.root / path).read_bytes())
            self._digests[path] = content + ("x" if mode & 0o100 else "")
        return self._digests[path]

    @cached_property
    def digest(self) -> str:
        """The digest of every file."""
        return digest(self.under(""))

    @cached_property
    def skill_folders(self) -> set[str]:
        return {path.rpartition("/")[0] for path in self._listing("") if path.lower().endswith("/skill.md")}

    def is_of_the_suite(self, name: str) -> bool:
        """Whether rows account for this file by its meaning, as they do for a skill or a definition."""
        settings, path = self.settings, self.settings.root / name
        if path.suffix in (".yaml", ".yml") and (
            path.is_relative_to(settings.definitions) or path.parent == settings.fixtures
        ):
            return True
        is_setting = path in (settings.file, settings.judges_file, settings.template_file, settings.ledger)
        in_skill = not self.skill_folders.isdisjoint(prefixes(name))
        return is_setting or in_skill or path.is_relative_to(settings.steering)

    @cached_property
    def beside_the_suite(self) -> dict[str, str]:
        """A short digest of each file and folder at the top of the project, without the suite's own files."""
        groups: dict[str, dict[str, str]] = {}
        for path, value in self.under("").items():
            if not self.is_of_the_suite(path):
                top, slash, _ = path.partition("/")
                groups.setdefault(top + slash, {})[path] = value
        return {name: short(group) for name, group in groups.items()}

    @cached_property
    def is_on_a_search_path(self) -> bool:
        """Whether a command could find one of the project's own programs or modules by its bare name."""
        words = (word for name in _SEARCH_PATHS for word in os.environ.get(name, "").split(os.pathsep))
        inside = [Path(word) for word in words if os.path.isabs(word) and is_inside(word, self.settings.root)]
        return any(
            not ((one.parent / "pyvenv.cfg").exists() or "node_modules" in one.parts) for one in inside
        )
