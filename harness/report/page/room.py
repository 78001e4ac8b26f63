"""How the page's room is shared out among trials, and among the texts of one."""

from collections.abc import Iterable, Sequence
from typing import Any

from harness.analysis.work.steps import Role

PAGE_CHARS = 24_000_000  # of all trials' texts, before they are compressed
LEAST, MOST = 3_000, 1_000_000  # for one trial
_GLIMPSE = 240  # of each text, so that even the least wanted one can be recognised
_ORDER: tuple[Role, ...] = ("words", "work", "arguments", "output")

Text = (
    str | dict[str, Any]
)  # whole, or its `head` and `tail` with the number of characters `cut` between them


class Shares:
    """The room that is left. What a trial does not use goes to those after it, so the small ones go first."""

    def __init__(self, trials: int) -> None:
        self._chars, self._trials = PAGE_CHARS, trials

    @property
    def next(self) -> int:
        return max(LEAST, min(MOST, self._chars // max(1, self._trials)))

    def spend(self, chars: int) -> None:
        self._chars, self._trials = self._chars - chars, self._trials - 1


def fair_share(sizes: Sequence[int], room: int) -> int:
    """The largest limit under which `sizes` add up to no more than `room`."""
    for done, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - done) > room:
            return max(0, room) // (len(sizes) - done)
        room -= size
    return max(sizes, default=0)


def limits_for(texts: Iterable[tuple[Role, int]], room: int) -> dict[Role, int]:
    """The most characters for a text of each role, given each one's size. Tool output is cut first."""
    sizes: dict[Role, list[int]] = {role: [] for role in _ORDER}
    for role, size in texts:
        sizes[role].append(size)
    every = [size for own in sizes.values() for size in own]
    glimpse = min(_GLIMPSE, fair_share(every, room // 4))
    room -= sum(min(size, glimpse) for size in every)
    limits = {}
    for role in _ORDER:
        rest = [max(0, size - glimpse) for size in sizes[role]]
        kept_for_work = min(room // 2, sum(sizes["work"])) if role == "words" else 0
        more = fair_share(rest, room - kept_for_work)
        limits[role] = glimpse + more
        room -= sum(min(size, more) for size in rest)
    return limits


def cut(text: str, most: int) -> Text:
    """The text, or its two ends in about `most` characters. They end at a line's end where one is near."""
    if len(text) <= most:
        return text
    head, tail = text[: most - most // 2], text[len(text) - most // 2 :]
    if (end := head.rfind("\n")) > len(head) / 2:
        head = head[:end]
    if 0 <= (start := tail.find("\n")) < len(tail) / 2:
        tail = tail[start + 1 :]
    return {"head": head, "cut": len(text) - len(head) - len(tail), "tail": tail}
