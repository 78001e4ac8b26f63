"""Taking values out of another program's JSON, where any field may be absent or of another type.

Each function that takes a `path` looks at what lies there below `value`, and is empty if that does not fit.
"""

import json
from collections.abc import Iterable
from typing import Any

from harness.trace.tree import TraceError

Record = dict[str, Any]
Amount = int | float | None  # of tokens or dollars. None is unknown, which is not zero.


def _at(value: object, path: tuple[str, ...]) -> object:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def table(value: object, *path: str) -> Record:
    return found if isinstance(found := _at(value, path), dict) else {}


def tables(value: object, *path: str) -> list[Record]:
    items = _at(value, path)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def text(value: object, *path: str) -> str:
    return found if isinstance(found := _at(value, path), str) else ""


def texts(value: object, *path: str) -> list[str]:
    items = _at(value, path)
    return [item for item in items if isinstance(item, str)] if isinstance(items, list) else []


def need(record: Record, key: str, what: str) -> str:
    """A text field without which `what` cannot be understood."""
    if not isinstance(value := record.get(key), str):
        raise TraceError(f'{what} has no "{key}"')
    return value


def total(*amounts: object) -> Amount:
    """The sum of the amounts that are known."""
    known = [amount for amount in amounts if amount is not None]
    numbers = [n for n in known if isinstance(n, int | float) and not isinstance(n, bool) and 0 <= n < 2**63]
    if len(numbers) < len(known):
        raise TraceError("a token count or cost is not a number, zero or more")
    return sum(numbers) if numbers else None


def summed(records: Iterable[Record], *keys: str) -> Amount:
    """The `total` of those fields over all the records."""
    return total(*(record.get(key) for record in records for key in keys))


def content_text(value: object, *path: str) -> str:
    """Text that is given plainly or as a list of blocks."""
    blocks = (text(block, "text") for block in tables(value, *path) if "text" in block)
    return text(value, *path) or "\n".join(blocks)


def error_text(record: Record) -> str:
    """The words of an "error" field, which is text or an object with a message."""
    return text(record, "error") or text(record, "error", "message")


def decoded(value: object) -> Any:
    """JSON that a field holds as text; anything else as it is."""
    try:
        return json.loads(value, parse_constant=lambda _: None) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value
