"""What a `run` or `python` check could read in the project. Its result is trusted while that is unchanged.

A script may read any file beside it, so a check that can get into the project at all is taken to read all of
it, unless its `reads` says otherwise. Nothing is listed or hashed until a digest is asked for.
"""

import contextlib
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness import limits
from harness.files import is_inside, prefixes
from harness.hashing import digest, digest_bytes
from harness.suite.named_files import named_paths
from harness.suite.settings import Settings

# What tools write on the way, and what is installed on this machine.
_NOT_THE_PROJECTS = re.compile(
    r"\.(git|hg|jj|svn|tox|nox|cache|coverage|hypothesis|idea|DS_Store|doit\.db.*|\w+_cache)"
    r"|__pycache__|node_modules"
)
_MARKS = {"pyvenv.cfg", "scores.jsonl"}  # of a virtual environment, and of a run folder kept as a baseline
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH")
_IMPORT = re.compile(r"(?m)(?:^|[;:])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+import|import[ \t]+([\w., \t]+))")
_OPENS = re.compile(r"\b(open|exec|eval|__import__|__file__)\b")
_WITHOUT_FILES = {
    *("__future__", "harness", "ast", "base64", "collections", "csv", "dataclasses", "datetime", "decimal"),
    *("difflib", "enum", "fnmatch", "fractions", "functools", "hashlib", "html", "itertools", "json", "math"),
    *("operator", "re", "shlex", "statistics", "string", "textwrap", "typing", "unicodedata"),
}


class ProjectFiles:
    """The project's files, listed and hashed at most once for all the checks of a suite."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._listings: dict[str, dict[str, os.stat_result]] = {}
        self._digests: dict[str, str] = {}
        self._room = limits.FOLDER_BYTES

    def under(self, place: str) -> dict[str, os.stat_result]:
        """The files at or below a path, as they were when first asked for. "" is the project's folder."""
        if place not in self._listings:
            self._listings[place] = dict(self._walk(place, set()))
        return self._listings[place]

    def is_as_listed(self, place: str) -> bool:
        now = {path: _signature(status) for path, status in self._walk(place, set())}
        return now == {path: _signature(status) for path, status in self.under(place).items()}

    def _walk(self, place: str, around: set[str]) -> Iterator[tuple[str, os.stat_result]]:
        path = self.settings.root / place
        with contextlib.suppress(OSError):
            if stat.S_ISREG((status := path.stat()).st_mode):
                yield place, status
                return
            names, real = sorted(os.listdir(path)), os.path.realpath(path)
            leads_back = real in around or (place and is_inside(self.settings.root, real))
            if leads_back or (place and (path == self.settings.results or _MARKS.intersection(names))):
                return
            for name in (name for name in names if not _NOT_THE_PROJECTS.fullmatch(name)):
                yield from self._walk(f"{place}/{name}" if place else name, around | {real})

    def digest(self, path: str, status: os.stat_result) -> str:
        """A file's digest. For one that is too much to read, its size and times stand in."""
        if path not in self._digests:
            content = str(_signature(status))
            if status.st_size <= min(self._room, limits.INPUT_FILE_BYTES):
                self._room -= status.st_size
                with contextlib.suppress(OSError):
                    content = digest_bytes((self.settings.root / path).read_bytes())
            self._digests[path] = content + ("x" if status.st_mode & 0o100 else "")
        return self._digests[path]

    @cached_property
    def suite_parts(self) -> dict[str, str]:
        """The files that rows account for by their meaning, each with its skill's folder or else itself."""
        settings, files = self.settings, self.under("")
        skills = {path.rpartition("/")[0] for path in files if path.lower().endswith("/skill.md")}
        own = {settings.file, settings.judges_file, settings.template_file, settings.ledger}
        parts = {}
        for name in files:
            path = settings.root / name
            is_yaml = path.suffix in (".yaml", ".yml")
            is_read = is_yaml and (
                path.is_relative_to(settings.definitions) or path.parent == settings.fixtures
            )
            if skill := next((folder for folder in prefixes(name) if folder in skills), None):
                parts[name] = skill
            elif is_read or path in own or path.is_relative_to(settings.steering):
                parts[name] = name
        return parts

    @cached_property
    def is_on_a_search_path(self) -> bool:
        """Whether a command could find one of the project's own programs or modules by its bare name."""
        words = (word for name in _SEARCH_PATHS for word in os.environ.get(name, "").split(os.pathsep))
        root = self.settings.root
        inside = [Path(word) for word in words if os.path.isabs(word) and is_inside(word, root)]
        return any(
            not ((one.parent / "pyvenv.cfg").exists() or "node_modules" in one.parts) for one in inside
        )


def _signature(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Reach(NamedTuple):
    """The part of the project that one check could read."""

    project: ProjectFiles
    named: tuple[str, ...]  # the files, folders and globs that it names, relative to the project
    whole: bool  # it may read any other file too

    @property
    def _places(self) -> list[str]:
        """The files and folders that hold all that it could read."""
        places = [_before_wildcard(name) for name in self.named]
        if not self.whole:
            return places
        outside = [place for place in places if place.startswith("../")]
        return ["", *outside, *map(os.path.dirname, outside)]

    def files(self) -> dict[str, str]:
        """The digest of each file, by its path."""
        listed = {
            path: status for place in self._places for path, status in self.project.under(place).items()
        }
        kept = (path for path in sorted(listed) if self.whole or self._names(path))
        return {path: self.project.digest(path, listed[path]) for path in kept}

    def _names(self, path: str) -> bool:
        patterns = [form for name in self.named for form in (name, name.replace("**/", ""))]
        return any(part == one or fnmatchcase(part, one) for part in prefixes(path) for one in patterns)

    def is_as_hashed(self) -> bool:
        """Whether no file has changed since `files` listed it."""
        return all(map(self.project.is_as_listed, self._places))

    def drifting_files(self) -> dict[str, str]:
        """Its files without the suite's own, such as another definition or skill, unless it names them."""
        parts = self.project.suite_parts if self.whole else {}
        entered = {folder for name in self.named for folder in prefixes(name)}
        files = self.files().items()
        return {p: value for p, value in files if p not in parts or parts[p] in entered or self._names(p)}

    def shown(self) -> list[Path]:
        """What a sandbox must show of the project. Dot files and the suite are shown only if named."""
        settings = self.project.settings
        paths = [settings.root / _before_wildcard(name) for name in self.named]
        if self.whole:
            paths += [path.parent for path in paths]
            paths += [settings.root / name.partition("/")[0] for name in self.named]
        paths = [Path(os.path.normpath(path)) for path in paths]
        if self.whole or settings.root in paths:
            kept_back = (settings.results, settings.definitions, settings.file, *settings.skills)
            paths += [path for path in settings.root.glob("[!.]*") if path not in kept_back]
        return [path for path in dict.fromkeys(paths) if not is_inside(settings.root, path)]


def _before_wildcard(name: str) -> str:
    """The folder in which a glob looks. A name without a wildcard stays as it is."""
    found = re.search(r"[*?\[{$]", name)
    return name[: found.start()].rpartition("/")[0] if found else name


def reach_of_command(project: ProjectFiles, command: str, reads: Sequence[str] | None) -> Reach | None:
    """The reach of a `run` check, or None if nothing leads it out of its workspace into the project."""
    home = re.sub(r"""(?<![^\s"'=])~(?=/)""", lambda _: str(Path.home()), command)
    named = named_paths(project.settings.root, os.path.expandvars(home))
    if reads is None and not (named or project.is_on_a_search_path):
        return None
    return _reach(project, named, reads)


def reach_of_code(
    project: ProjectFiles, code: Mapping[Path, bytes], reads: Sequence[str] | None
) -> Reach | None:
    """The reach of a `python` check, or None if its file and those that it imports cannot open a file."""
    text = b"\n".join(code.values()).decode("utf-8", "replace")
    imported = {
        part.split()[0].partition(".")[0]
        for single, several in _IMPORT.findall(text)
        for part in (single or several).split(",")
        if part.strip()
    }
    neighbours = {"", *(path.stem for path in code), *(path.parent.name for path in list(code)[1:])}
    if reads is None and imported <= _WITHOUT_FILES | neighbours and not _OPENS.search(text):
        return None
    return _reach(project, [os.path.relpath(path, project.settings.root) for path in code], reads)


def _reach(project: ProjectFiles, named: Iterable[str], reads: Sequence[str] | None) -> Reach:
    names = [name for name in named if name] + [name.removeprefix("{root}/") for name in reads or ()]
    plain = [Path(os.path.normpath(name)).as_posix() for name in names]
    return Reach(project, tuple(dict.fromkeys("*" if name == "." else name for name in plain)), reads is None)


def by_top_level(files: Mapping[str, str]) -> dict[str, str]:
    """One short digest for each file or folder at the top of the project."""
    groups: dict[str, dict[str, str]] = {}
    for path, value in sorted(files.items()):
        top, slash, _ = path.partition("/")
        groups.setdefault(top + slash, {})[path] = value
    return {name: digest(group)[:12] for name, group in groups.items()}
