"""The files that an agent changed, each with its text or diff."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from harness import documents
from harness.analysis.work.evidence import Sources
from harness.analysis.work.steps import LabelledText, plain
from harness.analysis.work.stored import blob_size
from harness.scoring.evidence.diffs import diff
from harness.scoring.evidence.files import text_of
from harness.store.file_changes import FileChange
from harness.store.records import Damaged
from harness.store.store import Store
from harness.workspace.changes import EVERYTHING, is_byproduct


class ChangedFile(NamedTuple):
    path: str
    kind: str  # added, modified or deleted
    remark: str = ""
    blob: str | None = None  # only if the store has it
    size: int | None = None
    change: FileChange | None = None


def changed_files(store: Store, changes: Sequence[FileChange]) -> list[ChangedFile]:
    """The agent's own changes, and one entry for all that its tools left behind."""
    found = [_file(store, change) for change in changes if not is_byproduct(change.path)]
    if left := len(changes) - len(found):
        found.append(
            ChangedFile("", "more", f"{left} in folders that tools fill, such as .git and node_modules")
        )
    return found


def _file(store: Store, change: FileChange) -> ChangedFile:
    if change.path == EVERYTHING:
        return ChangedFile("", "more", "the agent changed more files than were kept")
    size = blob_size(store, change.blob)
    remarks = {
        "too large to keep": change.omitted,
        "a folder": change.folder,
        f"a link to {change.link}": change.link,
        "missing from the store": change.blob and size is None,
    }
    remark = next((words for words, holds in remarks.items() if holds), "")
    return ChangedFile(change.path, change.kind, remark, None if size is None else change.blob, size, change)


def text_or_diff(store: Store, file: ChangedFile) -> LabelledText | None:
    """A new file's text, or the diff of any other. None for a document, a picture or other bytes."""
    change = file.change
    if not change or documents.is_document(file.path) or documents.is_picture(file.path):
        return None
    before, after = (stored_text(store, blob) for blob in (change.before, change.blob))
    if before is not None and (after is not None or change.kind == "deleted"):
        return LabelledText("work", "", plain(diff(before, after or "")), is_diff=True)
    preview = change.preview or ""
    if change.kind == "modified" and preview.startswith("@@ -"):  # its original was not kept
        return LabelledText("work", "", plain(preview), is_diff=True)
    return LabelledText("work", "", plain(after or preview)) if after or preview else None


def stored_text(store: Store, blob: str | None) -> str | None:
    with contextlib.suppress(Damaged):
        return text_of(store.blob(blob)) if blob and blob_size(store, blob) is not None else None
    return None


def document_text(sources: Sources, path: str, blob: str) -> str:
    """A document's text as a judge gets it, with what that lacks. Raises Damaged or MachineFault."""
    document = documents.read_document(path, Store(sources.store, "store").blob(blob))
    if document.problem:
        return f"[No text: {document.problem}.]"
    return sources.mask(document.text) + (
        f"\n\n[Left out: {', '.join(document.left_out)}.]" if document.left_out else ""
    )
