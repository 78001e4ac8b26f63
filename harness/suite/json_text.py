"""JSON as people type it: comments and trailing commas pass, numbers stay text, and each value has its line."""

import json
import re

from harness import limits
from harness.errors import InputError
from harness.suite.pasted import explained, unfenced
from harness.suite.yaml_text import Document, Place

_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)", re.S)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])", re.S)
_TOKEN = re.compile(rf'{_STRING}|[\[\]{{}},:]|[^\s\[\]{{}},:"]+', re.S)


def parse(text: str, shown: str) -> Document:
    text = unfenced(text)
    for noise in (_COMMENT, _TRAILING_COMMA):
        text = noise.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)
    if not text.strip():
        raise InputError(shown, 1, "the file is empty.")
    lines, duplicate = _lines(text, shown)
    try:
        data = json.loads(text, strict=False, parse_int=str, parse_float=str, parse_constant=str)
    except json.JSONDecodeError as error:
        hint = " Write each backslash twice." if "escape" in error.msg else ""
        cause = f"not valid JSON: {error.msg.removesuffix(' at')}.{hint}"
        raise explained(InputError(shown, error.lineno, cause), text) from None
    if duplicate:
        raise duplicate
    return Document(data, lines)


def _lines(text: str, shown: str) -> tuple[dict[Place, int], InputError | None]:
    """It also keeps the limits, before the parser builds anything. A duplicate counts only in valid JSON."""
    lines: dict[Place, int] = {}
    place: list[str | int] = []
    line, position, before, duplicate = 1, 0, "", None
    for match in _TOKEN.finditer(text):
        line, position, token = line + text.count("\n", position, match.start()), match.start(), match[0]
        if token in ("]", "}"):
            del place[-1:]
        elif token == ",":
            if place and isinstance(place[-1], int):
                place[-1] += 1
        elif place and isinstance(place[-1], str) and before in ("{", ","):
            place[-1] = token.strip('"')
            if first := lines.get(tuple(place)):
                duplicate = duplicate or InputError(
                    shown, line, f"duplicate key {token}, first on line {first}."
                )
            lines[tuple(place)] = line
        elif token != ":":
            lines.setdefault(tuple(place), line)
            if token in ("[", "{"):
                place.append(0 if token == "[" else "")
        if len(place) > limits.YAML_DEPTH:
            raise InputError(shown, line, f"nests deeper than the limit of {limits.YAML_DEPTH} levels.")
        if len(lines) > limits.YAML_NODES:
            raise InputError(shown, line, f"holds more than the limit of {limits.YAML_NODES} values.")
        before = token
    return lines, duplicate
