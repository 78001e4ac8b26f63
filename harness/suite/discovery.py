"""Finding a project's skills."""

import os
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path

from harness.errors import InputError, UsageError, suggest
from harness.files import relative_path
from harness.suite.skills import Skill, shown_path


class Skills:
    """The skills under a project's skills folders. The first folder that has a name wins."""

    def __init__(self, folders: Iterable[Path], project: Path, hidden: Iterable[Path]) -> None:
        self.folders, self._project = tuple(folders), project
        self._hidden = {path.parts: os.path.realpath(path) for path in hidden}
        self._opened: dict[Path, Skill] = {}
        self._found = cache(self._find)

    def at(self, path: Path) -> Skill:
        """The skill in this folder, which is the same object each time."""
        if path not in self._opened:
            above = [folder for folder in self.folders if path.parts[: len(folder.parts)] == folder.parts]
            shown = shown_path(path, self._project)
            self._opened[path] = Skill(path, shown, [self._project, *above], self._hidden)
        return self._opened[path]

    def find(self, name: str) -> Skill | None:
        return self._found(name)

    def _find(self, name: str) -> Skill | None:
        if relative := relative_path(name):
            for folder in self.folders:
                if os.path.isfile(folder / relative / "SKILL.md"):
                    return self.at(folder / relative)
        return next((skill for skill in self.all() if skill.name == name), None)

    def named(self, word: str) -> Skill:
        """The skill that a command line names, by its folder, its SKILL.md or its name."""
        is_path = os.path.isfile(word) or os.path.isfile(Path(word, "SKILL.md"))
        if not is_path and (skill := self.find(word)):
            return skill
        if os.path.exists(word):
            return self.at(skill_folder(word))
        hint = suggest(word, (skill.name for skill in self.all()))
        raise UsageError(f'"{word}" is neither a folder with a SKILL.md nor a skill\'s name.{hint}')

    def all(self) -> list[Skill]:
        return self._all

    @cached_property
    def _all(self) -> list[Skill]:
        found: dict[str, Skill] = {}
        for folder in self.folders:
            own = folder / "SKILL.md"
            files = [own] if own.is_file() else sorted(folder.glob("*/SKILL.md"))
            if folder != self._project and files != [own]:  # skills sorted into categories
                deeper = sorted(folder.glob("*/*/SKILL.md"))
                files += [file for file in deeper if file.parent.with_name("SKILL.md") not in files]
            for skill in (self.at(file.parent) for file in files):
                found.setdefault(skill.name, skill)
        return list(found.values())

    def edited(self) -> list[Skill]:
        """The skills that are no longer as they were read."""
        changed = []
        for skill in self._opened.values():
            try:
                if "files" in vars(skill) and skill.read() != skill.files:
                    changed.append(skill)
            except InputError:
                changed.append(skill)
        return changed


def skill_folder(word: str) -> Path:
    """The folder of the skill that a command line names by its folder or its SKILL.md."""
    path = Path(os.path.abspath(word))
    folder = path.parent if path.name == "SKILL.md" else path
    if not os.path.isfile(folder / "SKILL.md"):
        inner = min(Path(word).glob("*/SKILL.md"), default=None)
        advice = f" Name one of the skills in it, such as {inner.parent.as_posix()}." if inner else ""
        raise UsageError(f"{word} is not a skill's folder: it has no SKILL.md.{advice}")
    return folder
