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
from harness.suite.parsing import json_value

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
_OTHER_TYPE_NAMES = {
    "str": "string",
    "float": "number",
    "int": "integer",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}
_ABSENT: Any = object()


class MockAnswer(NamedTuple):
    text: str
    error: bool = False
    violation: str | None = None  # how the input broke the tool's `expect`


def answer(tool: MockTool, arguments: Mapping[str, Any], files: Files) -> MockAnswer:
    """The tool's result with the input's fields and the named files put in, or else an error."""
    if violation := "; ".join(_violations(tool.expect, arguments)):
        return MockAnswer(f"Invalid input: {violation}", True, violation)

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
        return MockAnswer(_INSERT.sub(escaped if tool.is_json else inserted, tool.result), tool.error)
    except InputError:
        return MockAnswer("Not found.", True)


def files_named(result: str) -> list[str]:
    """A glob for each file that a result inserts. A field of the input in its path stands as `*`."""
    paths = (match[2] for match in _INSERT.finditer(result) if match[2])
    return [posixpath.normpath(_FIELD_IN_PATH.sub("*", path)) for path in paths]


def listed_tools(text: str, shown: str) -> dict[str, dict[str, Any]]:
    """The tools, by name, in a saved answer to `tools/list`. Raises InputError."""
    saved = json_value(text, shown)
    for key in ("result", "tools"):
        saved = saved.get(key, saved) if isinstance(saved, dict) else saved
    if not isinstance(saved, list) or not all(isinstance(one, dict) and "name" in one for one in saved):
        raise InputError(shown, 1, 'must be a tools/list response: {"tools": [{"name": ...}]}.')
    return {str(tool["name"]): tool for tool in saved}


def pattern_in(expected: Any) -> JsPattern | None:
    """The pattern that a value of `expect` is, if it is one. Raises ValueError for a bad one."""
    match = _PATTERN.fullmatch(expected) if isinstance(expected, str) else None
    return JsPattern(match[1], match[2]) if match else None


def slip_in(path: str, expected: Any) -> str | None:
    """How to mend a value of `expect` that was surely meant as a type, and that no call could equal."""
    if isinstance(expected, str) and expected in _OTHER_TYPE_NAMES:
        return (
            f'"{expected}" is no type. Write "{_OTHER_TYPE_NAMES[expected]}", or [{expected}] for that word.'
        )
    for key, inner in expected.items() if isinstance(expected, dict) else ():
        is_rule = isinstance(inner, str) and (inner in _TYPES or _PATTERN.fullmatch(inner))
        if is_rule or slip_in(key, inner):
            return f'a mapping is compared as it stands. To check one of its fields, write "{path}.{key}".'
    return None


def schema_for(result: str, expect: Mapping[str, Any]) -> dict[str, Any] | None:
    """An input schema with the fields that a tool reads, so that the agent need not guess their names.

    It gives their types and keeps back the expected values, which may be what a skill is to teach.
    """
    inserts = _INSERT.findall(result)
    read = [path for field, file in inserts for path in ([field] if field else _FIELD_IN_PATH.findall(file))]
    schema: dict[str, Any] = {"type": "object"}
    for path in (*read, *expect):
        part = schema
        for step in path.split("."):
            if step.isdigit() and part is not schema:
                part["type"] = "array"
                part = part.setdefault("items", {})
            else:
                part["type"] = "object"
                part = part.setdefault("properties", {}).setdefault(step, {})
        if kind := _type_of(expect.get(path)):
            part["type"] = kind
        if kind == "array":
            part.setdefault("items", {})  # some providers refuse an array without
    return schema | {"additionalProperties": True} if read or expect else None


def _type_of(expected: Any) -> str | None:
    """The one type that a value of `expect` allows, if there is just one."""
    if isinstance(expected, str) and (expected in _TYPES or _PATTERN.fullmatch(expected)):
        return expected if expected in _TYPES else None
    kinds = {
        next((name for name, types in _TYPES.items() if type(value) in types), None)
        for value in (expected if isinstance(expected, list) else [expected])
    }
    return kinds.pop() if len(kinds) == 1 else None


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
