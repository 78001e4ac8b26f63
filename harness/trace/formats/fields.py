"""Taking values out of another program's JSON, where any field may be absent or of another type."""

import json
from typing import Any

from harness.trace.tree import TraceError

Record = dict[str, Any]


def table(value: object, *path: str) -> Record:
    """The object at `path` below `value`, or an empty one."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def tables(value: object) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def texts(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def need(record: Record, key: str, what: str) -> str:
    """A text field without which `what` cannot be understood."""
    if not isinstance(value := record.get(key), str):
        raise TraceError(f'{what} has no "{key}"')
    return value


def require_one_run(openings: list[Record], key: str) -> None:
    """Refuse streams that were appended to one file, if their opening records lack `key` to tell them apart."""
    if sum(key not in record for record in openings) > 1:
        raise TraceError(f'it holds several runs, and no "{key}" to tell them apart')


def total(*amounts: object) -> int | float | None:
    """The sum of the amounts that are known. None is unknown, which is not zero."""
    known = [amount for amount in amounts if amount is not None]
    numbers = [n for n in known if isinstance(n, int | float) and not isinstance(n, bool) and 0 <= n < 2**63]
    if len(numbers) < len(known):
        raise TraceError("a token count or cost is not a number, zero or more")
    return sum(numbers) if numbers else None


def content_text(content: object) -> str:
    """Text that is given plainly or as a list of blocks."""
    return text(content) or "\n".join(text(block["text"]) for block in tables(content) if "text" in block)


def error_text(record: Record) -> str:
    """The words of an "error" field, which is text or an object with a message."""
    return text(record.get("error")) or text(table(record, "error").get("message"))


def decoded(value: object) -> Any:
    """JSON that a field holds as text; anything else as it is."""
    try:
        return json.loads(value, parse_constant=lambda _: None) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value
