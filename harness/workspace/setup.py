"""A trial's workspace as the agent finds it."""

import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from harness.adapters.protocol import Adapter
from harness.files import File, Files, encode, is_inside, write_files
from harness.store.store import Store
from harness.suite.model import Condition, Fixture
from harness.workspace.relocation import relocate

# An empty repository, written out because `git init` costs more than the rest of a trial's set-up.
_GIT_FILES = {
    ".git/HEAD": File(b"ref: refs/heads/main\n"),
    ".git/config": File(b"[core]\n\trepositoryformatversion = 0\n\tbare = false\n"),
    ".git/objects/info/packs": File(b"\n"),
    ".git/refs/.keep": File(b""),
}


class Setup(NamedTuple):
    """All that it takes to build a workspace. It is stored with the trial, for checks written later."""

    fixture: Fixture | None  # pinned
    files: Files  # the condition's skills
    appended: Files  # its steering, which goes behind any file of that name in the fixture
    git: bool = False

    @classmethod
    def of(cls, adapter: Adapter, condition: Condition, fixture: Fixture | None) -> "Setup":
        skills = adapter.skill_files({skill.name: skill.files for skill in condition.skills})
        steering = adapter.steering_files(dict(condition.steering))
        appended = {path: File(encode(text)) for path, text in steering.items()}
        return cls(fixture, skills, appended, adapter.needs_git)

    def save(self, store: Store) -> str:
        def listed(files: Files) -> dict[str, Any]:
            return {path: [store.put_blob(file.data), file.executable] for path, file in files.items()}

        manifest = {"files": listed(self.files), "appended": listed(self.appended), "git": self.git}
        if fixture := self.fixture:
            described = {name: getattr(fixture, name) for name in ("name", "repo", "commit", "install")}
            manifest["fixture"] = {**described, "files": listed(fixture.files)}
        return store.put_blob(json.dumps(manifest, sort_keys=True).encode())

    @classmethod
    def load(cls, store: Store, digest: str) -> "Setup":
        def read(listed: dict[str, Any]) -> Files:
            return {path: File(store.blob(blob), executable) for path, (blob, executable) in listed.items()}

        manifest = json.loads(store.blob(digest))
        described = manifest.get("fixture")
        fixture = Fixture(**{**described, "files": read(described["files"])}) if described else None
        return cls(fixture, read(manifest["files"]), read(manifest["appended"]), manifest["git"])

    def overlay(self, template: Path | None) -> Files:
        """The files that are written over the prepared fixture, or make up the workspace without one."""
        files = {} if template or not self.fixture else dict(self.fixture.files)
        if self.git and not (template and (template / ".git").exists()):
            files |= _GIT_FILES
        files |= self.files
        for path, addition in self.appended.items():
            before = files[path].data if path in files else b""
            if (
                not before
                and template
                and (template / path).is_file()
                and is_inside(template / path, template)
            ):
                before = (template / path).read_bytes()
            files[path] = File((before.rstrip(b"\n") + b"\n\n" if before else b"") + addition.data)
        return files


def setup_blobs(store: Store, digest: str) -> list[str]:
    """Every blob that a stored setup needs, itself included."""
    manifest = json.loads(store.blob(digest))
    groups: Iterable[dict[str, Any]] = (
        manifest["files"],
        manifest["appended"],
        manifest.get("fixture", {}).get("files", {}),
    )
    return [digest, *(blob for group in groups for blob, _ in group.values())]


def build(folder: Path, template: Path | None, overlay: Files) -> None:
    if template:
        shutil.copytree(template, folder, symlinks=True, dirs_exist_ok=True)
        relocate(folder)
        write_files(folder, overlay)
        return
    made = set()  # a new folder holds no links, so nothing needs checking
    for relative, file in overlay.items():
        path = os.path.join(folder, relative)
        if (parent := os.path.dirname(path)) not in made:
            os.makedirs(parent, exist_ok=True)
            made.add(parent)
        with open(path, "wb", buffering=0) as written:
            rest = memoryview(file.data)
            while rest:
                rest = rest[written.write(rest) :]
        if file.executable:
            os.chmod(path, 0o755)
