"""A judged and an activation definition for a skill, for its author to fill in."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness.authoring.editing import FileEdit
from harness.errors import UsageError
from harness.files import content_or_nothing, decode
from harness.suite.definitions import Library
from harness.suite.json_schema import definition_schema
from harness.suite.loading import Suite, load_suite
from harness.suite.schema import DEFAULT_THRESHOLD
from harness.suite.settings import Settings
from harness.suite.skills import Skill

_SCHEMA = "definition.schema.json"
_JUDGED = """\
# yaml-language-server: $schema={schema}
id: {id}
description: Does the skill make the agent's work better?

conditions:
  with-skill: {{skills: [{skill}]}}
  baseline: {{skills: []}}

threshold: {threshold}  # the least mean score with the skill, from 1 to 5
delta_threshold: 0.5  # the least gain over the baseline

# Both conditions get the input, so keep the skill's name and its method out of it.
tasks:
  - input: |
      TODO: a request that the skill should help with, in a user's words.
    criteria: |
      5: TODO: what work that follows the skill looks like.
      3: TODO: what a capable agent does without it.
      1: TODO: what failure looks like.
"""
_ACTIVATION = """\
# yaml-language-server: $schema={schema}
id: {id}
description: Does the agent load the skill when it should, and only then?
skill: {skill}

# Write about five of each. The best negatives share words with the skill's description, but need something else.
tasks:
  - input: "TODO: a request that should load the skill, without naming it."
    expect_activation: true
  - input: "TODO: a near miss that should not load it."
    expect_activation: false
"""


def find_skill(word: str, library: Library) -> Skill:
    """The skill with this folder or name. It must be one that a definition can name."""
    skills, settings = library.skills, library.settings
    skill = skills.named(word)
    found = skills.find(skills.label(skill))
    if found and found.real_path != skill.real_path:
        clash = f'a definition that names "{skill.name}" would get {found.shown}.'
        raise UsageError(f"{clash} Rename one of the two.")
    if not found and settings.file:
        cure = f'Add "{settings.shown(skill.path.parent)}" to skills in {settings.file.name}.'
        raise UsageError(f"{skill.shown} is outside the skills folders. {cure}")
    return skill


class Draft(NamedTuple):
    """Where one of a skill's two definitions lies or would lie, and its text with each TODO."""

    path: Path
    text: str

    @property
    def is_blank(self) -> bool:
        """Whether writing there would lose nothing of the author's."""
        content = content_or_nothing(self.path)
        return not self.path.exists() or decode(content, "", "replace") == self.text


def drafts_of(skill: Skill, suite: Suite) -> tuple[Draft, Draft]:
    """The judged draft and the activation draft."""
    settings = suite.library.settings
    taken, label = {entry.id: entry.path for entry in suite.entries}, suite.library.skills.label(skill)
    word = re.sub(r"[^\w.-]+", "-", label)
    slots = {
        "schema": _SCHEMA,
        "skill": _scalar(label),
        "threshold": f"{settings.threshold or DEFAULT_THRESHOLD:g}",
    }
    judged, activation = (
        Draft(taken.get(name, settings.definitions / f"{name}.yaml"), text.format(id=_scalar(name), **slots))
        for name, text in ((word, _JUDGED), (f"activation-{word}", _ACTIVATION))
    )
    return judged, activation


def draft_edits(skill: Skill, settings: Settings) -> Iterator[FileEdit]:
    """The two drafts, where their ids are free, and the schema that they point editors to."""
    drafted = False
    for path, text in drafts_of(skill, load_suite(settings)):
        if path.exists():
            yield FileEdit(path)
            continue
        drafted, note = True, f"Replace each TODO in {settings.shown(path)}; until then it is skipped."
        yield FileEdit(path, text, (note,))
    if drafted:
        yield from schema_edits(settings)


def schema_edits(settings: Settings) -> Iterator[FileEdit]:
    if not (path := settings.definitions / _SCHEMA).exists():
        yield FileEdit(path, definition_schema())


def _scalar(text: str) -> str:
    return text if re.fullmatch(r"(?!null$)[a-z][\w.-]*", text) else json.dumps(text, ensure_ascii=False)
