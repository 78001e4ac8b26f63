"""YAML as people mean it: scalars stay text until the schema says what they are, and each has its line.

So `input: yes` is the word yes and `id: 010` keeps its zero, which YAML's own typing would not give.
"""

import re
from dataclasses import dataclass
from typing import Any

import yaml

from harness import limits
from harness.errors import InputError
from harness.suite.pasted import explained, unfenced

Place = tuple[str | int, ...]
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,30})(\.\d+)?")


class Bare(str):
    """A scalar that was written without quotes."""


def typed(value: Any) -> Any:
    """For places with no schema, such as a tool's arguments: bare numbers and booleans as JSON reads them."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if not isinstance(value, Bare):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if _NUMBER.fullmatch(value):
        return float(value) if "." in value else int(value)
    return str(value)


@dataclass(frozen=True)
class Document:
    data: Any
    lines: dict[Place, int]

    def line(self, place: Place) -> int:
        """The line of `place`, or of the nearest thing around it."""
        while place and place not in self.lines:
            place = place[:-1]
        return self.lines.get(place, 1)


def parse(text: str, shown: str) -> Document:
    try:
        return _Builder(unfenced(text), shown).document()
    except yaml.MarkedYAMLError as error:
        mark, context = error.problem_mark, error.context_mark
        cause = f"not valid YAML: {error.problem}"
        if context and mark and context.line != mark.line:
            cause += f" ({error.context} from line {context.line + 1})"
        if "mapping values" in cause:
            cause += '. Put text that holds ": " in quotes'
        elif mark and "\t" in text.split("\n")[min(mark.line, text.count("\n"))]:
            cause += ". Indent with spaces, not tabs"
        raise explained(InputError(shown, mark.line + 1 if mark else None, cause + "."), text) from None
    except yaml.reader.ReaderError as error:
        line = text.encode("utf-8", "replace").count(b"\n", 0, error.position) + 1
        raise InputError(shown, line, f"not valid YAML: {error.reason}.") from None


class _Builder:
    def __init__(self, text: str, shown: str) -> None:
        self._events = yaml.parse(text, Loader=_LOADER)
        self._shown = shown
        self._lines: dict[Place, int] = {}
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
        return Document(data, self._lines)

    def _error(self, event: Any, cause: str) -> InputError:
        return InputError(self._shown, event.start_mark.line + 1, cause)

    def _grow(self, event: Any, size: int, depth: int) -> None:
        self._size += size
        self._deepest = max(self._deepest, depth)
        if depth > limits.YAML_DEPTH:
            raise self._error(event, f"nests deeper than the limit of {limits.YAML_DEPTH} levels.")
        if self._size > limits.YAML_NODES:
            cause = f"holds more than the limit of {limits.YAML_NODES} values, with aliases expanded."
            raise self._error(event, cause)

    def _node(self, event: Any, place: Place) -> Any:
        self._lines.setdefault(place, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"the alias *{event.anchor} has no anchor before it.")
            value, size, height = self._anchors[str(event.anchor)]
            self._grow(event, size, len(place) + height)
            return value
        before, deepest, self._deepest = self._size, self._deepest, 0
        if isinstance(event, yaml.ScalarEvent):
            self._grow(event, 1 + len(event.value) // 256, len(place))  # long text weighs more
            value = event.value
            if not event.style and not event.tag:
                value = None if value in ("", "~", "null", "Null", "NULL") else Bare(value)
        else:
            self._grow(event, 1, len(place))
            value = (
                self._sequence(place) if isinstance(event, yaml.SequenceStartEvent) else self._mapping(place)
            )
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before, self._deepest - len(place)
        self._deepest = max(self._deepest, deepest)
        return value

    def _sequence(self, place: Place) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._node(event, (*place, len(items))))
        return items

    def _mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise self._error(event, "a key must be plain text. Put text that starts with { in quotes.")
            key = event.value
            if key in own:
                raise self._error(event, f'duplicate key "{key}", first on line {self._lines[*place, key]}.')
            self._lines[*place, key] = event.start_mark.line + 1 if event.start_mark else 1
            value = self._node(next(self._events), (*place, key))
            if key == "<<" and not event.style:
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise self._error(event, "only a mapping can be merged with <<.")
                    merged = {**source, **merged}
            else:
                own[key] = value
        return {**merged, **own}
