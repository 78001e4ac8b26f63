"""A task's input files and the agent's changes, as text, as pictures, or as a note of why they are neither."""

import codecs
import contextlib
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from harness import documents, limits
from harness.adapters.protocol import Image
from harness.scoring.evidence.diffs import diff
from harness.scoring.evidence.installed import Installed
from harness.scoring.evidence.pieces import Kind, Piece
from harness.store.file_changes import FileChange
from harness.store.records import Damaged
from harness.store.setups import SetupManifest
from harness.store.store import Store
from harness.workspace.changes import is_byproduct

_DELETIONS_SHOWN = 20  # where more files are deleted, their names say enough
_LINE_ENDS = {"\n": "LF", "\r\n": "CRLF", "\r": "CR"}
_CUT_PREVIEW = " characters cut from the middle ...]"


class _Content(NamedTuple):
    text: str | None = None
    lacks: str = ""  # why it is not all there
    remark: str = ""  # what else the judge should know of it
    attached: bool = False


class FileReader:
    """Reads one trial's files for one judge. `mask` hides secrets in what the store holds unmasked."""

    def __init__(
        self,
        store: Store,
        setup: SetupManifest | None,
        installed: Installed,
        mask: Callable[[str], str],
        *,
        sees_images: bool,
    ) -> None:
        self._store, self._installed, self._mask, self._sees_images = store, installed, mask, sees_images
        given = setup.fixture.files if setup and setup.fixture else {}
        self._inputs = {path: entry[0] for path, entry in given.items() if not is_byproduct(path)}
        self.images: dict[str, Image] = {}  # by blob, in the order in which the text numbers them
        self.documents: set[str] = set()  # the blobs of those that were opened
        self.met_pictures = False

    def inputs(self, prompt: str) -> Iterator[Piece]:
        """The files that the task came with, those that it names first."""
        paths = sorted(self._inputs, key=lambda at: (posixpath.basename(at) not in prompt, at.count("/"), at))
        room = limits.CHANGED_BYTES
        for path in paths[: limits.JUDGED_INPUT_FILES]:
            content = self._content(path, self._inputs[path]) if room > 0 else _Content(lacks="no room")
            room -= len(content.text or "")
            yield self._piece("input", path, "", content._replace(text=self._mask(content.text or "")))
        if more := len(paths[limits.JUDGED_INPUT_FILES :]):
            name = f"{more} more input files"
            yield Piece("input", name, f"[... {name} not shown ...]", lacks="too many")

    def changes(self, changes: Sequence[FileChange]) -> Iterator[Piece]:
        own = [one for one in changes if _is_work(one.path) and not self._deletes_component(one)]
        if sum(change.kind == "deleted" for change in own) > _DELETIONS_SHOWN:
            own = [change._replace(before=None) if change.kind == "deleted" else change for change in own]
        for change in own:
            kind = "added" if self._is_only_steering(change) else change.kind
            yield self._piece("change", change.path or "more files", f": {kind}", self._change(change))

    def _piece(self, kind: Kind, path: str, what: str, content: _Content) -> Piece:
        name, text = self._installed.anonymous(path), self._installed.anonymous(content.text or "")
        partly = "shown in part" if text or content.attached else "not shown"
        note = "; ".join(filter(None, (content.remark, content.lacks and f"{partly}: {content.lacks}")))
        heading = f"=== {name}{what}" + (f" ({note})" if note else "") + ("\n" if text else "")
        return Piece(kind, name, heading, text, content.lacks, content.attached)

    def _deletes_component(self, change: FileChange) -> bool:
        return change.kind == "deleted" and self._installed.put_there(change.path)

    def _is_only_steering(self, change: FileChange) -> bool:
        """Whether the agent wrote to a file that, without the steering, it would have made."""
        if change.kind != "modified" or change.path not in self._installed.steering:
            return False
        return not (self._before(change).text or "").strip()

    def _change(self, change: FileChange) -> _Content:
        if change.omitted:
            return _Content(lacks="too much to keep")
        if change.link or change.folder:
            return _Content(remark=f"a link to {change.link}" if change.link else "a folder")
        if change.blob is None:
            gone = change.before and change.path not in self._inputs and not documents.is_picture(change.path)
            return _Content(diff(self._before(change).text or "", "") if gone else None)
        after = self._content(change.path, change.blob)
        if after.text is None or change.kind == "added" or self._is_only_steering(change):
            return after
        preview = change.preview or ""
        is_plain = change.path not in self._installed.steering and not documents.is_document(change.path)
        if is_plain and not change.before and preview.startswith("@@ -") and _CUT_PREVIEW not in preview:
            return _Content(preview)  # the original may be in a repository, or changed by its `install`
        if (before := self._before(change).text) is None:
            return after._replace(remark="shown whole, as its earlier content is unknown")
        remarks = [
            after.remark if (hunks := diff(self._mask(before), after.text)) else "its lines are the same"
        ]
        if (old := _line_ends(before)) and (new := _line_ends(after.text)) and old != new:
            remarks.append(f"its line ends went from {old} to {new}")
        elif not hunks:
            remarks.append(f"it is {'' if change.executable else 'not '}executable")
        return after._replace(text=hunks, remark="; ".join(filter(None, remarks)))

    def _before(self, change: FileChange) -> _Content:
        blob = change.before or self._installed.files.get(change.path) or self._inputs.get(change.path)
        return self._content(change.path, blob) if blob else _Content()

    def _content(self, path: str, blob: str) -> _Content:
        try:
            data = self._store.blob(blob)
        except Damaged:
            return _Content(lacks="missing from the store")
        if documents.is_picture(path):
            return self._picture(blob, data)
        if documents.is_document(path):
            return self._document(path, blob, data)
        if (text := text_of(data)) is None:
            return _Content(lacks="binary", remark=f"{len(data):,} bytes")
        return _Content(self._installed.without_steering(text) if path in self._installed.steering else text)

    def _document(self, path: str, blob: str, data: bytes) -> _Content:
        if blob not in self.documents and len(self.documents) >= limits.JUDGED_DOCUMENTS:
            return _Content(lacks=f"past the first {limits.JUDGED_DOCUMENTS} documents")
        self.documents.add(blob)
        document = documents.read_document(path, data)
        if document.problem:
            return _Content(lacks=document.problem)
        lacks = ", ".join(document.left_out)
        return _Content(self._mask(document.text), lacks and f"without {lacks}", "read as text")

    def _picture(self, blob: str, data: bytes) -> _Content:
        self.met_pictures = True
        if not self._sees_images:
            return _Content(lacks="a picture")
        if blob not in self.images and len(self.images) >= limits.JUDGED_PICTURES:
            return _Content(lacks=f"past the first {limits.JUDGED_PICTURES} pictures")
        picture = documents.read_picture(data)
        if picture.problem:
            return _Content(lacks=picture.problem)
        self.images[blob] = Image(picture.media_type, picture.data)
        remark = f"attached as picture {list(self.images).index(blob) + 1}, {picture.width}x{picture.height}"
        return _Content(None, ", ".join(picture.left_out), remark, attached=True)


def _is_work(path: str) -> bool:
    return not is_byproduct(path) or bool(re.fullmatch(r"(.*/)?\.git/hooks/[\w-]+", path))


def _line_ends(text: str) -> str:
    return " and ".join(sorted({_LINE_ENDS[end] for end in set(re.findall(r"\r\n?|\n", text))}))


def text_of(data: bytes) -> str | None:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        with contextlib.suppress(UnicodeError):
            return data.decode("utf-16")
    start = data[:8000].decode("utf-8", "replace")
    return (
        None if "\0" in start or start.count("\ufffd") > len(start) / 4 else data.decode("utf-8", "replace")
    )
