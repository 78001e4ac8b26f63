"""Reading events: one JSON object a line."""

import json
import re
from typing import Any

from harness import limits
from harness.trace.tree import Event, TraceError

_REQUIRED_TEXT = {
    "prompt": "text",
    "message": "text",
    "skill_load": "skill",
    "delegate": "child",
    "tool_call": "name",
}
_OPTIONAL_TEXT = {"tool_call": ("id",), "tool_result": ("call", "status")}
_NAMES = ("run", "child", "id", "call")  # databases often number these
_WHOLE = re.compile(r"(-?[0-9]{1,18})(?:\.0+)?")  # data frames write 3.0, and database drivers "3"
_decode = json.JSONDecoder(parse_constant=lambda _: None).decode
USAGE_FIELDS = ("input_tokens", "output_tokens", "cost_usd")


def parse_json(line: str | bytes) -> Any:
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
        inner = (
            one.values() if isinstance(one, dict) else one for one in level if isinstance(one, dict | list)
        )
        if not (level := [item for items in inner for item in items]):
            return False
    return True


def validate(value: Any) -> Event:
    """`value` as an event that the rest of the program can rely on."""
    if not isinstance(value, dict) or not isinstance(kind := value.get("type"), str):
        raise TraceError('an event is a JSON object with a "type"')
    event: Event = {
        key: str(item) if key in _NAMES and type(item) is int else item for key, item in value.items()
    }
    if (key := _REQUIRED_TEXT.get(kind)) and not isinstance(event.get(key), str):
        raise TraceError(f'a {kind} event needs "{key}" as text')
    if not isinstance(event.get("run"), str | None):
        raise TraceError('"run" must be text')
    if (seq := event.get("seq")) is not None and type(seq) is not int:
        if not (whole := _WHOLE.fullmatch(str(seq))):
            raise TraceError('"seq" must be a whole number')
        event["seq"] = int(whole[1])
    if kind == "delegate" and not event["child"]:
        raise TraceError('a delegate event needs the name of its "child"')
    for key in _OPTIONAL_TEXT.get(kind, ()):
        if not isinstance(event.get(key), str | None):
            raise TraceError(f'"{key}" of a {kind} event must be text')
    if kind == "approval" and not isinstance(event.get("calls", []), list):
        raise TraceError('an approval event needs "calls" as a list')
    if kind == "usage":
        for key in USAGE_FIELDS:
            amount = event.get(key)
            if amount is not None and (type(amount) not in (int, float) or not 0 <= amount < 2**63):
                raise TraceError(f'"{key}" must be a number, zero or more')
    return event


def parse_events(text: str, *, torn: bool = False) -> list[Event]:
    """All the events in `text`. With `torn`, the writer was stopped, so half a last line is no fault."""
    lines = text.removeprefix("\ufeff").split("\n")
    events = []
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                events.append(validate(parse_json(line)))
            except TraceError as error:
                if not (torn and number == len(lines)):
                    raise TraceError(f"line {number}: {error}: {line[:80]!r}") from None
    return events
