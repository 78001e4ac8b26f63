"""The stored form of the workspace that a trial began with: a blob that lists other blobs."""

import json
import re
from typing import Annotated, Self

from pydantic import ConfigDict, Field

from harness.files import relative_path
from harness.store.records import Damaged
from harness.store.store import Digest, Store, Stored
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

    @classmethod
    def load(cls, store: Store, digest: str) -> Self:
        """The manifest in this blob. Raises Damaged, or ValueError if it holds something else."""
        return cls.model_validate(json.loads(store.blob(digest)))

    @property
    def entries(self) -> list[tuple[str, str]]:
        """Each file's path and blob."""
        listings = (self.files, self.appended, self.fixture.files if self.fixture else {})
        return [(path, blob) for listing in listings for path, (blob, _) in listing.items()]

    def vet(self) -> None:
        """Raise ValueError or Damaged if a check could not safely write these paths and give git this commit."""
        if self.fixture and self.fixture.repo and not re.fullmatch(COMMIT, self.fixture.commit):
            raise ValueError("its fixture's commit is wrong")
        for path, _ in self.entries:
            if relative_path(path) is None:
                raise Damaged(f'a trial\'s workspace has the path "{path}", which leaves the folder')
