"""Putting another description into a SKILL.md, and leaving every other byte as it is."""

import json
import re
import textwrap
from collections.abc import Iterator

import yaml

from harness.authoring.editing import Lines
from harness.errors import InputError
from harness.suite.front_matter import find_front_matter, parse_front_matter

_WIDTH = 100  # of the lines of a folded block
_END = r"(?:\r\n|\r|\n)"
_LOOSE_VALUE = rf"(?<![^\r\n])description:[ \t]*(\S[^\r\n]*(?:{_END}[ \t]+[^\r\n]*)*)"


def with_description(data: bytes, description: str, shown: str) -> bytes:
    """The file `data` with this one-line description, in the old one's style where that can hold it.

    Raises InputError unless the front matter then says just that, and all else as before.
    """
    file, before = Lines.of(data, shown), parse_front_matter(data)
    text = "".join(file.lines)
    if not before.description or not (place := _place_of_value(text)):
        raise InputError(shown, before.line, before.problem or "the front matter has no description.")
    start, end, is_yaml = place
    for written in _spellings(description, text[start:end]):
        edited = file._replace(lines=(text[:start], written, text[end:])).encoded()
        after = parse_front_matter(edited)
        # Fields that were only guessed at may be read properly once the description is mended.
        is_same = not is_yaml or after.fields == before.fields | {"description": after.description}
        if is_same and after.description.strip() == description and _is_yaml(written):
            return edited
    raise InputError(shown, None, "the front matter cannot take this description without another change.")


def _place_of_value(text: str) -> tuple[int, int, bool] | None:
    """Where the description's value begins and ends, with its quotes or its block's header, and whether all is YAML."""
    if not (place := find_front_matter(re.sub(r"\r(?!\n)", "\n", text))):
        return None
    body, offset = text[place.start : place.end], place.start
    try:
        pairs = getattr(yaml.compose(body, yaml.SafeLoader), "value", ())
        node = next(value for key, value in pairs if key.value == "description")
    except (yaml.YAMLError, StopIteration):  # many agents read `description: Use when: x`, which is not YAML
        loose = re.search(_LOOSE_VALUE, body)
        return loose and (offset + loose.start(1), offset + loose.end(1), False)
    start = node.start_mark.index
    return (
        offset + start,
        offset + start + len(re.sub(r"[\r\n]\s*\Z", "", body[start : node.end_mark.index])),
        True,
    )


def _spellings(description: str, old: str) -> Iterator[str]:
    """The ways to write the description as YAML, the likest to `old` first."""
    if block := re.match(rf"([>|][^\r\n]*)\s*?({_END}[ \t]+)\S", old):
        header, indent = block.groups()
        width = _WIDTH - len(indent) if header[0] == ">" else len(description)
        lines = textwrap.wrap(description, width, break_long_words=False, break_on_hyphens=False)
        yield indent.join([header, *lines])
    elif old.startswith("'"):
        yield "'" + description.replace("'", "''") + "'"
    elif not old.startswith('"'):
        yield description
    yield json.dumps(description, ensure_ascii=False)


def _is_yaml(written: str) -> bool:
    """Whether a strict reader takes this for text, where ours is lenient."""
    try:
        return isinstance(yaml.safe_load(f"description: {written}\n")["description"], str)
    except (yaml.YAMLError, ValueError):
        return False
