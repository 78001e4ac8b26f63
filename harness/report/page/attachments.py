"""What the page holds for its script: each definition's trials, and files, documents and judges' prompts.

The last three are whole or absent, and each is held once. They are chosen when all are known, the most telling
first, and only then read.
"""

import base64
import gzip
import json
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

from harness.analysis.work.steps import plain
from harness.analysis.work.stored import Unavailable, faults_as_unavailable
from harness.files import encode
from harness.limits import MB

_PLAIN_BYTES = 100_000  # JSON up to this size stays as it is, so that a small page can be searched
FILE_BYTES = 4 * MB
ROOM = {"file": 12 * MB, "document": 2 * MB, "evidence": 6 * MB}  # once compressed and encoded
SLOW_READS = 40  # of each kind: those that start a process to open a document or a picture
Kind = Literal["file", "document", "evidence"]


def packed(name: str, data: bytes) -> bytes:
    body = base64.b64encode(gzip.compress(data, 4, mtime=0))
    return b'<script type="application/gzip" id="%b">%b</script>\n' % (name.encode(), body)


def packed_json(name: str, value: Any) -> bytes:
    data = encode(json.dumps(value, ensure_ascii=False, separators=(",", ":")))
    if len(data) > _PLAIN_BYTES:
        return packed(name, data)
    body = data.replace(b"<", rb"\u003c")
    return b'<script type="application/json" id="%b">%b</script>\n' % (name.encode(), body)


class _Wish(NamedTuple):
    rank: tuple[int, ...]
    kind: Kind
    is_slow: bool
    read: Callable[[], bytes | str]


class Attachments:
    def __init__(self) -> None:
        self._wishes: dict[str, _Wish] = {}

    def wish(
        self,
        kind: Kind,
        digest: str,
        rank: tuple[int, ...],
        read: Callable[[], bytes | str],
        *,
        is_slow: bool = False,
    ) -> str:
        """Ask for something to be attached, and return the id that it has if it is. The lowest rank comes first."""
        name = f"{kind}-{digest}"
        if name not in self._wishes or rank < self._wishes[name].rank:
            self._wishes[name] = _Wish(rank, kind, is_slow, read)
        return name

    def elements(self) -> Iterator[bytes]:
        """Those that fit. Text is JSON, with `unavailable` in its place where it could not be had."""
        room, slow = dict(ROOM), dict.fromkeys(ROOM, SLOW_READS)
        for name, wish in sorted(self._wishes.items(), key=lambda pair: pair[1].rank):
            if room[wish.kind] > 0 and not (wish.is_slow and slow[wish.kind] <= 0):
                element = _element(name, wish)
                room[wish.kind] -= len(element)
                slow[wish.kind] -= wish.is_slow
                yield element


def _element(name: str, wish: _Wish) -> bytes:
    try:
        with faults_as_unavailable():
            found = wish.read()
    except Unavailable as why:
        return packed_json(name, {"unavailable": str(why)})
    return packed(name, found if isinstance(found, bytes) else json.dumps({"text": plain(found)}).encode())
