"""Matching traces to tasks by prompt."""

import unicodedata
from collections.abc import Iterable
from functools import cached_property

_COMPARED = 2000  # characters of a prompt


def plain(prompt: str) -> str:
    """A YAML block ends in a newline that a shell drops, and pasted text may differ in ways that do not show."""
    return unicodedata.normalize("NFC", prompt).replace("\r\n", "\n").replace("\xa0", " ").strip()


class Prompts:
    def __init__(self, prompts: Iterable[str]) -> None:
        self._prompts = prompts

    @cached_property
    def _known(self) -> dict[str, set[str]]:
        return {prompt: _trigrams(prompt) for prompt in self._prompts}

    def nearest(self, prompt: str) -> str | None:
        own = _trigrams(prompt)

        def likeness(other: str) -> float:
            return len(own & self._known[other]) / (len(own) + len(self._known[other]))

        return max(self._known, key=likeness, default=None)


def _trigrams(text: str) -> set[str]:
    padded = f"  {text[:_COMPARED].lower()} "
    return {padded[n : n + 3] for n in range(len(padded) - 2)}
