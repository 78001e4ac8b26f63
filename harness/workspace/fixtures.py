"""Fixtures that need work: a repository's commit is resolved, and cloning and installing happen once."""

import json
import os
import re
import shutil
import stat
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from harness import limits
from harness.errors import HarnessError
from harness.execution import cancellation, process
from harness.execution.temp_dirs import TempDirs
from harness.files import remove, write_files
from harness.hashing import digest
from harness.store.locks import Lock
from harness.store.versions import COMMIT
from harness.suite.model import Fixture
from harness.workspace.changes import list_tree
from harness.workspace.copying import copy_tree
from harness.workspace.installs import fingerprint

_GIT_TIMEOUT, _INSTALL_TIMEOUT = 900, 1800
_NOTE = ".eval-harness-paths.json"


class FixtureError(HarnessError):
    """A fixture could not be set up, which says nothing about the agent."""


def fixture_digest(fixture: Fixture) -> str:
    """The digest of a pinned fixture. The commit stands for the repository, wherever that is kept."""
    return digest([fixture.commit if fixture.repo else "", fixture.install, fixture.files_digest])


def prepared_names(fixture: Fixture) -> set[str]:
    """The names in the cache that a pinned fixture has a use for."""
    return {fixture_digest(one) for one in (fixture, _beneath(fixture)) if one}


def _beneath(fixture: Fixture) -> Fixture | None:
    """The installed repository that a fixture's files are written over. Without one, `install` reads them."""
    return replace(fixture, files={}) if fixture.repo and fixture.files else None


def is_commit(ref: str) -> bool:
    return bool(re.fullmatch(COMMIT, ref))


class Fixtures:
    """One run's access to fixtures, which are prepared in the folder `cache`."""

    def __init__(self, project: Path, cache: Path, temp_dirs: TempDirs) -> None:
        self._project, self._cache, self.temp_dirs = project, cache, temp_dirs
        self._installed: dict[str, str] = {}
        self._failed: dict[str, FixtureError] = {}
        self._locks: dict[str, threading.Lock] = {}

    def resolve(self, fixture: Fixture) -> str:
        """The commit that the fixture's branch, tag or short id names now."""
        ref, repo = fixture.commit or "HEAD", self._location(fixture)
        listing = _git(fixture, self._project, "ls-remote", "--", repo, ref, ref + "^{}")
        refs = {name: commit for commit, _, name in (line.partition("\t") for line in listing.splitlines())}
        for name in (f"refs/heads/{ref}", f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}", ref):
            if name in refs:
                return refs[name]
        with self.temp_dirs.folder() as clone:
            _git(fixture, clone, "clone", "--quiet", "--bare", "--", repo, ".")
            try:
                return _git(fixture, clone, "rev-parse", "--verify", "--end-of-options", ref + "^{commit}")
            except FixtureError:
                raise FixtureError(f'fixture "{fixture.name}": its repository has no "{ref}".') from None

    def prepared(self, fixture: Fixture | None) -> Path | None:
        """The tree to copy for a pinned fixture, or None where writing its files is all there is to do."""
        if fixture is None or not (fixture.repo or fixture.install):
            return None
        key = fixture_digest(fixture)
        target = self._cache / key
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._failed and not target.is_dir():
                try:
                    self._prepare_once(fixture, target)
                except FixtureError as error:
                    self._failed[key] = error
                except OSError as error:
                    self._failed[key] = FixtureError(f'fixture "{fixture.name}": {error}')
            if key in self._failed:
                raise self._failed[key]
        return target

    def installed(self, fixture: Fixture | None) -> str | None:
        """The fingerprint of what a pinned fixture's `install` produced here, if it has one."""
        if not (fixture and fixture.install and (tree := self.prepared(fixture))):
            return None
        with self._locks[tree.name]:
            if tree.name not in self._installed:
                note = _read_note(tree)  # an earlier release left none, or one without a fingerprint
                self._installed[tree.name] = note.get("installed") or fingerprint(
                    tree, note.get("folder", "")
                )
            return self._installed[tree.name]

    def bundle(self, fixture: Fixture) -> bytes:
        """The pinned commit's history, if its repository is on this disk and so out of others' reach."""
        if not (fixture.repo.startswith("file://") or os.path.exists(self._location(fixture))):
            return b""
        clone = self.prepared(replace(fixture, install="", files={}))
        assert clone
        with self.temp_dirs.folder() as folder:
            _git(fixture, clone / "project", "bundle", "create", "--quiet", str(folder / "bundle"), "main")
            return (folder / "bundle").read_bytes()

    def _prepare_once(self, fixture: Fixture, target: Path) -> None:
        with Lock(f"{target}.lock").held(cancellation.current()):
            if target.is_dir():
                return
            # Built outside the project, where an installer cannot find the project's own manifests.
            with self.temp_dirs.folder() as folder:
                if beneath := self.prepared(_beneath(fixture)):
                    _lay_over(beneath, fixture, folder)
                else:
                    self._build(fixture, folder)
                    if fixture.install:
                        _write_note(folder, str(folder))
                remove(staged := f"{target}.tmp")
                shutil.move(folder, staged)
                os.rename(staged, target)

    def _build(self, fixture: Fixture, folder: Path) -> None:
        if not fixture.repo:
            write_files(folder, fixture.files)
            _install(fixture, folder)
            return
        (project := folder / "project").mkdir()
        repo, git = self._location(fixture), partial(_git, fixture, project)
        git("init", "--quiet")
        try:  # this commit's history alone: a later one may hold the fix that the task asks for
            git("fetch", "--quiet", "--no-tags", "--", repo, fixture.commit)
        except FixtureError:  # some servers only give out what a name leads to
            git("fetch", "--quiet", "--no-tags", "--", repo, "refs/heads/*", "refs/tags/*")
        git("-c", "core.autocrlf=false", "checkout", "--quiet", "-B", "main", fixture.commit)
        remove(project / ".git" / "FETCH_HEAD")
        _install(fixture, project)

    def _location(self, fixture: Fixture) -> str:
        local = self._project / os.path.expanduser(fixture.repo)
        return str(local) if os.path.exists(local) else fixture.repo


def _git(fixture: Fixture, folder: Path, *args: str) -> str:
    return _run(fixture, "git", ["git", *args], folder, _GIT_TIMEOUT)


def _install(fixture: Fixture, folder: Path) -> None:
    if fixture.install:
        _run(fixture, "its install command", process.shell(fixture.install), folder, _INSTALL_TIMEOUT)


def _run(fixture: Fixture, what: str, argv: list[str], folder: Path, timeout: float) -> str:
    subject = f'fixture "{fixture.name}": {what}'
    env = process.inherited_environment(keep=process.GIT_SETTINGS)  # CI passes a clone's login in these
    try:
        finished = process.run(argv, cwd=folder, env=env | {"GIT_TERMINAL_PROMPT": "0"}, timeout=timeout)
    except OSError as error:
        raise FixtureError(f"{subject} could not start: {error}") from None
    if finished.ending != "finished":
        how = f"took more than {timeout:g} s" if finished.ending == "timeout" else "printed too much"
        raise FixtureError(f"{subject} {how}.")
    if finished.code:
        raise FixtureError(f"{subject} exited with {finished.code}. {finished.last_words()}".strip())
    return finished.stdout.decode("utf-8", "replace").strip()


def _lay_over(beneath: Path, fixture: Fixture, folder: Path) -> None:
    """Make `folder` what it would be if the fixture's files had been written right after the install."""
    copy_tree(beneath, folder)
    relocate(folder)  # a file's path may lead through a link
    write_files(folder, fixture.files)
    if note := _read_note(beneath):
        _rename(folder, note["holders"], str(folder), note["folder"])
        _write_note(folder, note["folder"])


def _write_note(folder: Path, made_in: str) -> None:
    """Record what was installed, and which text files and links name the folder that it was installed in."""
    own, holders = os.fsencode(made_in), []
    for name, status in list_tree(folder)[0].items():
        if stat.S_ISLNK(status.st_mode):
            content = os.fsencode(os.readlink(folder / name))
        elif stat.S_ISREG(status.st_mode) and status.st_size <= limits.MB:
            content = (folder / name).read_bytes()
        else:
            continue
        if own in content and b"\0" not in content:
            holders.append(name)
    note = {"folder": made_in, "holders": holders, "installed": fingerprint(folder, made_in)}
    (folder / _NOTE).write_text(json.dumps(note))


def _read_note(tree: Path) -> dict[str, Any]:
    return json.loads((tree / _NOTE).read_text()) if (tree / _NOTE).is_file() else {}


def relocate(copy: Path) -> None:
    """Rewrite the files and links that `_write_note` found, so that a fresh copy names itself."""
    if note := _read_note(copy):
        (copy / _NOTE).unlink()
        _rename(copy, note["holders"], note["folder"], str(copy))


def _rename(tree: Path, holders: list[str], old: str, new: str) -> None:
    """Put one folder's path in the place of another's, in these files and links."""
    for path in (tree / name for name in holders):
        if path.is_symlink():
            target = os.readlink(path).replace(old, new)
            path.unlink()
            path.symlink_to(target)
        elif path.is_file():
            status = path.stat()
            path.chmod(status.st_mode | stat.S_IWUSR)
            path.write_bytes(path.read_bytes().replace(os.fsencode(old), os.fsencode(new)))
            path.chmod(status.st_mode)
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))  # or a build tool would start over
