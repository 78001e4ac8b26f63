"""Reading events: one JSON object a line."""

import functools
import json
import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from harness import limits
from harness.trace.tree import Event, TraceError

USAGE_FIELDS = ("input_tokens", "output_tokens", "cost_usd")

# Each field's type, and as its description the message for a value of another. Any further field is allowed.
_IN_RANGE = Field(ge=0, lt=2**63)
_TEXT = str, Field(description='a {kind} event needs "{key}" as text')
_OPTIONAL_TEXT = str | None, Field(None, description='"{key}" of a {kind} event must be text')
_AMOUNT = (
    Annotated[int, _IN_RANGE] | Annotated[float, _IN_RANGE] | None,
    Field(None, description='"{key}" must be a number, zero or more'),
)
_COMMON_FIELDS = {
    "run": (str | None, Field(None, description='"run" must be text')),
    "seq": (int | None, Field(None, description='"seq" must be a whole number')),
}
_FIELDS: dict[str, dict[str, Any]] = {
    "prompt": {"text": _TEXT},
    "message": {"text": _TEXT},
    "skill_load": {"skill": _TEXT},
    "delegate": {"child": _TEXT},
    "tool_call": {"name": _TEXT, "id": _OPTIONAL_TEXT},
    "tool_result": {"call": _OPTIONAL_TEXT, "status": _OPTIONAL_TEXT},
    "approval": {"calls": (list, Field([], description='an approval event needs "calls" as a list'))},
    "usage": dict.fromkeys(USAGE_FIELDS, _AMOUNT),
}
_NAMES = ("run", "child", "id", "call")  # databases often number these
_WHOLE = re.compile(r"(-?[0-9]{1,18})(?:\.0+)?")  # data frames write 3.0, and database drivers "3"
_decode = json.JSONDecoder(parse_constant=lambda _: None).decode


def parse_json(line: str | bytes) -> Any:
    """The value of one JSON text, with NaN as null. Raises TraceError."""
    try:
        text = line if isinstance(line, str) else line.decode("utf-8-sig")
        value = _decode(text)
        if text.count("[") + text.count("{") > limits.EVENT_DEPTH and _too_deep(value):
            raise RecursionError
        return value
    except RecursionError:
        raise TraceError("JSON nested too deeply") from None
    except ValueError as error:
        raise TraceError(f"not JSON ({getattr(error, 'msg', error)})") from None


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.EVENT_DEPTH):
        nested = [one for one in level if isinstance(one, dict | list)]
        level = [item for one in nested for item in (one.values() if isinstance(one, dict) else one)]
        if not level:
            return False
    return True


def validate(value: Any) -> Event:
    """The event that `value` holds, with its names as text. Raises TraceError."""
    if not isinstance(value, dict) or not isinstance(kind := value.get("type"), str):
        raise TraceError('an event is a JSON object with a "type"')
    event: Event = {
        key: str(item) if key in _NAMES and type(item) is int else item for key, item in value.items()
    }
    if (seq := event.get("seq")) is not None and (whole := _WHOLE.fullmatch(str(seq))):
        event["seq"] = int(whole[1])
    model = _model(kind if kind in _FIELDS else "")
    try:
        model.model_validate(event)  # the event itself is kept, since its digest is stored
    except ValidationError as error:
        key = str(error.errors()[0]["loc"][0])
        raise TraceError(str(model.model_fields[key].description).format(kind=kind, key=key)) from None
    if kind == "delegate" and not event["child"]:
        raise TraceError('a delegate event needs the name of its "child"')
    return event


@functools.cache
def _model(kind: str) -> type[BaseModel]:
    own = _FIELDS.get(kind, {})
    required = {key: field for key, field in own.items() if field is _TEXT}
    fields: dict[str, Any] = required | _COMMON_FIELDS | own  # the first that is wrong gives the message
    return create_model(kind, __config__=ConfigDict(strict=True), **fields)


def parse_events(text: str, *, torn: bool = False) -> list[Event]:
    """All the events in `text`."""
    text = text.removeprefix("\ufeff")
    return parse_lines(text, lambda line: validate(parse_json(line)) if line.strip() else None, torn=torn)


def parse_lines(text: str, parse: Callable[[str], Event | None], *, torn: bool) -> list[Event]:
    """What `parse` finds in each line. With `torn` the writer was stopped, so half a last line is no fault."""
    lines, found = text.split("\n"), []
    for number, line in enumerate(lines, 1):
        try:
            found.append(parse(line))
        except TraceError as error:
            if not (torn and number == len(lines)):
                raise TraceError(f"line {number}: {error}: {line[:80]!r}") from None
    return [value for value in found if value is not None]
