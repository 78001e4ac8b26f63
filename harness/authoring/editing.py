"""Editing a user's text file so that its encoding, byte-order mark and line ends stay as they are."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from harness.errors import UsageError
from harness.files import decode, encode, read_bytes, rewrite

# Python's "utf-16" and "utf-32" write this machine's byte order, which may not be the file's.
_CODEC_OF = {"\ufeff".encode(c): c for c in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")}


class Lines(NamedTuple):
    """A file's lines, with what it takes to write the same bytes again."""

    lines: tuple[str, ...]  # each with its own end
    mark: bytes = b""
    codec: str = "utf-8"

    @classmethod
    def of(cls, data: bytes, shown: str) -> Self:
        encoding = json.detect_encoding(data)
        mark = data[: len("".encode(encoding))]
        codec = _CODEC_OF.get(mark, encoding)
        try:
            text = data[len(mark) :].decode(codec, _errors(codec))
        except UnicodeDecodeError:
            raise UsageError(f"{shown} is not whole {codec} text. Save it as UTF-8.") from None
        return cls(tuple(re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)), mark, codec)

    def inserted(self, position: int, new: list[str]) -> Self:
        """A copy with `new` lines, which end as the line before them does, or else as the file's first."""
        before, after = list(self.lines[:position]), self.lines[position:]
        ends = (line[len(line.rstrip("\r\n")) :] for line in (*before[-1:], *self.lines))
        end = next(filter(None, ends), "\n")
        if new and before and not before[-1].endswith(("\r", "\n")):
            before[-1] += end
        return self._replace(lines=(*before, *(line + end for line in new), *after))

    def encoded(self) -> bytes:
        return self.mark + "".join(self.lines).encode(self.codec, _errors(self.codec))


def _errors(codec: str) -> str:
    return "surrogateescape" if codec == "utf-8" else "surrogatepass"


class FileEdit(NamedTuple):
    """One file that `init` writes, extends or leaves alone."""

    path: Path
    text: str | None = None  # all of the new file; None keeps what is there
    notes: Sequence[str] = ()  # for the user

    def apply(self) -> str:
        """Write the file, and say what was done: "kept", "wrote" or "added to"."""
        if self.text is None:
            return "kept"
        done = "added to" if self.path.exists() else "wrote"
        rewrite(self.path, encode(self.text))
        return done


def template(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def existing(path: Path) -> str:
    """The file's text with its own line ends and mark, so that writing it back changes no byte."""
    content = read_bytes(path, path.name) if path.exists() else b""
    if b"\0" in content or not json.detect_encoding(content).startswith("utf-8"):
        raise UsageError(f"{path.name} is not UTF-8, so git and doit cannot read it. Save it as UTF-8.")
    decode(content, path.name)  # for its error, which has the line
    return content.decode("utf-8")


def with_line_ends_of(text: str, addition: str) -> str:
    return addition.replace("\n", "\r\n") if "\r\n" in text else addition


def appended(text: str, addition: str) -> str:
    """`addition` after `text` and a blank line."""
    gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
    return text + with_line_ends_of(text, gap + addition)
