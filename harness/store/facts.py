"""TRANSITIONAL: use store/versions.py and store/last_verdict.py."""

from typing import Any

from harness.store.last_verdict import LastVerdict, find_last_verdict, save_last_verdict
from harness.store.store import Store
from harness.store.versions import find_pin, pin_key, save_pin, save_tool_version, tool_versions

__all__ = ["find_pin", "last_note", "pin_key", "save_note", "save_pin", "save_tool_version", "tool_versions"]


def last_note(store: Store, definition: str, adapter: str) -> dict[str, Any] | None:
    note = find_last_verdict(store, definition, adapter)
    return note.model_dump() if note else None


def save_note(store: Store, definition: str, adapter: str, note: dict[str, Any]) -> None:
    save_last_verdict(store, definition, adapter, LastVerdict(**note))
