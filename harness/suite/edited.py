"""A skill with other files than those on the disk, and the definitions that test it in place of the real one."""

import copy
import re

from harness.files import Files
from harness.suite.model import Condition, Definition
from harness.suite.skills import Skill

_ID = re.compile(r"(?:edit|whole)\.([0-9a-f]{12})\.[^.]+\.(.+)", re.S)


def edited(skill: Skill, files: Files) -> Skill:
    """The skill with these files. It exists only in memory, and is installed and keyed like any other."""
    if files == skill.files:
        return skill
    other = copy.copy(skill)
    vars(other).pop("digest", None)
    vars(other).pop("digests", None)
    other.files = files
    return other


def holds(condition: Condition, skill: Skill) -> bool:
    return any(held.real_path == skill.real_path for held in condition.skills)


def with_edit(definition: Definition, skill: Skill, files: Files, name: str) -> Definition:
    """The definition with its treatment alone, in which the skill has these files.

    `name` has no dot or slash, and tells this copy from the others of one command. The condition keeps its
    name, so the same checks apply.
    """
    old = definition.treatment
    swaps = {held: edited(held, files) for held in old.skills if held.real_path == skill.real_path}

    def swapped(skills: tuple[Skill, ...]) -> tuple[Skill, ...]:
        return tuple(swaps.get(held, held) for held in skills)

    plugins = tuple(type(one)(one.plugin, one.folder, swapped(one.skills)) for one in old.plugins)
    new = old._replace(skills=swapped(old.skills), incidental=swapped(old.incidental), plugins=plugins)
    kind = "whole" if files == skill.files else "edit"
    return definition._replace(id=f"{kind}.{skill.digest[:12]}.{name}.{definition.id}", conditions=(new,))


def is_edit(definition_id: str) -> bool:
    """Whether this is the id of a `with_edit` copy whose skill differs from the real one."""
    return definition_id.startswith("edit.") and source_of(definition_id) is not None


def source_of(edit_id: str) -> tuple[str, str] | None:
    """For the id of a `with_edit` copy: the start of the real skill's digest, and the real definition's id."""
    match = _ID.fullmatch(edit_id)
    return (match[1], match[2]) if match else None
