"""Matching traces to tasks by prompt."""

import unicodedata
from collections.abc import Iterable
from functools import cached_property

_COMPARED = 2000  # characters of a prompt


def plain(prompt: str) -> str:
    """A prompt without the differences that do not show, such as the newline that ends a YAML block."""
    return unicodedata.normalize("NFC", prompt).replace("\r\n", "\n").replace("\xa0", " ").strip()


class Prompts:
    """Finds the nearest of some prompts by shared trigrams, which is some 60 times faster than difflib."""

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
