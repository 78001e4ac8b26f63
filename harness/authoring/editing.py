"""Editing a user's text file so that its encoding, byte-order mark and line ends stay as they are."""

import codecs
import re
from typing import NamedTuple, Self

from harness.errors import UsageError

_CODECS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)


class Lines(NamedTuple):
    lines: tuple[str, ...]  # each with its own end
    mark: bytes = b""
    codec: str = "utf-8"

    @classmethod
    def of(cls, data: bytes, shown: str) -> Self:
        unmarked = "utf-8" if b"\0" not in data[:2] else "utf-16-be" if data[0] == 0 else "utf-16-le"
        mark, codec = next((pair for pair in _CODECS if data.startswith(pair[0])), (b"", unmarked))
        try:
            text = data[len(mark) :].decode(codec, _errors(codec))
        except UnicodeDecodeError:
            raise UsageError(f"{shown} is not whole {codec} text. Save it as UTF-8.") from None
        return cls(tuple(re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)), mark, codec)

    def inserted(self, position: int, new: list[str]) -> Self:
        """New lines end as the line before them does, or else as the file's first."""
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
