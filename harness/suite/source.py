"""A user's YAML file as validated data."""

from functools import cached_property
from pathlib import Path
from typing import Any

from harness.files import decode, read_bytes
from harness.suite.validation import validate
from harness.suite.yaml_text import Document, parse


class YamlSource:
    """One YAML file, read once."""

    def __init__(self, path: Path, shown: str, content: bytes | None = None) -> None:
        self.path, self.shown = path, shown
        self.content = read_bytes(path, shown) if content is None else content

    @cached_property
    def document(self) -> Document:
        return parse(decode(self.content, self.shown), self.shown)

    def validated(self, kind: str, memo: object = None) -> dict[str, Any]:  # TRANSITIONAL: memo
        return validate(kind, self.document.data, self.shown, self.document.line)
