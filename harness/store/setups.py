"""The stored form of the workspace that a trial began with: a blob that lists other blobs."""

import json
import re
from functools import cached_property
from typing import Annotated, cast

from pydantic import ConfigDict, Field

from harness.files import relative_path
from harness.store.records import Damaged
from harness.store.store import Digest, Store, Stored, blob_address
from harness.store.versions import COMMIT

# For each path, its blob and whether it is executable.
Listing = dict[str, Annotated[tuple[Digest, bool], Field(strict=False)]]


class StoredFixture(Stored):
    model_config = ConfigDict(extra="forbid")

    name: str
    repo: str = ""
    commit: str = ""
    install: str = ""
    files: Listing


class SetupManifest(Stored):
    files: Listing  # the condition's skills
    appended: Listing  # its steering
    git: bool
    fixture: StoredFixture | None = None
    revision: int = 0  # of the way in which it becomes a workspace

    @staticmethod
    def load(store: Store, digest: str) -> "SetupManifest":
        """The manifest in this blob. Raises Damaged, or ValueError if it holds something else."""
        if digest not in store.parsed_blobs:
            store.parsed_blobs[digest] = SetupManifest.model_validate(json.loads(store.blob(digest)))
        return cast(SetupManifest, store.parsed_blobs[digest])

    @property
    def _listings(self) -> list[Listing]:
        return [self.files, self.appended, self.fixture.files if self.fixture else {}]

    @cached_property
    def blob_addresses(self) -> list[str]:
        return [blob_address(blob) for listing in self._listings for blob, _ in listing.values()]

    @cached_property
    def unsafe_paths(self) -> list[str]:
        """The paths that would lead out of a workspace."""
        return [path for listing in self._listings for path in listing if relative_path(path) is None]

    def vet(self) -> None:
        """Raise ValueError or Damaged unless a check can safely write these paths, and give git this commit."""
        if self.fixture and self.fixture.repo and not re.fullmatch(COMMIT, self.fixture.commit):
            raise ValueError("its fixture's commit is wrong")
        if unsafe := self.unsafe_paths:
            raise Damaged(f'a trial\'s workspace has the path "{unsafe[0]}", which leaves the folder')
