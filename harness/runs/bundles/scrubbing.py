"""Taking this machine's secrets and paths out of what leaves it."""

import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any

from harness.files import encode
from harness.runs.files import to_line
from harness.runs.legacy.lines import loads
from harness.store import records
from harness.store.secrets import Redactor
from harness.store.store import Head

_USERS_TEXT = ("tasks", "input", "description")  # a changed prompt would be judged, and paid for, again


class Scrubber:
    def __init__(self, root: Path, results: Path, redactor: Redactor) -> None:
        self._redactor = redactor
        places = {tempfile.gettempdir(): "<tmp>", os.path.expanduser("~"): "~", str(root): "."}
        if not results.is_relative_to(root):
            places[str(results)] = "<results>"
        self._places = {
            form: word
            for place, word in places.items()
            for path in (place, os.path.realpath(place))
            if len(Path(path).parts) > 1
            for form in (path, json.dumps(path)[1:-1])
        }
        forms = "|".join(map(re.escape, sorted(self._places, key=len, reverse=True)))
        self._path = re.compile(rf"(?:(?<![\w.-])|(?<=\\[nt]))({forms})(?![\w-])")

    def holds_secret(self, data: bytes) -> bool:
        return self._redactor.data(data) != data

    def holds_path(self, data: bytes) -> bool:
        present = any(encode(form) in data for form in self._places)
        return present and bool(self._path.search(data.decode("utf-8", "replace")))

    def run_file(self, relative: str, data: bytes) -> bytes:
        """A file of the run folder, cleaned. Outputs and definitions lose only secrets; a clean file, no byte."""
        data = self._redactor.data(data)
        if relative.endswith(".jsonl") and "/" not in relative:
            return b"".join(self._document(line, paths=False) for line in data.splitlines(keepends=True))
        if relative.endswith(".json") and "/" not in relative:
            return self._document(data, paths=True)
        if "/" not in relative and self.holds_path(data):
            return encode(self._text(data.decode("utf-8", "replace")))
        return data

    def record(self, kind: type[Head], data: bytes) -> bytes:
        """A record with its raw output and its kind's `scrubbed` fields cleaned. No key rests on those."""
        if not (self.holds_path(data) or self.holds_secret(data)):
            return data

        def clean(text: str | None) -> str | None:
            return text and self._text(self._redactor.text(text))

        head, body, raw = (records.part(data, name) for name in ("head", "body", "raw"))
        head |= {name: clean(head[name]) for name in kind.scrubbed if name in head}
        return records.seal(head, body, clean(raw))

    def _document(self, data: bytes, *, paths: bool) -> bytes:
        try:
            value = loads(data.decode("utf-8-sig", "replace"))
            clean = self._value(value, paths)
        except (ValueError, RecursionError):
            return data
        return data if clean == value else to_line(clean)

    def _value(self, value: Any, paths: bool) -> Any:
        """A JSON value, cleaned. With `paths`, a string that is just a path keeps only its last part."""
        if isinstance(value, dict):
            return {k: item if k in _USERS_TEXT else self._value(item, paths) for k, item in value.items()}
        if isinstance(value, list):
            return [self._value(item, paths) for item in value]
        if isinstance(value, str):
            return os.path.basename(value) if paths and os.path.isabs(value) else self._text(value)
        return value

    def _text(self, text: str) -> str:
        return self._path.sub(lambda match: self._places[match[1]], text)
