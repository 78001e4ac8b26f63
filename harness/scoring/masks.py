"""Seeing through the masks of a stored trial, so that a check tests what the agent really wrote.

A secret is put back, in memory, where today's environment holds the one that was masked. What rests on any
other mask is not known.
"""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from harness.secret_names import has_secret_name
from harness.store.secrets import MASK, Redactor, fingerprint, with_strings
from harness.workspace.final_workspace import NotKept

_ANY_MASK = re.compile(re.escape(MASK) + r" ([\w.-]+)\]")
_VARIABLE = re.compile(r"[A-Z0-9]+_[A-Z0-9_]+")
_LOOKS_AROUND = re.compile(r"\(\?<?[=!]")


class Masked(NotKept):
    """The answer rests on a secret that was masked, and that this environment does not hold."""

    def __init__(self, mask: str) -> None:
        super().__init__(f"it rests on what {mask.strip(':@')} hides, and that secret is not known here")


class Masks:
    """The masks of one trial. `recorded` has their fingerprints; without it, today's values are trusted."""

    def __init__(self, recorded: Mapping[str, str] | None, redactor: Redactor) -> None:
        self._recorded, self._redactor = recorded, redactor

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        if self._recorded is None:
            return _ANY_MASK
        return re.compile("|".join(map(re.escape, self._recorded)) or "(?!)")

    def _original(self, match: re.Match[str]) -> str | None:
        """The text that a mask stands for, or None if that is not known."""
        mask = match[0]
        if self._recorded is not None:
            wanted = self._recorded[mask]
            own = [secret for secret, its in self._redactor.secrets if its == mask]
            return next((secret for secret in own if wanted and fingerprint(secret) == wanted), None)
        name = match[1]
        own = [
            secret if its == mask else secret[1:-1] for secret, its in self._redactor.secrets if mask in its
        ]
        if own:
            return own[0] if len(own) == 1 else None
        if has_secret_name(name) or _VARIABLE.fullmatch(name):
            return self._redactor.spared.get(name)
        return mask  # the agent's own words, such as "[redacted email]"

    def _restore(self, text: str) -> tuple[str, list[tuple[int, int]]]:
        """The text with the known secrets put back, and the places in it of the masks that stay."""
        if MASK not in text:
            return text, []
        parts, hidden, end, length = [], [], 0, 0
        for match in self._pattern.finditer(text):
            length += match.start() - end
            if (original := self._original(match)) is None:
                hidden.append((length, length + len(match[0])))
            parts += [text[end : match.start()], original or match[0]]
            end, length = match.end(), length + len(parts[-1])
        return "".join(parts) + text[end:], hidden

    def as_far_as_known(self, text: str) -> str:
        return self._restore(text)[0]

    def text(self, text: str) -> str:
        """The text as the agent wrote it. Raises Masked."""
        restored, hidden = self._restore(text)
        if hidden:
            raise Masked(restored[slice(*hidden[0])])
        return restored

    def data(self, data: bytes) -> bytes:
        if MASK.encode() not in data:
            return data
        return self.text(data.decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape")

    def value(self, value: Any) -> Any:
        """A JSON value as the agent wrote it. Raises Masked."""
        return with_strings(value, self.text)

    def could_be(self, text: str, wanted: str) -> bool:
        """Whether the agent wrote `wanted` where `text` stands. Raises Masked if it may have."""
        restored, hidden = self._restore(text)
        if not hidden:
            return restored == wanted
        if wanted.startswith(restored[: hidden[0][0]]) and wanted.endswith(restored[hidden[-1][1] :]):
            raise Masked(restored[slice(*hidden[0])])
        return False

    def rule_out(self, paths: Iterable[str], wanted: str) -> None:
        """Raise Masked if the file `wanted` may be stored under one of these paths with a mask in it."""
        for path in paths:
            if MASK in path:
                self.could_be(path, wanted)

    def search(self, pattern: str, text: str) -> int | None:
        """Where in `text` the pattern matches what the agent wrote. Raises Masked unless that is certain."""
        restored, hidden = self._restore(text)
        for found in () if hidden and _LOOKS_AROUND.search(pattern) else re.finditer(pattern, restored):
            margin = bool(re.search(r"\\[bB]", pattern))  # a word's edge depends on what stands beside it
            if all(found.end() + margin <= start or end + margin <= found.start() for start, end in hidden):
                return self._place(text, found.start()) if restored != text else found.start()
        if hidden:
            raise Masked(restored[slice(*hidden[0])])
        return None

    def _place(self, text: str, at: int) -> int:
        """The place in the masked text of one in the restored text."""
        for match in self._pattern.finditer(text):
            if match.start() < at:
                at = max(match.start(), at - len(self._original(match) or match[0]) + len(match[0]))
        return at
