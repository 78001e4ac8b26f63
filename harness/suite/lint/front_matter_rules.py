"""A skill's front matter against the Agent Skills specification."""

import unicodedata
from collections.abc import Iterator
from typing import Any

from harness.errors import did_you_mean
from harness.suite.skills import Skill

_MOST_CHARACTERS = {"name": 64, "description": 1024, "compatibility": 500}
_SPECIFIED = (*_MOST_CHARACTERS, "license", "allowed-tools", "metadata")
_OF_CLAUDE_CODE = (
    *("when_to_use", "argument-hint", "arguments", "disable-model-invocation", "user-invocable"),
    *("disallowed-tools", "model", "effort", "context", "agent", "background", "hooks", "paths", "shell"),
)


def field_faults(fields: dict[str, Any], skill: Skill) -> Iterator[tuple[str, str, str]]:
    """The key, the rule and the message of each fault."""
    if message := _name_fault(fields.get("name"), skill):
        yield "name", "skill-name", message
    if not isinstance(description := fields.get("description"), str) or not description.strip():
        message = 'the front matter needs a "description": text that says when to use the skill.'
        yield "description", "skill-description", message
    if not isinstance(fields.get("compatibility") or "", str):
        yield "compatibility", "skill-compatibility", "the compatibility must be text."
    for key in ("description", "compatibility"):
        if isinstance(text := fields.get(key), str) and (size := len(text.strip())) > _MOST_CHARACTERS[key]:
            yield (
                key,
                f"skill-{key}",
                f"the {key} has {size} characters, and the limit is {_MOST_CHARACTERS[key]}.",
            )
    for key in map(str, fields):
        if key not in (known := (*_SPECIFIED, *_OF_CLAUDE_CODE)):
            cure = did_you_mean(key, known) or ' Put it under "metadata".'
            yield key, "unknown-key", f'the specification\'s validators reject the key "{key}".{cure}'
    if theirs := [key for key in fields if key in _OF_CLAUDE_CODE]:
        keys = ", ".join(f'"{key}"' for key in theirs)
        yield theirs[0], "claude-code-key", f"Claude Code knows {keys}, and the specification does not."


def _name_fault(written: Any, skill: Skill) -> str | None:
    if not isinstance(written, str) or not written.strip():
        return f'the front matter needs "name: {skill.name}".'
    name = unicodedata.normalize("NFKC", written.strip())
    if (
        name != name.lower()
        or len(name) > _MOST_CHARACTERS["name"]
        or not all(map(str.isalnum, name.split("-")))
    ):
        return f'the name "{written}" must be 1 to 64 lower-case letters, digits and single hyphens.'
    is_repository = skill.shown == "." or (skill.path / ".git").exists()
    if name != unicodedata.normalize("NFKC", skill.name) and not is_repository:
        return f'the name "{written}" must be the folder\'s, "{skill.name}".'
    return None
