"""A run folder as files of JSON, before any of it is given a type."""

import contextlib
import json
import re
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from harness import limits
from harness.errors import InputError, UsageError
from harness.files import is_inside, read_bytes, relative_path
from harness.runs.legacy.lines import loads

DATE = re.compile(r"\d{4}-\d\d-\d\d")
_STUMP = re.compile(r"[\w.+\\-]{0,6}\s*")  # what a cut leaves of a number, a word or an escape


def timestamp(seconds: float | None = None) -> str:
    """A moment, by default now, as it stands in the names of runs and of their files."""
    return time.strftime("%Y-%m-%dT%H-%M-%SZ", time.gmtime(seconds))


def to_line(value: Any) -> bytes:
    """A line of a .jsonl file, from plain JSON that may hold Values."""
    return json.dumps(value, separators=(",", ":"), default=lambda one: one.to_json()).encode() + b"\n"


class RunFiles:
    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.name

    def text(self, name: str) -> str:
        """A file's text, which is empty if there is no such file."""
        try:
            return (self.path / name).read_bytes().decode("utf-8-sig", "replace")
        except (FileNotFoundError, NotADirectoryError):
            return ""
        except OSError as error:
            raise UsageError(f"{self.path / name} cannot be read: {error.strerror}.") from None

    def lines(self, name: str) -> list[dict[str, Any]]:
        """The objects in a file of JSON lines. Half a line, as a killed run leaves, is passed over."""
        return [found for _, found in self.each_line(name)]

    def each_line(self, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
        """The same objects one at a time, each behind its text."""
        return ((line, found) for line in self.text(name).split("\n") if (found := _object(line)) is not None)

    def document(self, name: str) -> dict[str, Any]:
        """A JSON object that the folder can do without: empty if it is missing or malformed."""
        return _object(self.text(name)) or {}

    def output(self, given: str | None) -> bytes:
        """The output that a trial names. Raises InputError if it cannot be had.

        A folder from elsewhere must not get a file outside itself copied, shown, or sent to a judge.
        """
        relative = relative_path(given or "")
        if not (relative and relative.startswith("outputs/") and is_inside(self.path / relative, self.path)):
            raise InputError("", None, "its path leads out of the run's outputs")
        return read_bytes(self.path / relative, relative, limits.RECORD_BYTES)

    def output_or_none(self, given: str | None) -> bytes | None:
        try:
            return self.output(given)
        except InputError:
            return None

    @cached_property
    def moment(self) -> str:
        """When the run began, whatever it is called now. It starts with a date."""
        with contextlib.suppress(UsageError):
            for text in (str(self.document("meta.json").get("timestamp")), self.name):
                if match := DATE.search(text):
                    return text[match.start() :]
        return timestamp(self.path.stat().st_mtime)

    @cached_property
    def damage(self) -> str | None:
        """A warning, if scores.jsonl has lines that hide rows."""
        numbers = [n for n, line in enumerate(self.text("scores.jsonl").split("\n"), 1) if _is_damaged(line)]
        if not numbers:
            return None
        more = f", nor are {len(numbers) - 1} more" if len(numbers) > 1 else ""
        where = f"{self.name}/scores.jsonl:{numbers[0]}"
        return f"{where}: this line is not one JSON object{more}, so the run may lack rows"


def _object(text: str) -> dict[str, Any] | None:
    try:
        value = loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _is_damaged(line: str) -> bool:
    """Whether the line may have been a row, and is not merely the first part of one."""
    try:
        return "{" in line and not isinstance(loads(line), dict)
    except json.JSONDecodeError as error:
        return not (error.msg.startswith("Unterminated string") or _STUMP.fullmatch(error.doc, error.pos))
    except (ValueError, RecursionError):
        return True
