"""A change of text as a unified diff, in time that grows no faster than the text."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence

_CONTEXT = 3  # lines
_ALIGNED_LINES = 4000  # difflib's time grows with the square of this
_LONG_LINE, _KEPT_AROUND = 2000, 200  # characters


def diff(before: str, after: str) -> str:
    """The hunks that turn one text into the other. Empty if they have the same lines."""
    old, new = before.splitlines(), after.splitlines()
    start = max(0, _shared_start(old, new) - _CONTEXT)
    end = max(0, _shared_start(old[start:][::-1], new[start:][::-1]) - 2 * _CONTEXT)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(old), len(new)) > _ALIGNED_LINES:
        if unaligned := [*_only_in(old, new, "-", start), *_only_in(new, old, "+", start)]:
            return "\n".join(["@@ the lines removed, then those added, with their numbers @@", *unaligned])
        return "\n".join([f"@@ the same lines in another order, from line {start + 1} @@", *new])
    lines = list(difflib.unified_diff(old, new, lineterm="", n=_CONTEXT))[2:]
    return "\n".join(_shortened([_renumbered(line, start) for line in lines]))


def _shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    differing = (at for at, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differing, min(len(first), len(second)))


def _renumbered(line: str, start: int) -> str:
    if not line.startswith("@@"):
        return line
    return re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + start), line)


def _only_in(lines: Sequence[str], others: Sequence[str], sign: str, start: int) -> Iterator[str]:
    unmatched = Counter(others)
    for number, line in enumerate(lines, start + 1):
        unmatched[line] -= 1
        if unmatched[line] < 0:
            yield f"{sign}{number}: {line}"


def _shortened(lines: list[str]) -> list[str]:
    """The diff without what a very long line shares with the one that replaces it, as in minified files."""
    for at in range(len(lines) - 1):
        old, new = lines[at : at + 2]
        if (old[:1], new[:1]) == ("-", "+") and min(len(old), len(new)) > _LONG_LINE:
            old, new = old[1:], new[1:]
            start = max(0, _shared_start(old, new) - _KEPT_AROUND)
            end = max(0, _shared_start(old[start:][::-1], new[start:][::-1]) - 2 * _KEPT_AROUND)
            head, tail = (f"[{count} unchanged characters]" if count else "" for count in (start, end))
            lines[at] = f"-{head}{old[start : len(old) - end]}{tail}"
            lines[at + 1] = f"+{head}{new[start : len(new) - end]}{tail}"
    return lines
