"""One file that `init` writes, extends or leaves alone."""

import codecs
from pathlib import Path
from typing import NamedTuple

from harness.errors import UsageError
from harness.files import decode, encode, read_bytes, write_atomic


class Step(NamedTuple):
    path: Path
    text: str | None = None  # all of the new file; None keeps what is there
    notes: tuple[str, ...] = ()


def template(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def existing(path: Path) -> str:
    """The file's text with its own line ends and mark, so that writing it back changes no byte."""
    if not path.exists():
        return ""
    content = read_bytes(path, path.name)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in content:
        raise UsageError(f"{path.name} is not UTF-8, so git and doit cannot read it. Save it as UTF-8.")
    decode(content, path.name)
    return content.decode("utf-8")


def in_style(addition: str, text: str) -> str:
    return addition.replace("\n", "\r\n") if "\r\n" in text else addition


def appended(text: str, addition: str) -> str:
    """`addition` after `text` and a blank line."""
    gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
    return text + in_style(gap + addition, text)


def carry_out(step: Step) -> str:
    if step.text is None:
        return "kept"
    path = step.path.resolve()  # a link stays a link
    mode = path.stat().st_mode if path.exists() else None
    write_atomic(path, encode(step.text))
    if mode is None:
        return "wrote"
    path.chmod(mode)
    return "added to"
