"""A file of JSON as numbered values. A line that cannot be read is kept as a fault, and the rest still count."""

import json
import re
from typing import Any, NamedTuple

from harness.errors import InputError
from harness.files import decode
from harness.trace.events import parse_json
from harness.trace.tree import TraceError

_UNDECODED = re.compile("[\udc80-\udcff]")
_LOG_ENTRY = r"\W?\d{4}-\d\d-\d\d[T ]\d\d:\d\d\S* +(?:TRACE|DEBUG|INFO|WARN|ERROR)"
_PART_OF_A_RECORD = r'\A\s*\{|\{\s*"|\S\}\s*\Z'


class Line(NamedTuple):
    number: int
    text: str
    value: Any = None
    fault: str | None = None

    @property
    def is_log(self) -> bool:
        """Whether a line that is not JSON is a program's message, and holds nothing of a record."""
        plain = re.sub(r"\x1b\[[\d;]*m", "", self.text)
        return bool(re.match(_LOG_ENTRY, plain)) or not re.search(_PART_OF_A_RECORD, plain)

    def error(self, file: str, consequence: str = "") -> InputError:
        return InputError(file, self.number, f"{self.fault}: {self.text.strip()[:80]!r}{consequence}")


def read_lines(data: bytes) -> list[Line]:
    """The values of a file: one a line, or one document, or the items of a list."""
    try:
        text = decode(data, "")
    except InputError:  # a bad byte spoils only its own line, even where it made the file look like UTF-16
        text = data.decode("utf-8-sig", "surrogateescape")
    rows = [(number, row) for number, row in enumerate(text.split("\n"), 1) if row.strip()]
    if not rows:
        return []
    first = _line(*rows[0])
    if first.fault or isinstance(first.value, list):
        whole = _line(first.number, text)
        if not whole.fault:
            values = whole.value if isinstance(whole.value, list) else [whole.value]
            return [Line(first.number + n, repr(value), value) for n, value in enumerate(values)]
        # A document's every line would be reported otherwise.
        if first.text.strip() in ("{", "[") and not any(row.startswith('{"') for _, row in rows[1:2]):
            return [_where_it_breaks(whole)]
    return [first, *(_line(*row) for row in rows[1:])]


def _where_it_breaks(document: Line) -> Line:
    try:
        json.loads(document.text)
    except (ValueError, RecursionError) as error:
        document = document._replace(number=getattr(error, "lineno", document.number))
    return document._replace(text=document.text.split("\n")[document.number - 1])


def _line(number: int, text: str) -> Line:
    if not text.isascii() and _UNDECODED.search(text):
        return Line(number, text, fault="not UTF-8 text")
    try:
        return Line(number, text, parse_json(text))
    except TraceError as error:
        return Line(number, text, fault=str(error))
