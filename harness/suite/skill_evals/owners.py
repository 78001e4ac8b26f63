"""Which skill an evals file is about, where it lies outside every skill's own folders."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.errors import InputError
from harness.files import read_bytes
from harness.suite.eval_files import LIKELY_EVAL_FOLDERS
from harness.suite.search import TEST_FOLDERS
from harness.suite.skill_evals.shapes import read_evals
from harness.suite.skills import Skill


def owner_of(path: Path, skills: Sequence[Skill], nearby: Sequence[Skill], project: Path) -> Skill | None:
    """The skill that the file, its name or its folder names; or else the only skill that it could be about."""
    places = path.relative_to(project).parts[:-1] if path.is_relative_to(project) else path.parts[:-1]
    if (LIKELY_EVAL_FOLDERS | TEST_FOLDERS).isdisjoint(places):
        return None
    near, damaged = neighbours(path, skills), False
    try:
        stated = read_evals(read_bytes(path, path.name), path.name, path.name).skill
    except InputError:
        stated, damaged = "", True
    for name in (stated.rpartition(":")[2], *_names_in(path)):
        if len(named := [skill for skill in near if skill.name == name]) == 1:
            return named[0]
    if path.parent == project / "evals":
        # A skill that lies deeper does not take the project's evals from the only one at hand.
        if len(at_hand := [skill for skill in skills if skill in nearby] or skills) == 1 or damaged:
            return next(iter(at_hand), None)  # someone has to report a damaged file
    elif path.parent.name in LIKELY_EVAL_FOLDERS and len(near) == 1 and not stated:
        return near[0] if near[0].path.is_relative_to(path.parents[1]) else None
    return None


def neighbours(path: Path, skills: Sequence[Skill]) -> list[Skill]:
    """The skills in the nearest folder around `path` that has any, such as its plugin."""
    for folder in path.parents:
        prefix = os.path.join(folder, "")
        if found := [skill for skill in skills if f"{skill.path}{os.sep}".startswith(prefix)]:
            return found
    return []


def _names_in(path: Path) -> Iterator[str]:
    """The names that a file's path suggests: memo.json, memo-evals.json, memo/evals.json, memo/evals/x.json."""
    yield path.stem
    yield re.sub(r"(?i)([-_.](evals?|evaluations?|triggers?|queries))+$", "", path.stem)
    yield path.parents[1].name if path.parent.name in LIKELY_EVAL_FOLDERS else path.parent.name
