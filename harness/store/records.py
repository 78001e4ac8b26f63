"""The record format: one JSON document that carries its own digest.

Its parts stand on separate lines, so that planning parses the small head and leaves the trace alone:

    {"format":1,"digest":"…",
    "head":{…},
    "body":{…},
    "raw":"…"}
"""

import json
import re
from typing import Any

from harness.errors import HarnessError, UsageError
from harness.hashing import digest_bytes

FORMAT = 1
_SEAL = re.compile(rb'\{"format":(\d{1,6}),"digest":"([0-9a-f]{40})",\n')
_dumps = json.JSONEncoder(separators=(",", ":")).encode
_parse = json.JSONDecoder().raw_decode
_PARTS = {"head": 1, "body": 2, "raw": 3}


class Damaged(HarnessError):
    """A stored file is not what was written."""


def refuse_newer(version: object, supported: int, what: str) -> None:
    if isinstance(version, int) and version > supported:
        raise UsageError(
            f"{what} has format {version}, which is newer than this eval-harness reads ({supported}). "
            "Upgrade eval-harness."
        )


def seal(head: dict[str, Any], body: Any = None, raw: str | None = None) -> bytes:
    rest = f'"head":{_dumps(head)},\n"body":{_dumps(body)},\n"raw":{_dumps(raw)}}}\n'.encode("ascii")
    return f'{{"format":{FORMAT},"digest":"{digest_bytes(rest)}",\n'.encode("ascii") + rest


def verify(data: bytes, shown: str) -> bytes:
    """The record as it was written, or Damaged."""
    if b"\r" in data[:80]:  # a store kept in git on Windows
        data = data.replace(b"\r\n", b"\n")
    if not (match := _SEAL.match(data)):
        raise Damaged(f"{shown} is damaged: it is truncated or not a record")
    refuse_newer(int(match[1]), FORMAT, shown)
    if digest_bytes(memoryview(data)[match.end() :]) != match[2].decode():
        raise Damaged(f"{shown} is damaged: it was truncated or altered, and does not match its digest")
    return data


def part(data: bytes, name: str) -> Any:
    """One part of a verified record."""
    start = 0
    for _ in range(_PARTS[name]):
        start = data.index(b"\n", start) + 1
    return _parse(data[start + len(name) + 3 : data.index(b"\n", start)].decode("ascii"))[0]
