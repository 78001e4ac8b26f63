"""A note of what each definition's last verdict rested on, in notes/.

A note only explains why work is missing. It decides no call and no verdict, so it is not sealed, is
overwritten, and is safe to delete.
"""

import contextlib
import json
from pathlib import Path

from harness.files import write_atomic
from harness.hashing import digest
from harness.store.store import Store, Stored


class LastVerdict(Stored):
    inputs: dict[str, dict[str, str]]  # as in its row
    status: str | None = None
    reason: str | None = None  # of an ERROR
    silent: list[str] = []  # the judges that it did without


def _path(store: Store, definition: str, adapter: str | None) -> Path:
    return Path(store.path(f"notes/{digest([definition, adapter])}.json"))


def find_last_verdict(store: Store, definition: str, adapter: str) -> LastVerdict | None:
    """The note under this adapter, or else under the last one used. A damaged note counts as none."""
    for name in (adapter, None):
        with contextlib.suppress(OSError, ValueError):
            return LastVerdict.model_validate(json.loads(_path(store, definition, name).read_bytes()))
    return None


def save_last_verdict(store: Store, definition: str, adapter: str, note: LastVerdict) -> None:
    data = json.dumps(note.model_dump(exclude_unset=True)).encode()
    with contextlib.suppress(OSError):
        if _path(store, definition, adapter).read_bytes() == data:
            return
    with contextlib.suppress(OSError):
        for name in (adapter, None):
            write_atomic(_path(store, definition, name), data)
