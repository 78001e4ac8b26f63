"""Users' files as validated data, remembered by content so that an unchanged one needs no parser."""

import contextlib
import json
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness import __version__
from harness.errors import InputError
from harness.files import decode, read_bytes, write_atomic
from harness.hashing import digest_bytes

if TYPE_CHECKING:
    from harness.suite.yaml_text import Document


class Memo:
    """A cache that is safe to delete. It follows the code that fills it. Without a path it hashes nothing."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._used: dict[str, Any] = {}
        self._grown = False

    @cached_property
    def _code(self) -> bytes:
        files = sorted(Path(__file__).parent.glob("*.py"))
        return digest_bytes(b"".join([__version__.encode(), *(file.read_bytes() for file in files)])).encode()

    @cached_property
    def _stored(self) -> dict[str, Any]:
        with contextlib.suppress(OSError):
            seal, _, body = self._path.read_bytes().partition(b"\n") if self._path else (b"", b"", b"")
            if seal == digest_bytes(self._code + body).encode():
                return dict(json.loads(body))
        return {}

    def get(self, kind: str, content: bytes, compute: Callable[[], Any]) -> Any:
        """What `compute` gives for this content. It must be JSON."""
        if self._path is None:
            return compute()
        key = digest_bytes(kind.encode() + b"\0" + content)
        if key not in self._stored:
            self._stored[key] = compute()
            self._grown = True
        self._used[key] = self._stored[key]
        return self._used[key]

    def save(self) -> None:
        if self._path and self._grown:
            body = json.dumps(self._stored if len(self._stored) < 2 * len(self._used) + 50 else self._used)
            with contextlib.suppress(OSError):
                seal = digest_bytes(self._code + body.encode())
                write_atomic(self._path, f"{seal}\n{body}".encode())
            self._grown = False


class YamlSource:
    """One YAML file, read once. It is parsed only if its content is new or an error needs a line."""

    def __init__(self, path: Path, shown: str, content: bytes | None = None) -> None:
        self.path, self.shown = path, shown
        self.content = read_bytes(path, shown) if content is None else content

    @cached_property
    def document(self) -> "Document":
        from harness.suite.yaml_text import parse

        return parse(decode(self.content, self.shown), self.shown)

    def validated(self, kind: str, memo: Memo) -> dict[str, Any]:
        def compute() -> dict[str, Any]:
            from harness.suite.validation import validate

            try:
                return {"data": validate(kind, self.document.data, self.shown, self.document.line)}
            except InputError as error:
                return {"line": error.line, "cause": error.cause}

        outcome = memo.get(f"{kind}:{self.shown}", self.content, compute)
        if "data" not in outcome:
            raise InputError(self.shown, outcome["line"], outcome["cause"])
        return dict(outcome["data"])

    def error(self, place: tuple[str | int, ...], cause: str, memo: Memo) -> InputError:
        line = memo.get(f"line:{place}", self.content, lambda: self.document.line(place))
        return InputError(self.shown, line, cause)
