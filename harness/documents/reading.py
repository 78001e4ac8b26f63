"""Having a child process read a file, once for each content, so that no file can hang or exhaust a run."""

import json
import sys
import threading
from base64 import b64decode
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from harness import limits
from harness.documents.kinds import kind_of
from harness.errors import HarnessError
from harness.execution import process
from harness.hashing import digest_bytes, short

_FORMAT = 1  # raise it when a reader's text changes
_LIBRARIES = ("openpyxl", "pillow", "pypdf", "python-docx", "python-pptx")
# The child stops itself at its limit of processor time, so only a stalled machine lets it reach this one.
_STALLED_SECONDS = 10 * limits.DOCUMENT_SECONDS


class MachineFault(HarnessError):
    """The machine kept a file from being read. That says nothing of the file, so no judge may be asked."""


class DocumentText(NamedTuple):
    """A document's text, or the problem that there is none."""

    text: str = ""
    left_out: tuple[str, ...] = ()  # what the text lacks, such as "2 pictures"
    problem: str | None = None  # such as "it is encrypted"


class Picture(NamedTuple):
    """A picture as a PNG or JPEG that model APIs accept, or the problem that there is none."""

    media_type: str = ""
    data: bytes = b""  # varies with Pillow's version, so it belongs in no key
    width: int = 0  # of the original
    height: int = 0
    left_out: tuple[str, ...] = ()
    problem: str | None = None


def read_document(name: str, data: bytes) -> DocumentText:
    """The text of a file whose name `is_document`. Raises MachineFault."""
    kind = kind_of(name)
    if kind in (None, "picture", "unsupported"):
        return DocumentText(problem="its format is not one of .docx, .xlsx, .pptx and .pdf")
    found = _read(str(kind), data)
    return DocumentText(found.get("text", ""), tuple(found.get("left_out", ())), found.get("problem"))


def read_picture(data: bytes) -> Picture:
    """A PNG, JPEG, GIF or WebP file, verified and scaled. Raises MachineFault."""
    found = _read("picture", data)
    if "problem" in found:
        return Picture(problem=found["problem"])
    width, height = found["width"], found["height"]
    return Picture(found["media_type"], b64decode(found["data"]), width, height, tuple(found["left_out"]))


@cache
def readers_version() -> str:
    """A digest of all that decides what a file gives, beside its bytes."""
    from importlib.metadata import version

    return short([_FORMAT, *map(version, _LIBRARIES)])


@dataclass
class _Slot:
    """What was found in one content. Its lock makes a second judge wait for the first one's reading."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    found: dict[str, Any] | None = None


@lru_cache(maxsize=128)
def _slot(kind: str, digest: str) -> _Slot:
    return _Slot()


def _read(kind: str, data: bytes) -> dict[str, Any]:
    if not data:
        return {"problem": "it is empty"}
    if len(data) > limits.DOCUMENT_BYTES:
        return {"problem": f"it is over {limits.DOCUMENT_BYTES // limits.MB} MB"}
    slot = _slot(kind, digest_bytes(data))
    with slot.lock:
        slot.found = slot.found or _ask_child(kind, data)
        return slot.found


def _ask_child(kind: str, data: bytes) -> dict[str, Any]:
    bounds = (str(limits.DOCUMENT_SECONDS), str(limits.DOCUMENT_MEMORY_BYTES))
    argv = [sys.executable, "-P", "-m", "harness.documents.child", kind, *bounds]
    env = process.inherited_environment() | {"PYTHONHASHSEED": "0"}
    try:
        child = process.run(argv, cwd=Path.cwd(), timeout=_STALLED_SECONDS, env=env, stdin=data)
    except OSError as error:
        raise MachineFault(f"the reader of {kind} files could not start: {error}") from None
    if child.ending != "finished":
        raise MachineFault(f"the reader of {kind} files did not finish in {_STALLED_SECONDS} s")
    if child.code != 0:
        cause = child.stderr.decode("utf-8", "replace").strip().rpartition("\n")[2]
        raise MachineFault(f"the reader of {kind} files failed: {cause or f'exit code {child.code}'}")
    found: dict[str, Any] = json.loads(child.stdout.rpartition(b"\n")[2])
    return found
