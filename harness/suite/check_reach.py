"""What a `run` or `python` check could read in the project. Its result is trusted while that is unchanged.

A script may read any file beside it, so a check that can get into the project at all is taken to read all of
it, unless its `reads` says otherwise. Nothing is listed or hashed until a digest is asked for.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from harness.files import is_inside, prefixes
from harness.hashing import digest, short
from harness.suite.named_files import imported_names, named_paths
from harness.suite.project_files import ProjectFiles

_OPENS = re.compile(r"\b(open|exec|eval|__import__|__file__)\b")
_WITHOUT_FILES = {
    *("__future__", "harness", "ast", "base64", "collections", "csv", "dataclasses", "datetime", "decimal"),
    *("difflib", "enum", "fnmatch", "fractions", "functools", "hashlib", "html", "itertools", "json", "math"),
    *("operator", "re", "shlex", "statistics", "string", "textwrap", "typing", "unicodedata"),
}


class Reach(NamedTuple):
    """The part of the project that one check could read."""

    project: ProjectFiles
    named: tuple[str, ...]  # the files, folders and globs that it names, relative to the project
    whole: bool  # it may read any other file too

    @property
    def _names(self) -> list[str]:
        """What it names, and with `whole` what lies beside that in a skill or outside the project."""
        if not self.whole:
            return list(self.named)
        skills = [one for name in self.named for one in prefixes(name) if one in self.project.skill_folders]
        outside = [os.path.dirname(name) for name in self.named if name.startswith("../")]
        return [*self.named, *skills, *outside]

    def _files(self, name: str) -> dict[str, str]:
        """The digests of the files that a name or glob stands for."""
        patterns = (name, name.replace("**/", ""))
        return {
            path: value
            for path, value in self.project.under(_before_wildcard(name)).items()
            if any(part == one or fnmatchcase(part, one) for part in prefixes(path) for one in patterns)
        }

    def digest(self) -> str:
        """The digest of all that it could read."""
        return digest([self.whole and self.project.digest, *map(self._files, self._names)])

    def is_as_hashed(self) -> bool:
        """Whether no file has changed since it was listed for the digest."""
        places = {*([""] if self.whole else []), *map(_before_wildcard, self._names)}
        return all(map(self.project.is_as_listed, places))

    def parts(self) -> dict[str, str]:
        """Short digests by which drift is named. They leave out the suite's files, but for those that it names."""
        parts = dict(self.project.beside_the_suite) if self.whole else {}
        for name in self._names:
            files = self._files(name)
            if not self.whole or name.startswith("../") or any(map(self.project.is_of_the_suite, files)):
                parts[name] = short(files)
        return parts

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
    imported = {name for content in code.values() for name in imported_names(content)}
    neighbours = {"", *(path.stem for path in code), *(path.parent.name for path in list(code)[1:])}
    if reads is None and imported <= _WITHOUT_FILES | neighbours and not _OPENS.search(text):
        return None
    return _reach(project, [os.path.relpath(path, project.settings.root) for path in code], reads)


def _reach(project: ProjectFiles, named: Iterable[str], reads: Sequence[str] | None) -> Reach:
    names = [name for name in named if name] + [name.removeprefix("{root}/") for name in reads or ()]
    plain = [Path(os.path.normpath(name)).as_posix() for name in names]
    return Reach(project, tuple(dict.fromkeys("*" if name == "." else name for name in plain)), reads is None)
