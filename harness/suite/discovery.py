"""Finding a project's skills."""

import os
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path

from harness.errors import InputError, UsageError, suggest
from harness.files import relative_path
from harness.suite.eval_files import SURE_EVAL_FOLDERS, own_eval_files
from harness.suite.search import SearchResult, holds_copies, search
from harness.suite.skills import SKILL_FILES, Skill, shown_path, skill_file


class Skills:
    """The skills under a project's skills folders.

    Each has a label: its name, or `plugin:name` where that tells it from another plugin's. Of skills that
    nothing tells apart, the first and nearest has the label, and the others are its namesakes.
    """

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
        """The skill with this name, `plugin:name`, or path from a skills folder."""
        return self._found(name)

    def _find(self, name: str) -> Skill | None:
        if relative := relative_path(name):
            for folder in self.folders:
                if skill_file(folder / relative):
                    return self.at(folder / relative)
        if name in self.by_label:
            return self.by_label[name][0]
        return next((skill for skill in self.every() if ":" in name and qualified(skill) == name), None)

    def advice_for(self, name: str) -> str:
        """The end of a message about a name that `find` does not know."""
        if meant := [f'"{label}"' for label, (skill, *_) in self.by_label.items() if skill.name == name]:
            return f" Several plugins have a skill of that name: write {' or '.join(meant)}."
        return suggest(name, map(qualified, self.all()) if ":" in name else self.by_label)

    def named(self, word: str) -> Skill:
        """The skill that a command line names, by its folder, its SKILL.md or its name."""
        is_path = os.path.isfile(word) or skill_file(word)
        if not is_path and (skill := self.find(word)):
            return skill
        if os.path.exists(word):
            return self.at(skill_folder(word))
        hint = self.advice_for(word)
        raise UsageError(f'"{word}" is neither a folder with a SKILL.md nor a skill\'s name.{hint}')

    def all(self) -> list[Skill]:
        """One skill for each label."""
        return [group[0] for group in self.by_label.values()]

    def every(self) -> list[Skill]:
        """Every skill, namesakes included."""
        return [skill for group in self.by_label.values() for skill in group]

    def label(self, skill: Skill) -> str:
        """The name under which a definition gets this skill, or else one of its namesakes."""
        return label if ":" in (label := qualified(skill)) and label in self.by_label else skill.name

    def below(self, folder: Path) -> list[Path]:
        """The folders of the skills at any depth in `folder`."""
        return _skills_in(search([folder], self._project, self._skipped))

    @property
    def _skipped(self) -> set[str]:
        return {os.path.join(*parts) for parts in self._hidden}

    @cached_property
    def seen(self) -> SearchResult:
        """What the skills folders hold, with the project's own evals."""
        evals = (self._project / name for name in SURE_EVAL_FOLDERS)
        return search([*self.folders, *evals], self._project, self._skipped)

    @cached_property
    def nearby(self) -> list[Skill]:
        """The skills directly in a skills folder or in a category of it. No deeper one takes their names."""
        found = []
        for folder in self.folders:
            own = folder / "SKILL.md"
            files = [own] if own.is_file() else sorted(folder.glob("*/SKILL.md"))
            if folder != self._project and files != [own]:
                skills = {file.parent for file in files}
                deeper = [file for file in folder.glob("*/*/SKILL.md") if file.parents[1] not in skills]
                files += sorted(file for file in deeper if not holds_copies(file.parents[1]))
            found += [self.at(file.parent) for file in files]
        return found

    @cached_property
    def by_label(self) -> dict[str, list[Skill]]:
        """Each label's skill, followed by its namesakes."""
        by_name: dict[str, dict[Path, Skill]] = defaultdict(dict)
        for skill in (*self.nearby, *map(self.at, _skills_in(self.seen))):
            by_name[skill.name].setdefault(skill.real_path, skill)
        nearby, labelled = set(self.nearby), defaultdict(list)
        for name, by_path in by_name.items():
            group = list(by_path.values())
            first = qualified(group[0]) if group[1:] else name
            several = bool(group[1:]) and any(qualified(skill) != first for skill in group)
            for skill in group:
                is_bare = not several or skill in nearby or (group[0] in nearby and qualified(skill) == first)
                labelled[name if is_bare else qualified(skill)].append(skill)
        return dict(labelled)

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


def qualified(skill: Skill) -> str:
    """A skill's name, after that of its plugin if it has one."""
    return f"{skill.plugin_name}:{skill.name}" if skill.plugin_name else skill.name


def _skills_in(found: SearchResult) -> list[Path]:
    """The skills that a search found. One inside another is a part of that, unless it has evals of its own."""
    return [*found.skills, *filter(own_eval_files, found.nested)]


def skill_folder(word: str) -> Path:
    """The folder of the skill that a command line names by its folder or its SKILL.md."""
    path = Path(os.path.abspath(word))
    folder = path.parent if path.name in SKILL_FILES else path
    if not skill_file(folder):
        inner = min(Path(word).glob("*/SKILL.md"), default=None)
        advice = f" Name one of the skills in it, such as {inner.parent.as_posix()}." if inner else ""
        raise UsageError(f"{word} is not a skill's folder: it has no SKILL.md.{advice}")
    return folder
