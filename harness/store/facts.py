"""What the store knows beside results: tool versions, fixtures' pinned commits, and last verdicts."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any

from harness.files import write_atomic
from harness.hashing import digest
from harness.store.store import Record, Store, address


def tool_versions(store: Store, adapter: str) -> list[Record]:
    """The versions that have made trials under this adapter digest, newest first."""
    return store.variants("tools", adapter)[::-1]


def save_tool_version(store: Store, adapter: str, version: str) -> None:
    where = address("tools", adapter, digest(version)[:16])
    if not store.read(where):
        store.write(where, {"key": adapter, "version": version})


def pin_key(repo: str, ref: str) -> str:
    return digest(["pin", repo, ref])


def find_pin(store: Store, key: str) -> Record | None:
    return next(reversed(store.variants("pins", key)), None)


def save_pin(store: Store, key: str, commit: str) -> Record:
    return store.write(address("pins", key, os.urandom(4).hex()), {"key": key, "commit": commit})


def _note_address(definition: str, adapter: str | None) -> str:
    return f"notes/{digest([definition, adapter])}.json"


def last_note(store: Store, definition: str, adapter: str) -> dict[str, Any] | None:
    """What a definition's last verdict rested on, under this adapter or else any.

    A note only explains why work is missing. It never decides what runs, and is safe to delete.
    """
    for name in (adapter, None):
        with contextlib.suppress(OSError, ValueError):
            note = json.loads(Path(store.path(_note_address(definition, name))).read_bytes())
            if isinstance(note, dict) and _is_whole(note):
                return note
    return None


def _is_whole(note: dict[str, Any]) -> bool:
    """A note carries no digest, so its shape is all that shows damage."""
    inputs = note.get("inputs")
    return (
        isinstance(inputs, dict)
        and all(isinstance(parts, dict) for parts in inputs.values())
        and all(isinstance(value, str) for parts in inputs.values() for value in parts.values())
        and isinstance(note.get("silent", []), list)
    )


def save_note(store: Store, definition: str, adapter: str, note: dict[str, Any]) -> None:
    data = json.dumps(note).encode()
    with contextlib.suppress(OSError), open(store.path(_note_address(definition, adapter)), "rb", 0) as file:
        if file.read() == data:
            return
    with contextlib.suppress(OSError):
        for name in (adapter, None):
            write_atomic(store.path(_note_address(definition, name)), data)
