"""A document's text as a reader builds it, with a count of what was left out."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from harness import limits

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


class UnreadableDocument(Exception):
    """Why a file gives nothing, in words for a judge, such as "it is encrypted"."""


class Extract:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._chars = 0
        self._left_out: Counter[str] = Counter()

    @property
    def full(self) -> bool:
        return self._chars > limits.DOCUMENT_CHARS

    def add(self, *lines: str) -> None:
        for line in lines:
            if not self.full and (line or (self._lines and self._lines[-1])):
                self._lines.append(line)
                self._chars += len(line) + 1

    def leave_out(self, what: str, count: int = 1) -> None:
        """Count something that the text lacks. In `what`, "{n}" is the total and "{s}" a plural's ending."""
        if count:
            self._left_out[what] += count

    def result(self) -> dict[str, Any]:
        if self.full:
            self.leave_out(f"the text after its first {limits.DOCUMENT_CHARS:,} characters")
        left_out = [
            what.replace("{n}", f"{count:,}").replace("{s}", "" if count == 1 else "s")
            for what, count in self._left_out.items()
        ]
        text = "\n".join(self._lines)[: limits.DOCUMENT_CHARS].strip("\n")
        return {"text": _UNPRINTABLE.sub("\ufffd", text), "left_out": left_out}


def with_br_tags(text: str) -> str:
    """`text` on one line, with a <br> where it had a break, so that a judge still sees that."""
    return re.sub(r"[\r\n\v]+", "<br>", text.strip())


def table_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(with_br_tags(cell).replace("|", "\\|") for cell in cells) + " |"


def listed(words: Iterable[object]) -> str:
    """The words that are not empty or false, each once, with commas."""
    return ", ".join(dict.fromkeys(str(word) for word in words if word))


def tagged(text: str, words: Iterable[object]) -> str:
    """`text` with its formatting behind it, as in "Total {bold, 14 pt}"."""
    return f"{text} {{{tag}}}".lstrip() if (tag := listed(words)) else text


def literal(text: str) -> str:
    """Typed text, with Markdown that was pasted into it set apart from the marks of real formatting."""
    return re.sub(r"\*\*+|~~", lambda signs: "".join("\\" + sign for sign in signs[0]), text)


def marked(text: str, opening: str, closing: str) -> str:
    """`text` between two marks, with the spaces at its ends outside them."""
    inner = text.strip()
    return text.replace(inner, opening + inner + closing, 1) if inner else text
