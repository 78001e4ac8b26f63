"""Phrases that messages in several layers share."""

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


def install_advice(extra: str) -> str:
    """How to install one of eval-harness's extras, without a full stop."""
    return f'Install the "{extra}" extra: pip install ".[{extra}]" in a clone of eval-harness'
