"""BLAKE3 digests. Every key in a store comes from here, so these functions must never change."""

import json
from typing import Any

from blake3 import blake3

ALGORITHM = "v2-blake3-12"
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def digest_bytes(data: bytes | memoryview) -> str:
    return blake3(data).hexdigest(length=20)


def digest(value: Any) -> str:
    """The digest of a JSON value, whatever the order of its keys."""
    return digest_bytes(_canonical(value).encode("ascii"))


def short(value: Any) -> str:
    """The twelve digits that rows show."""
    return digest(value)[:12]
