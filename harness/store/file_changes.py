"""What a trial's record says of the files that the agent changed."""

from typing import NamedTuple


class FileChange(NamedTuple):
    """One entry of the workspace that the agent left different."""

    path: str
    kind: str  # "added", "modified" or "deleted"
    blob: str | None = None
    executable: bool = False
    link: str | None = None  # where it leads, if it is a link
    folder: bool = False  # a new, empty one, or one that was deleted
    omitted: bool = False  # past a limit, so its content was not kept
    preview: str | None = None  # its text or diff, cut short, for what reads no blobs
    before: str | None = None  # the blob of a modified or deleted file as the agent found it

    @property
    def blobs(self) -> list[str]:
        return [blob for blob in (self.blob, self.before) if blob is not None]
