"""The repository at the merge base of a ref and HEAD. Reading it changes neither the index nor a file."""

import contextlib
import os
import shutil
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from harness.errors import UsageError, suggest
from harness.execution import process
from harness.files import prefixes

_GIT_TIMEOUT = 300
_SUBMODULE, _LINK = "160000", "120000"
_DEEPEN = "Fetch the history with `git fetch --unshallow` (in actions/checkout, fetch-depth: 0)."


class GitFailed(UsageError):
    """A git command ended with an error, whose words this holds."""


def _git(folder: Path, *words: str, stdin: bytes = b"", index: Path | None = None) -> list[str]:
    """What a git command prints, split at its NULs."""
    env = process.inherited_environment(keep=process.GIT_SETTINGS) | {
        "GIT_OPTIONAL_LOCKS": "0",
        "LC_ALL": "C",
    }
    env |= {"GIT_INDEX_FILE": str(index)} if index else {}
    try:
        done = process.run(["git", *words], cwd=folder, env=env, stdin=stdin, timeout=_GIT_TIMEOUT)
    except OSError:
        raise UsageError(
            "--against reads the old version from git, which is not installed. Install git."
        ) from None
    if done.code or done.ending != "finished":
        said = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ") or done.ending
        raise GitFailed(f"--against: git {words[0]} failed: {said}")
    return [name for name in os.fsdecode(done.stdout).removesuffix("\n").split("\0") if name]


def merge_base(project: Path, ref: str) -> "ChangesSinceCommit":
    """The history of the repository that holds `project`, back to where HEAD left `ref`. Raises UsageError."""
    try:
        [top] = _git(project, "rev-parse", "--show-toplevel")
    except GitFailed as error:
        if "not a git repository" not in str(error):
            raise
        cure = "Run `git init` and commit the old version, or leave out --against."
        raise UsageError(
            f"--against reads the old version from git, and this is no repository. {cure}"
        ) from None
    if not (head := _commit(project, "HEAD")):
        raise UsageError("--against needs a commit to compare with, and this branch has none. Commit first.")
    is_shallow = _git(project, "rev-parse", "--is-shallow-repository") == ["true"]
    if not (other := _commit(project, ref)):
        raise UsageError(f'--against: git knows no commit "{ref}". {_cure_for(project, ref, is_shallow)}')
    try:
        return ChangesSinceCommit(Path(top), _git(project, "merge-base", head, other)[0])
    except GitFailed:
        why = (
            f"in this shallow clone. {_DEEPEN}" if is_shallow else "at all. Name a branch that this one left."
        )
        raise UsageError(f'--against: "{ref}" and HEAD have no commit in common {why}') from None


def _commit(folder: Path, ref: str) -> str | None:
    with contextlib.suppress(GitFailed, ValueError):
        return _git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")[0]
    return None


def _cure_for(folder: Path, ref: str, is_shallow: bool) -> str:
    names = "".join(_git(folder, "for-each-ref", "--format=%(refname:short)")).split()
    if remote := next((name for name in names if name.endswith(f"/{ref}")), None):
        return f'Did you mean "{remote}"?'
    if is_shallow:
        return f"This clone is shallow. {_DEEPEN} A clone of one branch must also fetch the other."
    return suggest(ref, names).strip() or "Name a branch, tag or commit; `git fetch` brings those of others."


class ChangesSinceCommit:
    """What differs between a commit and the working tree. Paths are git's, from `top`."""

    def __init__(self, top: Path, commit: str) -> None:
        self.top, self.commit = top.resolve(), commit

    def name_of(self, path: str | Path) -> str | None:
        """Git's name for a path, or None if that lies outside the repository."""
        real = Path(os.path.realpath(path))
        return real.relative_to(self.top).as_posix() if real.is_relative_to(self.top) else None

    @cached_property
    def _old(self) -> dict[str, list[str]]:
        """The mode, type and object of each path in the commit."""
        entries = (line.partition("\t") for line in _git(self.top, "ls-tree", "-r", "-z", self.commit))
        return {path: about.split() for about, _, path in entries}

    @cached_property
    def changed(self) -> set[str]:
        """The paths that were edited, added or deleted since, committed or not. Ignored ones are none of them."""
        edited = _git(
            self.top,
            "diff",
            "--name-only",
            "--no-renames",
            "--ignore-submodules=none",
            "-z",
            self.commit,
            "--",
        )
        added = (
            name.rstrip("/") for name in _git(self.top, "ls-files", "-z", "--others", "--exclude-standard")
        )
        inner = (f"{path}/{name}" for path, own in self._submodules.items() if own for name in own.changed)
        return {*edited, *added, *inner}

    @cached_property
    def _submodules(self) -> dict[str, "ChangesSinceCommit | None"]:
        """Each submodule that is checked out, or None for one that lacks its old commit."""
        found = {}
        for path, (mode, _, commit) in self._old.items():
            if mode == _SUBMODULE and (self.top / path / ".git").exists():
                found[path] = (
                    ChangesSinceCommit(self.top / path, commit) if _commit(self.top / path, commit) else None
                )
        return found

    def require_old(self, name: str) -> None:
        """Raise UsageError if this path lies in a submodule whose old commit is not here."""
        for path, own in self._submodules.items():
            if not own and name.startswith(f"{path}/"):
                cure = f"Fetch it with: git -C {path} fetch origin {self._old[path][2]}"
                raise UsageError(f"--against: the submodule {path} lacks the commit that it was at. {cure}")

    @cached_property
    def renamed(self) -> dict[str, str]:
        """The earlier name of each path that git takes for renamed."""
        words = _git(
            self.top, "diff", "--name-status", "--find-renames", "--diff-filter=R", "-z", self.commit, "--"
        )
        return dict(zip(words[2::3], words[1::3], strict=True))

    def is_known(self, path: Path) -> bool:
        """Whether git can tell if this file has changed, which it cannot of an ignored or foreign one."""
        name = self.name_of(path)
        return name is not None and any(
            one in self._old or one in self.changed for one in (name, *map(Path.as_posix, Path(name).parents))
        )

    def was_unknown(self, name: str) -> bool:
        """Whether git says nothing of a path. One in a repository that has been added since is new, not unknown."""
        return not any(one in self.changed and one not in self._submodules for one in prefixes(name))

    def restore(self, target: Path) -> None:
        """Write the commit's files below `target`.

        What has not changed is copied from the working tree, so that no filter or line end passes for an edit.
        """
        (target / ".git").mkdir(parents=True)  # it marks the top of a repository
        files = {path for path, (mode, *_) in self._old.items() if mode != _SUBMODULE}
        self.copy(files - self.changed, target)
        if wanted := files & self.changed:
            index, paths = target / ".git/index", b"\0".join(map(os.fsencode, sorted(wanted)))
            _git(self.top, "read-tree", self.commit, index=index)
            _git(self.top, "checkout-index", "-z", "--stdin", f"--prefix={target}/", stdin=paths, index=index)
        for path, own in self._submodules.items():
            if own:
                own.restore(target / path)
        for link in (target / path for path in files if self._old[path][0] == _LINK):
            # One with an absolute target would lead back to today's files.
            if link.is_symlink() and os.path.isabs(aim := os.readlink(link)) and (name := self.name_of(aim)):
                link.unlink()
                link.symlink_to(target / name)

    def copy(self, paths: Iterable[str], target: Path) -> None:
        """Copy these files of the working tree to where `target` has none."""
        for path in paths:
            if os.path.lexists(self.top / path) and not os.path.lexists(target / path):
                with contextlib.suppress(FileExistsError, NotADirectoryError):  # its folder was a file then
                    (target / path).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(self.top / path, target / path, follow_symlinks=False)
