"""Git in a workspace, as a user would have it: a commit, an identity, and no sign of the files that we add.

Those are ignored through `core.excludesFile`. Agents' own tools obey `.gitignore` and `.git/info/exclude`,
and would pass over a skill's files, or refuse to read them.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from harness.execution import process
from harness.files import File, Files, content_or_nothing, prefixes, write_new_files
from harness.suite.model import Fixture
from harness.workspace.changes import BYPRODUCTS
from harness.workspace.first_commit import EMAIL, NAME, FirstCommit

_GIT_TIMEOUT = 120
_CLONE = "project"
_NEW = f"""\
[core]
\trepositoryformatversion = 0
\tbare = false
\tautocrlf = false
\tfilemode = {"false" if os.name == "nt" else "true"}
"""
_SETTINGS = f"""\
[core]
\texcludesFile = .git/info/local
[user]
\tname = {NAME}
\temail = {EMAIL}
[commit]
\tgpgSign = false
[tag]
\tgpgSign = false
"""
_FILTER = '[filter "local{0}"]\n\tclean = sh \\"$(git rev-parse --git-common-dir)/info/local.sh\\" {0}\n'
# Git sees a file without what we appended to it, and so still sees the agent's edits. The dots keep newlines.
_WITHOUT_OURS = b"""\
all=$(cat; echo .) ours=$(cat "$0.$1.ours"; echo .) theirs=$(cat "$0.$1.theirs"; echo .)
all=${all%.} ours=${ours%.} theirs=${theirs%.}
case $all in
  *"$ours"*) printf %s "${all%"$ours"*}$theirs${all##*"$ours"}" ;;
  *) printf %s "$all" ;;
esac
"""


def set_up_git(
    folder: Path, template: Path | None, fixture: Fixture | None, ours: Files, appended: Files, create: bool
) -> Files:
    """Ready the repositories at the top of a built workspace and in its folders. Returns what it wrote.

    `ours` are the files that we add. With `create`, a top without a repository gets one.
    """
    roots = [f"{path.name}/" for path in sorted(folder.iterdir()) if _is_repository(path)] if fixture else []
    if template:  # its `.claude/skills` may be a link to another of its folders
        ours, appended = _where_they_lie(folder, ours), _where_they_lie(folder, appended)
    written: Files = {}
    if is_new := create and not ((folder / ".git/HEAD").exists() or (folder / ".git").is_file()):
        written = _create(folder, fixture, ours.keys() | appended.keys(), bool(template))
    remaining = sorted({*ours, *appended})
    for root in (*roots, *([""] if is_new or (fixture and _is_repository(folder)) else [])):
        paths = [path for path in remaining if path.startswith(root)]
        remaining = [path for path in remaining if not path.startswith(root)]
        repository = _Repository(folder, root, _Theirs(template, fixture))
        written |= repository.hide(paths, ours, appended, is_new=is_new and not root)
    return written


def _where_they_lie(folder: Path, files: Files) -> Files:
    real = folder.resolve()
    return {(folder / path).resolve().relative_to(real).as_posix(): file for path, file in files.items()}


def _is_repository(folder: Path) -> bool:
    return (folder / ".git/HEAD").is_file() and not (folder.is_symlink() or (folder / ".git").is_symlink())


def _create(folder: Path, fixture: Fixture | None, covered: set[str], installed: bool) -> Files:
    """Commit the fixture's files. What `install` made stays out, as it may differ when it is made again."""
    files, nested = {}, {}
    if fixture:
        files = {path: file for path, file in fixture.files.items() if ".git" not in path.lower().split("/")}
        if fixture.repo:
            files = {path: file for path, file in files.items() if prefixes(path)[0] != _CLONE}
            nested = {_CLONE: fixture.commit} if len(fixture.commit) == 40 else {}
    if any(path.rpartition("/")[2] == ".gitignore" for path in files):
        for path in _ignored(folder, files):
            del files[path]
    intact = (
        path
        for path, file in files.items()
        if path not in covered and (not installed or content_or_nothing(folder / path) == file.data)
    )
    on_disk = {path: os.lstat(folder / path) for path in intact if os.path.lexists(folder / path)}
    written = {f".git/{name}": file for name, file in FirstCommit(files, nested).files(on_disk).items()}
    write_new_files(folder, written)
    (folder / ".git/hooks").mkdir(exist_ok=True)
    return written


def _ignored(folder: Path, paths: Iterable[str]) -> list[str]:
    """The paths that the workspace's `.gitignore` files name."""
    write_new_files(folder, {".git/HEAD": File(b"ref: refs/heads/main\n")})
    for name in ("objects", "refs"):
        (folder / ".git" / name).mkdir(exist_ok=True)
    settings = ("-c", "core.excludesFile=", "-c", "core.ignoreCase=false")
    asked = (f"./{path}" for path in paths)  # or a colon would begin a pattern
    found = _git(folder, *settings, "check-ignore", "--no-index", "-z", "--stdin", lines=asked)
    return [path.removeprefix("./") for path in found]


class _Theirs:
    """The fixture's files, without ours over them."""

    def __init__(self, template: Path | None, fixture: Fixture | None) -> None:
        self._template, self._files = template, fixture.files if fixture else {}
        self.installs = bool(fixture and fixture.install)

    def __contains__(self, path: str) -> bool:
        return path in self._files or bool(self._template and os.path.lexists(self._template / path))

    def __getitem__(self, path: str) -> bytes:
        return content_or_nothing(self._template / path) if self._template else self._files[path].data


class _Repository:
    """One repository of a workspace. `root` is its folder with a slash, or nothing for the top."""

    def __init__(self, workspace: Path, root: str, theirs: _Theirs) -> None:
        self._workspace, self._root, self._theirs = workspace, root, theirs

    def hide(self, paths: list[str], ours: Files, appended: Files, is_new: bool) -> Files:
        """Give it an identity, and keep our `paths` out of its sight. Returns what it wrote."""
        tracked = self._tracked([path for path in paths if path in self._theirs])
        extended = [path for path in tracked if path not in ours and not tracked[path].startswith("120000")]
        patterns = self._patterns(paths) + (sorted(BYPRODUCTS) if is_new and self._theirs.installs else [])
        contents = {"info/local": os.fsencode("".join(f"{pattern}\n" for pattern in patterns))}
        settings = _SETTINGS + (_NEW if is_new else "")
        for number, path in enumerate(extended):
            original = self._theirs[path]
            contents[f"info/local.sh.{number}.ours"] = (b"\n\n" if original else b"") + appended[path].data
            contents[f"info/local.sh.{number}.theirs"] = original[len(original.rstrip(b"\n")) :]
            settings += _FILTER.format(number)
        if extended:
            rules = (f"{self._pattern(path)} filter=local{number}\n" for number, path in enumerate(extended))
            attributes = os.fsencode("".join(rules)) + self._read("info/attributes")
            contents |= {"info/local.sh": _WITHOUT_OURS, "info/attributes": attributes}
        contents["config"] = settings.encode() + self._read("config")  # the fixture's own come later, and win
        written = {f"{self._root}.git/{name}": File(data) for name, data in contents.items()}
        write_new_files(self._workspace, written)
        if tracked:
            folder, replaced = self._workspace / self._root, tracked.keys() - set(extended)
            _git(
                folder, "update-index", "-z", "--index-info", lines=tracked.values()
            )  # this drops their sizes
            _git(
                folder, "update-index", "-z", "--skip-worktree", "--stdin", lines=map(self._within, replaced)
            )
            _git(folder, "update-index", "-q", "--refresh")
            written[f"{self._root}.git/index"] = File(self._read("index"))
        return written

    def _tracked(self, paths: list[str]) -> dict[str, str]:
        """The line of the index for each of these paths that has one."""
        lines = _git(self._workspace / self._root, "ls-files", "--stage", "-z") if paths else []
        listed = {self._root + line.partition("\t")[2]: line for line in lines}
        return {path: listed[path] for path in paths if path in listed}

    def _patterns(self, paths: list[str]) -> list[str]:
        """Patterns for our files, and for what running a skill or a script leaves beside them."""
        marks = ("/SKILL.md", "/.claude-plugin/plugin.json")
        tops = (path.removesuffix(mark) for path in paths for mark in marks if path.endswith(mark))
        whole = {top for top in tops if top != self._root.rstrip("/")}
        single = [path for path in paths if whole.isdisjoint(prefixes(path))]
        caches = {path.rpartition("/")[0] + "/__pycache__" for path in single if re.search(r"/.*\.py$", path)}
        return [self._pattern(path) for path in sorted({*whole, *single, *caches})]

    def _pattern(self, path: str) -> str:
        return "/" + re.sub(r"\s", "?", re.sub(r"[\\*?\[]", r"\\\g<0>", self._within(path)))

    def _within(self, path: str) -> str:
        return path.removeprefix(self._root)

    def _read(self, name: str) -> bytes:
        path = self._workspace / self._root / ".git" / name
        return path.read_bytes() if path.is_file() else b""


def _git(folder: Path, *args: str, lines: Iterable[str] = ()) -> list[str]:
    """What git lists, given `lines`. The exit code 1 is no fault: nothing is ignored, or a file has changed."""
    stdin = b"".join(os.fsencode(line) + b"\0" for line in lines)
    finished = process.run(["git", *args], cwd=folder, timeout=_GIT_TIMEOUT, stdin=stdin)
    if finished.ending != "finished" or finished.code not in (0, 1):
        raise OSError(f"git failed: {finished.last_words() or finished.ending}")
    return [os.fsdecode(line) for line in finished.stdout.split(b"\0") if line]
