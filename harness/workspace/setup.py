"""A trial's workspace as the agent finds it."""

import json
import time
from pathlib import Path
from typing import NamedTuple, Protocol, Self

from harness.files import File, Files, is_inside, prefixes, write_files, write_new_files
from harness.store.setups import Listing, SetupManifest, StoredFixture
from harness.store.store import Store
from harness.suite.model import Fixture
from harness.workspace.copying import copy_tree
from harness.workspace.fixtures import relocate
from harness.workspace.layout import set_time

_AGE = 3600 * 10**9  # of the files that we write, so that whatever an agent writes is newer

_EMPTY_REPOSITORY = {  # of a setup of revision 0
    ".git/HEAD": File(b"ref: refs/heads/main\n"),
    ".git/config": File(b"[core]\n\trepositoryformatversion = 0\n\tbare = false\n"),
    ".git/objects/info/packs": File(b"\n"),
    ".git/refs/.keep": File(b""),
}


class Blobs(Protocol):
    """Where files' bytes go: the store, or what travels between a cluster's client and worker."""

    def put_blob(self, data: bytes) -> str: ...


def list_files(files: Files, blobs: Blobs) -> Listing:
    return {path: (blobs.put_blob(file.data), file.executable) for path, file in files.items()}


def load_files(listing: Listing, store: Store) -> Files:
    return {path: File(store.blob(blob), executable) for path, (blob, executable) in listing.items()}


class Setup(NamedTuple):
    """All that it takes to build a workspace. It is stored with the trial, for checks written later."""

    fixture: Fixture | None  # pinned
    files: Files  # the condition's skills
    appended: Files  # its steering, which goes behind any file of that name in the fixture
    git: bool = False
    # Under revision 0 its repository had no commit, and a trial listed no deleted folder of its files.
    revision: int = 1

    def manifest(self, blobs: Blobs) -> SetupManifest:
        """This setup with a digest in the place of each file's bytes, which go into `blobs`."""
        listed = None
        if fixture := self.fixture:
            listed = StoredFixture(
                name=fixture.name,
                repo=fixture.repo,
                commit=fixture.commit,
                install=fixture.install,
                files=list_files(fixture.files, blobs),
            )
        files, appended = list_files(self.files, blobs), list_files(self.appended, blobs)
        return SetupManifest(
            files=files, appended=appended, git=self.git, fixture=listed, revision=self.revision
        )

    def save(self, store: Store) -> str:
        """Store the files and the manifest, and return the manifest's digest."""
        manifest = self.manifest(store).model_dump(exclude_none=True)
        return store.put_blob(json.dumps(manifest, sort_keys=True).encode())

    @classmethod
    def load(cls, store: Store, digest: str) -> Self:
        return cls.from_manifest(SetupManifest.load(store, digest), store)

    @classmethod
    def from_manifest(cls, manifest: SetupManifest, store: Store) -> Self:
        fixture = None
        if stored := manifest.fixture:
            files = load_files(stored.files, store)
            fixture = Fixture(stored.name, stored.repo, stored.commit, stored.install, files)
        files, appended = load_files(manifest.files, store), load_files(manifest.appended, store)
        return cls(fixture, files, appended, manifest.git, manifest.revision)

    def overlay(self, template: Path | None) -> Files:
        """The files that are written over the prepared fixture, or make up the workspace without one."""
        files = {} if template or not self.fixture else dict(self.fixture.files)
        if self.git and not self.revision and not (template and (template / ".git").exists()):
            files |= _EMPTY_REPOSITORY
        files |= self.files
        for path, addition in self.appended.items():
            before = files[path].data if path in files else b""
            if not before and template and (own := template / path).is_file() and is_inside(own, template):
                before = own.read_bytes()
            files[path] = File((before.rstrip(b"\n") + b"\n\n" if before else b"") + addition.data)
        return files

    def build(self, folder: Path, template: Path | None) -> Files:
        """Fill the empty `folder`, given the prepared fixture. Returns the files that are not copied from that."""
        overlay = self.overlay(template)
        if template:
            copy_tree(template, folder)
            relocate(folder)
            write_files(folder, overlay)
        else:
            write_new_files(folder, overlay)
        when = template.stat().st_mtime_ns if template else time.time_ns() - _AGE
        for relative in {name for written in overlay for name in prefixes(written)}:
            set_time(f"{folder}/{relative}", when)
        if self.revision and (self.git or self.fixture):
            from harness.workspace.repositories import set_up_git

            return overlay | set_up_git(folder, template, self.fixture, self.files, self.appended, self.git)
        return overlay
