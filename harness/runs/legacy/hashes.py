"""The bash harness's hashes: SHA-256 over files and their paths, in the order of the user's locale."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from harness.graph.project import Project
from harness.graph.tools import same_version
from harness.runs.legacy import rows
from harness.scoring.row import Row
from harness.suite.definitions import Library
from harness.suite.model import Definition
from harness.suite.schema import DefinitionFile
from harness.suite.settings import Settings
from harness.suite.skills import shown_path
from harness.suite.source import YamlSource, validate


def _dictionary(path: str) -> Any:
    """The sort key of dictionary order: punctuation only breaks ties, and lower case comes first."""
    letters = "".join(filter(str.isalnum, path))
    return letters.lower(), letters.swapcase(), path


def _punctuation_first(path: str) -> Any:
    """The sort key of dictionary order in newer C libraries, where punctuation counts."""
    return [(c.isalnum(), "_-,;:!?/.".find(c) % 10, c.lower()) for c in path], path.swapcase()


_ORDERS: tuple[Callable[[str], Any], ...] = (os.fsencode, _dictionary, _punctuation_first)


def old_hashes(settings: Settings, files: Iterable[Path]) -> list[str]:
    """Each hash that the bash harness might give these files; first that of byte order."""
    from hashlib import sha256

    contents = {path: _content(path) for path in files}
    if not contents:
        return ["no-skill"]
    # Paths may have been taken from the repository's root, which can lie above the settings.
    repositories = [folder for folder in settings.root.parents if (folder / ".git").exists()]
    found = []
    for root in (settings.root, *repositories[:1]):
        named = {shown_path(path, root): content for path, content in contents.items()}
        for order in _ORDERS:
            state = sha256()
            for name in sorted(named, key=order):
                label = b"MISSING:" if named[name] is None else b"FILE:"
                state.update(label + os.fsencode(name) + b"\n" + (named[name] or b""))
            found.append(state.hexdigest()[:12])
    return list(dict.fromkeys(found))


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() else None
    except OSError:
        return None


def hashed_files(library: Library, definition: Definition) -> dict[str, list[Path]]:
    """What `skill_hash` and `def_hash` cover."""
    settings, name, fixtures = library.settings, None, []
    if definition.path.suffix != ".json":
        source = YamlSource(definition.path, definition.file, definition.source)
        file = validate(DefinitionFile, source.document)
        name, fixtures = file.skill, [file.fixture, *(task.fixture for task in file.tasks)]
    skills = [skill.path for condition in definition.conditions for skill in condition.skills]
    if name:  # even where conditions leave it out
        skills.append(found.path if (found := library.skills.find(name)) else settings.skills[0] / name)
    steering = [settings.steering / file.name for c in definition.conditions for file in c.steering]
    skill_files = [file for folder in dict.fromkeys(skills) for file in _files(folder)]
    used = [library.fixture_file(name) or settings.fixtures / f"{name}.yaml" for name in fixtures if name]
    return {"skill_hash": [*skill_files, *steering], "def_hash": [definition.path, *used]}


def _files(folder: Path) -> list[Path]:
    """The files as `find -type f` lists them: every file, and no link."""
    if not folder.is_dir():
        return [folder]
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return [path for path in paths if path.is_file() and not path.is_symlink()]


def template_hashes(settings: Settings) -> list[str]:
    """The hashes of the judges' template. The built-in one is no file, so it has none."""
    return old_hashes(settings, [settings.template_file]) if settings.template_file else []


def changes(project: Project, row: Row, definition: Definition) -> Iterator[tuple[str, str]]:
    """What differs between an old row and the tree: the group of inputs, and the words for it."""
    settings = project.settings
    files = hashed_files(project.suite.library, definition)
    today = {name: old_hashes(settings, paths) for name, paths in files.items()}
    today["judge_hash"] = template_hashes(settings) or ["the built-in template"]
    for name, group in (("skill_hash", "skill"), ("def_hash", "definition"), ("judge_hash", "judge")):
        if (recorded := getattr(row, name)) and recorded not in today[name]:
            yield group, f"{name} changed ({recorded} -> {today[name][0]})"
    # Of an old env_id only the version is compared: its judges are those that happened to be live.
    was, _ = rows.agent(row)
    now = project.agent.tool.installed if row.adapter == settings.adapter else None
    if was and now and not same_version(_number(was), _number(now), settings.tool_version):
        yield "env", f"tool version changed ({was} -> {now})"


def _number(version: str) -> str:
    """The number in a version, around which the two harnesses may keep different words."""
    return match[0] if (match := re.search(r"\d+\.\d[\w.+-]*", version)) else version
