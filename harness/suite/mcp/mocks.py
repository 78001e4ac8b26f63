"""What a mock answers to a call. It is a pure function of the call, so a trial's key covers it."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from harness.errors import InputError
from harness.files import Files, decode
from harness.js_patterns import JsPattern
from harness.suite.mcp.servers import MockTool

_INSERT = re.compile(r"\{\{\s*(?:input\.([^{}\s]+)|file:\s*((?:[^{}]|\{input\.[^{}]+\})+?))\s*\}\}")
_FIELD_IN_PATH = re.compile(r"\{input\.([^{}]+)\}")
_PATTERN = re.compile(r"(?s)/(.+)/([dgimsuvy]*)")
_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "number": (int, float),
    "integer": (int,),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}
_ABSENT: Any = object()


class Answer(NamedTuple):
    text: str
    error: bool = False
    violation: str | None = None  # how the input broke the tool's `expect`


def answer(tool: MockTool, arguments: Mapping[str, Any], files: Files) -> Answer:
    """The tool's result with the input's fields and the named files put in, or else an error."""
    if violation := "; ".join(_violations(tool.expect, arguments)):
        return Answer(f"Invalid input: {violation}", True, violation)

    def field(match: re.Match[str]) -> str:
        return _as_text(_at(arguments, match[1]))

    def inserted(match: re.Match[str]) -> str:
        if match[1]:
            return field(match)
        path = posixpath.normpath(_FIELD_IN_PATH.sub(field, match[2]))
        if path not in files:
            raise InputError(path, None, "is no file of this mock.")
        return decode(files[path].data, path, "replace")

    def escaped(match: re.Match[str]) -> str:
        return _json(inserted(match))[1:-1]

    try:
        return Answer(_INSERT.sub(escaped if tool.is_json else inserted, tool.result), tool.error)
    except InputError:
        return Answer("Not found.", True)


def files_named(result: str) -> list[str]:
    """A glob for each file that a result inserts. A field of the input in its path stands as `*`."""
    paths = (match[2] for match in _INSERT.finditer(result) if match[2])
    return [posixpath.normpath(_FIELD_IN_PATH.sub("*", path)) for path in paths]


def pattern_in(expected: Any) -> JsPattern | None:
    """The pattern that a value of `expect` is, if it is one. Raises ValueError for a bad one."""
    match = _PATTERN.fullmatch(expected) if isinstance(expected, str) else None
    return JsPattern(match[1], match[2]) if match else None


def _violations(expect: Mapping[str, Any], arguments: Mapping[str, Any]) -> Iterator[str]:
    for path, expected in expect.items():
        value = _at(arguments, path)
        if isinstance(expected, str) and expected in _TYPES:
            fits, wanted = type(value) in _TYPES[expected], f"be of the type {expected}"
        elif pattern := pattern_in(expected):
            fits, wanted = value is not _ABSENT and pattern.is_in(_as_text(value)), f"match {expected}"
        elif isinstance(expected, list):
            fits, wanted = any(_same(value, one) for one in expected), f"be one of {_json(expected)}"
        else:
            fits, wanted = _same(value, expected), f"be {_json(expected)}"
        if not fits:
            yield f"{path} must {wanted}, and is {'missing' if value is _ABSENT else _json(value)[:200]}"


def _same(value: Any, expected: Any) -> bool:
    return isinstance(value, bool) == isinstance(expected, bool) and bool(value == expected)


def _at(value: Any, path: str) -> Any:
    """The part of an input that a dotted path names, such as `items.0.id`."""
    for step in path.split("."):
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        value = value.get(step, _ABSENT) if isinstance(value, Mapping) else _ABSENT
    return value


def _as_text(value: Any) -> str:
    return "" if value is _ABSENT else value if isinstance(value, str) else _json(value)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
