"""A definition as it was for a recorded row: from the run folder, from its commit, or failing those as it is."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import InputError
from harness.execution import process
from harness.files import is_inside, read_bytes
from harness.graph.project import Project
from harness.runs.drift.old_hashes import hashed_files, old_hashes
from harness.runs.folder import Row, RunFolder
from harness.runs.recorded import OLD_ALGORITHM, details_for
from harness.suite.definitions import YAML_SUFFIXES, Library, read_definition
from harness.suite.model import Condition, Definition, Entry, Fixture, Steering, Task
from harness.suite.settings import Settings
from harness.suite.skills import Skill, Skills
from harness.suite.source import YamlSource

FOLDER, CURRENT = "folder", "current"
_GATES = ("threshold", "delta_threshold", "max_tool_calls", "max_retries")


class Recalled(NamedTuple):
    definition: Definition
    source: str  # "folder", "commit:ID" or "current"
    doubt: str | None = None  # why these may not be the criteria of the run


class _AnySkill(Skills):
    def find(self, name: str) -> Skill:
        return self.at(self.folders[0] / name)


class _NamesOnly(Library):
    """Criteria can be read even where the skills, steering and fixtures around them have gone."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.skills = _AnySkill([settings.root], settings.root, ())

    def steering(self, name: str) -> Steering:
        return Steering(name, "")

    def fixture(self, name: str) -> Fixture:
        return Fixture(name)

    def code(self, name: str, beside: Path) -> tuple[str, bytes]:
        return name, b""


def recall(
    project: Project, run: RunFolder, row: Row, today: Entry | None, *, dry: bool = False
) -> Recalled | None:
    """A `dry` look starts no git and hashes nothing."""
    settings = project.settings
    if details := details_for(run, row):
        return Recalled(_from_details(settings, row, details["definition"]), FOLDER)
    # Only a carried row: in a folder of the bash harness, the definitions are those of a later resume.
    if "carried_from" in row and (kept := _first(settings, row, _in_folder(run))):
        return Recalled(kept, FOLDER)
    current = today if isinstance(today, Definition) else _first(settings, row, _on_disk(today))
    same = not dry and isinstance(today, Definition) and _is_unchanged(project, row, today)
    commit = str(run.meta.get("commit"))
    known = bool(re.fullmatch(r"[0-9a-f]{4,64}", commit))
    then = _first(settings, row, _at_commit(settings, commit, row)) if known and not dry else None
    # A run made with uncommitted edits has a commit that lacks them. Its hash knows better.
    if then and not (same and current and current.source != then.source):
        return Recalled(then, f"commit:{commit}")
    why = f"its commit {commit} cannot give them here" if known else "it records no commit"
    doubt = f"today's criteria were used, which may not be those of the run: {why}"
    return current and Recalled(current, CURRENT, None if same else doubt)


def _is_unchanged(project: Project, row: Row, today: Definition) -> bool:
    if row["hash_algorithm"] != OLD_ALGORITHM:
        return False
    files = hashed_files(project.suite.library, today)["def_hash"]
    return row.get("def_hash") in old_hashes(project.settings, files)


def _from_details(settings: Settings, row: Row, data: dict[str, Any]) -> Definition:
    tasks = tuple(
        Task(
            prompt=task["prompt"],
            criteria=task["criteria"],
            ideal=task["ideal"],
            expectations=tuple(task["expectations"]),
            error=task.get("error"),
        )
        for task in data["tasks"]
    )
    gates: dict[str, Any] = {name: data[name] for name in _GATES}
    return Definition(
        id=row["id"],
        name=row["name"],
        kind="eval",
        file=data["file"],
        path=settings.root / data["file"],
        source=b"",
        conditions=tuple(Condition(condition["name"]) for condition in data["conditions"]),
        tasks=tasks,
        tags=tuple(data["tags"]),
        show_calls=data["show_calls"],
        **gates,
    )


def _first(settings: Settings, row: Row, files: Iterator[tuple[Path, bytes]]) -> Definition | None:
    for path, content in files:
        if row["id"].encode() in content or path.stem in (row["id"], row["name"]):
            with contextlib.suppress(InputError):
                found = read_definition(YamlSource(path, settings.shown(path), content), _NamesOnly(settings))
                if found.id == row["id"] or (found.id == path.stem and found.name == row["name"]):
                    return found
    return None


def _on_disk(entry: Entry | None) -> Iterator[tuple[Path, bytes]]:
    with contextlib.suppress(InputError):
        if entry:
            yield entry.path, read_bytes(entry.path, entry.file)


def _in_folder(run: RunFolder) -> Iterator[tuple[Path, bytes]]:
    paths = sorted(run.path.glob("definitions/**/*"), key=lambda path: len(path.name))  # NAME before NAME.2
    for path in paths:
        if path.suffix in YAML_SUFFIXES and is_inside(path, run.path):
            with contextlib.suppress(InputError):
                yield path, read_bytes(path, path.name)


def _at_commit(settings: Settings, commit: str, row: Row) -> Iterator[tuple[Path, bytes]]:
    """The file may have had another name then, so any that mentions the id is a candidate."""
    folder = settings.shown(settings.definitions)
    named = [f"{folder}/{stem}{suffix}" for stem in (row["name"], row["id"]) for suffix in YAML_SUFFIXES]
    hits = _git(settings, "grep", "-lzF", "--no-full-name", "-e", row["id"], commit, "--", folder) or b""
    found = [hit.partition(":")[2] for hit in hits.decode("utf-8", "replace").split("\0") if hit]
    for name in dict.fromkeys([*found, *named]):
        if name.endswith(YAML_SUFFIXES) and (content := _git(settings, "show", f"{commit}:./{name}")):
            yield settings.root / name, content


def _git(settings: Settings, *words: str) -> bytes | None:
    try:
        finished = process.run(["git", *words], cwd=settings.root, timeout=60)
    except (OSError, ValueError):
        return None
    return finished.stdout if finished.ending == "finished" and finished.code == 0 else None
