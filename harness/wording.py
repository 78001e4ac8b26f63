"""Shortening lists and text, and phrases that several layers share."""

from collections.abc import Iterable


def some_of(names: Iterable[str], most: int = 5, rest: str = "") -> str:
    """The first `most` names and the number of the others, which `rest` follows."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more{rest}" if names[most:] else "")


def first_few(names: Iterable[str]) -> str:
    """`some_of` for a row or a table, which has room for three names."""
    return some_of(names, 3)


def one_line(words: str | None) -> str:
    return " ".join((words or "").split())


def cut_middle(text: str, most: int) -> str:
    """The text with about `most` characters, and a note of what was cut. Judges read it, and records hold it."""
    if len(text) <= most:
        return text
    half = most // 2
    return f"{text[:half]}\n[... {len(text) - most} characters cut from the middle ...]\n{text[-half:]}"


def install_advice(extra: str) -> str:
    """How to install one of eval-harness's extras, without a full stop."""
    return f'Install the "{extra}" extra: in a clone of eval-harness, repeat your install command with ".[{extra}]"'
