"""Users' YAML and JSON as data, in which each value knows its line.

Scalars stay text until a schema says what they are. So `input: yes` is the word yes and `id: 010` keeps its
zero, which YAML's own typing would not give.
"""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import yaml

from harness import limits
from harness.errors import InputError

KeyPath = tuple[str | int, ...]  # the keys and indexes that lead to a value, such as ("tasks", 0, "input")

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NUMBER = r"-?(0|[1-9]\d{0,30})(\.\d+)?"
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_COMMENT = rf"(?s)({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)"
_TRAILING_COMMA = rf"(?s)({_STRING})|,(?=\s*+[\]}}])"
_TOKEN = rf'(?s){_STRING}|[\[\]{{}},:]|[^\s\[\]{{}},:"]+'
_FENCED = r"(?s)\A(\s*)```[\w-]*[ \t]*(\n.*\n)```\s*\Z"
_ODD_SPACE = r"[ \t-]*(?:\"?[\w-]+\"? ?[:=] ?)?[\u00a0\u2007\u202f\u3000]"


class Document(NamedTuple):
    """A parsed file, or a part of one."""

    data: Any
    shown: str  # the file, as messages name it
    line: Callable[[KeyPath], int | None] = lambda at: None

    def error(self, at: KeyPath, cause: str, kind: type[InputError] = InputError) -> InputError:
        return kind(self.shown, self.line(at), cause)


class Unquoted(str):
    """A YAML scalar or a JSON number that was written without quotes."""


def typed(value: Any) -> Any:
    """`value` with unquoted numbers and booleans as JSON reads them, for where no schema gives the type."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if not isinstance(value, Unquoted):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if re.fullmatch(_NUMBER, value):
        return float(value) if "." in value else int(value)
    return str(value)


def unfenced(text: str) -> str:
    """`text` without a Markdown fence around the whole of it. Each line keeps its number."""
    match = re.match(_FENCED, text)
    return match[1] + match[2] if match else text


def syntax_error(text: str, shown: str, noticed: int | None, cause: str) -> InputError:
    """A parser's error, or else the look-alike space that caused it, on the line `noticed` or the one before."""
    first = max((noticed or 1) - 1, 1)
    for line, written in enumerate(text.split("\n")[first - 1 : noticed or 1], first):
        if match := re.match(_ODD_SPACE, written[:200]):
            cause = f"a non-breaking or wide space (U+{ord(match[0][-1]):04X}) stands here. Type a plain one."
            return InputError(shown, line, cause)
    return InputError(shown, noticed, cause)


def _nearest_line(lines: dict[KeyPath, int], at: KeyPath) -> int:
    """The line of the value `at`, or of the nearest value around it."""
    while at and at not in lines:
        at = at[:-1]
    return lines.get(at, 1)


def parse_yaml(text: str, shown: str) -> Document:
    try:
        return _YamlBuilder(unfenced(text), shown).document()
    except yaml.MarkedYAMLError as error:
        mark, context = error.problem_mark, error.context_mark
        cause = f"not valid YAML: {error.problem}"
        if context and mark and context.line != mark.line:
            cause += f" ({error.context} from line {context.line + 1})"
        if "mapping values" in cause:
            cause += '. Put text that holds ": " in quotes'
        elif mark and "\t" in text.split("\n")[min(mark.line, text.count("\n"))]:
            cause += ". Indent with spaces, not tabs"
        raise syntax_error(text, shown, mark.line + 1 if mark else None, cause + ".") from None
    except yaml.reader.ReaderError as error:
        line = text.encode("utf-8", "replace").count(b"\n", 0, error.position) + 1
        raise InputError(shown, line, f"not valid YAML: {error.reason}.") from None


class _YamlBuilder:
    """Builds data from the parser's events, and keeps the limits before an alias can expand."""

    def __init__(self, text: str, shown: str) -> None:
        self._events = iter(_LOADER(text).get_event, None)
        self._shown = shown
        self._lines: dict[KeyPath, int] = {}
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # the value, its size and its height
        self._size = self._deepest = 0

    def document(self) -> Document:
        data = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                if data is not None and (not isinstance(event, yaml.ScalarEvent) or event.value):
                    raise self._error(event, "a second YAML document starts here; keep one in each file.")
                node = self._node(event, ())
                data = data if node is None else node
        return Document(data, self._shown, partial(_nearest_line, self._lines))

    def _error(self, event: Any, cause: str) -> InputError:
        return InputError(self._shown, event.start_mark.line + 1, cause)

    def _grow(self, event: Any, size: int, depth: int) -> None:
        """Count `size` more values, which reach down to `depth`."""
        self._size += size
        self._deepest = max(self._deepest, depth)
        if depth > limits.YAML_DEPTH:
            raise self._error(event, f"nests deeper than the limit of {limits.YAML_DEPTH} levels.")
        if self._size > limits.YAML_NODES:
            cause = f"holds more than the limit of {limits.YAML_NODES} values, with aliases expanded."
            raise self._error(event, cause)

    def _node(self, event: Any, at: KeyPath) -> Any:
        self._lines.setdefault(at, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"the alias *{event.anchor} has no anchor before it.")
            value, size, height = self._anchors[str(event.anchor)]
            self._grow(event, size, len(at) + height)
            return value
        before, deepest, self._deepest = self._size, self._deepest, 0
        if isinstance(event, yaml.ScalarEvent):
            self._grow(event, 1 + len(event.value) // 256, len(at))  # long text weighs more
            value = event.value
            if not event.style and not event.tag:
                value = None if value in ("", "~", "null", "Null", "NULL") else Unquoted(value)
        else:
            self._grow(event, 1, len(at))
            value = self._sequence(at) if isinstance(event, yaml.SequenceStartEvent) else self._mapping(at)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before, self._deepest - len(at)
        self._deepest = max(self._deepest, deepest)
        return value

    def _sequence(self, at: KeyPath) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._node(event, (*at, len(items))))
        return items

    def _mapping(self, at: KeyPath) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise self._error(event, "a key must be plain text. Put text that starts with { in quotes.")
            key = event.value
            if key in own:
                raise self._error(event, f'duplicate key "{key}", first on line {self._lines[*at, key]}.')
            self._lines[*at, key] = event.start_mark.line + 1 if event.start_mark else 1
            value = self._node(next(self._events), (*at, key))
            if key == "<<" and not event.style:
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise self._error(event, "only a mapping can be merged with <<.")
                    merged = {**source, **merged}
            else:
                own[key] = value
        return {**merged, **own}


def without_comments(text: str) -> str:
    """JSON `text` without its comments and trailing commas. Each line keeps its number."""
    for noise in (_COMMENT, _TRAILING_COMMA):
        text = re.sub(noise, lambda match: match[1] or "\n" * match[0].count("\n"), text)
    return text


def parse_json(text: str, shown: str) -> Document:
    text = without_comments(unfenced(text))
    if not text.strip():
        raise InputError(shown, 1, "the file is empty.")
    lines, duplicate = _json_lines(text, shown)
    try:
        data = json.loads(text, strict=False, parse_int=Unquoted, parse_float=Unquoted, parse_constant=str)
    except json.JSONDecodeError as error:
        hint = " Write each backslash twice." if "escape" in error.msg else ""
        cause = f"not valid JSON: {error.msg.removesuffix(' at')}.{hint}"
        raise syntax_error(text, shown, error.lineno, cause) from None
    if duplicate:  # it counts only in valid JSON
        raise duplicate
    return Document(data, shown, partial(_nearest_line, lines))


def json_value(text: str, shown: str) -> Any:
    """The value of a JSON file that is passed on to another program, so its numbers stay numbers."""
    try:
        return json.loads(without_comments(unfenced(text)), strict=False)
    except (ValueError, RecursionError) as error:
        parse_json(text, shown)  # it raises with the line of the fault
        raise InputError(shown, None, f"not valid JSON: {error}.") from None


def _json_lines(text: str, shown: str) -> tuple[dict[KeyPath, int], InputError | None]:
    """The line of each value, and the first duplicate key. It keeps the limits before the parser builds anything."""
    lines: dict[KeyPath, int] = {}
    at: list[str | int] = []
    line, position, before, duplicate = 1, 0, "", None
    for match in re.finditer(_TOKEN, text):
        line, position, token = line + text.count("\n", position, match.start()), match.start(), match[0]
        if token in ("]", "}"):
            del at[-1:]
        elif token == ",":
            if at and isinstance(at[-1], int):
                at[-1] += 1
        elif at and isinstance(at[-1], str) and before in ("{", ","):
            at[-1] = token.strip('"')
            if not duplicate and (first := lines.get(tuple(at))):
                duplicate = InputError(shown, line, f"duplicate key {token}, first on line {first}.")
            lines[tuple(at)] = line
        elif token != ":":
            lines.setdefault(tuple(at), line)
            if token in ("[", "{"):
                at.append(0 if token == "[" else "")
        if len(at) > limits.YAML_DEPTH:
            raise InputError(shown, line, f"nests deeper than the limit of {limits.YAML_DEPTH} levels.")
        if len(lines) > limits.YAML_NODES:
            raise InputError(shown, line, f"holds more than the limit of {limits.YAML_NODES} values.")
        before = token
    return lines, duplicate
