"""A definition as it was for a recorded row: from the run folder, from its commit, or failing those as it is."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from harness.errors import InputError
from harness.files import is_inside, read_bytes
from harness.graph.project import Project
from harness.runs.details import RecordedDefinition
from harness.runs.folder import RunFolder
from harness.runs.git import git_output
from harness.runs.legacy.hashes import hashed_files, old_hashes
from harness.scoring.row import Row
from harness.suite.definitions import YAML_SUFFIXES, Library, read_definition
from harness.suite.discovery import Skills
from harness.suite.model import Condition, Definition, Entry, Fixture, Steering
from harness.suite.settings import Settings
from harness.suite.skills import Skill
from harness.suite.source import YamlSource

FOLDER, CURRENT = "folder", "current"
_AS_RECORDED = {"file", "show_calls", "threshold", "delta_threshold", "max_tool_calls", "max_retries"}


class Recalled(NamedTuple):
    """A definition as it was, and where that was learnt."""

    definition: Definition
    source: str  # "folder", "commit:ID" or "current"
    doubt: str | None = None  # why these may not be the criteria of the run


class _AnySkill(Skills):
    def find(self, name: str) -> Skill:
        return self.at(self.folders[0] / name)


class _NamesOnly(Library):
    """A library that looks nothing up, so that criteria can be read where their skills and fixtures have gone."""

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
    """The row's definition as it was, if that can be had. A `dry` look starts no git and hashes nothing."""
    settings = project.settings
    if details := run.details(row):
        return Recalled(from_details(settings, row, details.definition), FOLDER)
    # Only a carried row: in a folder of the bash harness, the definitions are those of a later resume.
    if row.carried_from and (kept := _first(settings, row, _in_folder(run))):
        return Recalled(kept, FOLDER)
    current = today if isinstance(today, Definition) else None
    same = False  # whether today's is known to be the one of then
    if current and row.is_legacy and not dry:
        same = row.def_hash in old_hashes(settings, hashed_files(project.suite.library, current)["def_hash"])
    elif today and not current:
        current = _first(settings, row, _on_disk([today.path]))
    commit = str(run.meta.commit)
    known = bool(re.fullmatch(r"[0-9a-f]{4,64}", commit))
    then = _first(settings, row, _at_commit(settings, commit, row)) if known and not dry else None
    # A run made with uncommitted edits has a commit that lacks them. Its hash knows better.
    if then and not (same and current and current.source != then.source):
        return Recalled(then, f"commit:{commit}")
    why = f"its commit {commit} cannot give them here" if known else "it records no commit"
    doubt = f"today's criteria were used, which may not be those of the run: {why}"
    return Recalled(current, CURRENT, None if same else doubt) if current else None


def from_details(settings: Settings, row: Row, recorded: RecordedDefinition) -> Definition:
    """The definition that a run folder recorded, as far as judging needs it."""
    return Definition(
        id=row.id,
        name=row.name,
        kind="eval",
        path=settings.root / recorded.file,
        source=b"",
        conditions=tuple(Condition(condition.name) for condition in recorded.conditions),
        tasks=tuple(task.for_judging() for task in recorded.tasks),
        tags=tuple(recorded.tags),
        **recorded.model_dump(include=_AS_RECORDED),
    )


def _first(settings: Settings, row: Row, files: Iterator[tuple[Path, bytes]]) -> Definition | None:
    for path, content in files:
        if row.id.encode() in content or path.stem in (row.id, row.name):
            with contextlib.suppress(InputError):
                found = read_definition(YamlSource(path, settings.shown(path), content), _NamesOnly(settings))
                if found.id == row.id or (found.id == path.stem and found.name == row.name):
                    return found
    return None


def _on_disk(paths: Iterable[Path]) -> Iterator[tuple[Path, bytes]]:
    for path in paths:
        with contextlib.suppress(InputError):
            yield path, read_bytes(path, path.name)


def _in_folder(run: RunFolder) -> Iterator[tuple[Path, bytes]]:
    paths = sorted(run.path.glob("definitions/**/*"), key=lambda path: len(path.name))  # NAME before NAME.2
    return _on_disk(path for path in paths if path.suffix in YAML_SUFFIXES and is_inside(path, run.path))


def _at_commit(settings: Settings, commit: str, row: Row) -> Iterator[tuple[Path, bytes]]:
    """The files at a commit that may hold the row's definition: any that mentions its id or has its name."""
    root, folder = settings.root, settings.shown(settings.definitions)
    named = [f"{folder}/{stem}{suffix}" for stem in (row.name, row.id) for suffix in YAML_SUFFIXES]
    hits = git_output(root, "grep", "-lzF", "--no-full-name", "-e", row.id, commit, "--", folder) or b""
    found = [hit.partition(":")[2] for hit in hits.decode("utf-8", "replace").split("\0") if hit]
    for name in dict.fromkeys([*found, *named]):
        if name.endswith(YAML_SUFFIXES) and (content := git_output(root, "show", f"{commit}:./{name}")):
            yield root / name, content
