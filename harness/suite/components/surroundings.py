"""The files around a suite's skills. Many skills link to the same ones, so each is looked at once."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from weakref import WeakValueDictionary

from harness.files import File, Files
from harness.suite.components.links import Link, links_in
from harness.suite.eval_files import is_eval_file
from harness.suite.skills import Skill, read_file, shown_path, skill_file
from harness.suite.withheld import holds_earlier_run, is_report, kept_back


class Surroundings:
    """Cached questions about absolute paths. Reading raises InputError."""

    def __init__(self, skill: Skill) -> None:
        self._hidden, self._project = skill.hidden, skill.project
        self._folders: dict[str, Files] = {}
        self.real: Callable[[str], str] = cache(os.path.realpath)
        self.exists, self.is_folder = cache(os.path.exists), cache(os.path.isdir)
        self.is_skill, self.file, self.links = cache(skill_file), cache(self._file), cache(_links)
        self.holds_evals = cache(self._holds_evals)

    def _file(self, path: str) -> File:
        return read_file(Path(path), shown_path(Path(path), self._project))

    def folder(self, path: str, skill: Skill) -> Files:
        """What an agent may be given of a folder that this skill links to."""
        if path not in self._folders:
            files = skill.neighbour(Path(path)).files
            self._folders[path] = {name: file for name, file in files.items() if not kept_back(name)}
        return self._folders[path]

    def _holds_evals(self, path: str) -> bool:
        name = os.path.basename(path)
        if self.is_folder(path):
            return holds_earlier_run(name, os.listdir(path))
        if not name.endswith((".json", ".md", ".html")) or not os.path.isfile(path):
            return False
        return is_eval_file(name, self.file(path).data) or is_report(name, self.file(path).data)


_SHARED: WeakValueDictionary[int, Surroundings] = WeakValueDictionary()


def surroundings_of(skill: Skill) -> Surroundings:
    """The one object for all the skills of a suite, which share their list of hidden files."""
    return _SHARED.get(id(skill.hidden)) or _SHARED.setdefault(id(skill.hidden), Surroundings(skill))


def _links(data: bytes, plain: bool) -> tuple[Link, ...]:
    return tuple(links_in(data.decode(errors="replace"), plain=plain))
