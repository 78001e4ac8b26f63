"""Reading the records that a run folder names. The folder may be someone else's, so no address is trusted."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.errors import HarnessError
from harness.files import is_inside
from harness.runs.details import RecordedTrial
from harness.store.store import DIGEST, Record, Store, blob_address
from harness.store.trials import Trial

_ADDRESS = re.compile(r"(\w+)/\w\w/[\w.+-]+\.json", re.ASCII)


class Unavailable(HarnessError):
    """Why a part of a trial cannot be shown."""


@contextlib.contextmanager
def faults_as_unavailable() -> Iterator[None]:
    try:
        yield
    except (HarnessError, OSError) as error:
        raise Unavailable(str(error).rstrip(".")) from None
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
        raise Unavailable("the record is damaged") from None


def record_at(root: Path, kind: str, address: str | None) -> Record[Any]:
    """The record of this kind, through a store of its own, so that it does not stay in memory."""
    named = _ADDRESS.fullmatch(address or "")
    if not (named and named[1] == kind and is_inside(root / named[0], root)):
        raise Unavailable("the record's path leads out of the store")
    with faults_as_unavailable():
        store = Store(root, "store")
        if record := store.read(named[0]):
            return record
    raise Unavailable(f"the record is {'damaged' if store.damaged else 'not in the store'}")


def trial_of(root: Path, entry: RecordedTrial) -> Trial:
    """The very attempt that was scored. Raises Unavailable."""
    with faults_as_unavailable():
        if (trial := Trial(record_at(root, "trials", entry.record))).digest != entry.digest:
            raise Unavailable("the store now holds another attempt at this trial")
    return trial


def blob_size(store: Store, digest: str | None) -> int | None:
    """The size of a blob, or None if the store lacks it."""
    with contextlib.suppress(OSError):
        if re.fullmatch(DIGEST, digest or ""):
            return os.path.getsize(store.path(blob_address(str(digest))))
    return None
