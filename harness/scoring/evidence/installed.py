"""What the harness put into a trial's workspace for its condition, and text without any trace of that."""

import contextlib
import posixpath
import re
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

from harness.files import prefixes
from harness.store.file_changes import FileChange
from harness.store.records import Damaged
from harness.store.setups import SetupManifest
from harness.store.store import Store
from harness.suite.components.links import DOCUMENTS
from harness.workspace.changes import is_byproduct

WORKSPACE = "/workspace"  # stands for the temporary folder, which differs from trial to trial

# Where agents keep skills and steering. A baseline that looks there and finds nothing is as telling.
_HOME = r"\.(?:claude|agents?|codex|gemini|opencode|crush|kiro)"
_USUAL_FOLDERS = re.compile(rf"(?:.*/)?{_HOME}(?:/(?:skills|installed-plugins)(?:/.*)?|/rules|/steering)?")
_USUAL_STEERING = re.compile(r"(?:AGENTS|CLAUDE|GEMINI)\.md|\.claude/rules/steering\.md|\.kiro/steering/.*")
_COMPONENT = re.compile(r".*?/installed-plugins/[^/]+(?=/)|.*(?=/(?i:skill\.md)$)")
_ABOVE_COMPONENTS = re.compile(rf"{_HOME}/(?:skills/|installed-plugins/)?")
_CALL_FOLDER = r"eval-harness-[0-9a-f]{12}[-\\/]{1,2}[0-9a-f]{12}"
_TEMPORARY = re.compile(
    rf"""(?:\b[A-Z]:)?(?:[\\/]{{1,2}}[^\s\\/"'`:=()<>]{{1,80}}){{0,16}}[\\/]{{1,2}}{_CALL_FOLDER}"""
)
_PATH = re.compile(r"[\w.@+*~/\\-]+")
_LINE_NUMBER = re.compile(r"^\s*\d+[\t→:|]")
_TELLING_CHARS = 12  # a shorter line could be anyone's


def unnumbered(line: str) -> str:
    return _LINE_NUMBER.sub("", line).strip()


def without_temporary_paths(text: str) -> str:
    if "eval-harness-" not in text:
        return text
    return re.sub(_CALL_FOLDER, WORKSPACE[1:], _TEMPORARY.sub(WORKSPACE, text))


def resolved(path: str, folder: str = "") -> str:
    """A path that an agent wrote in `folder`, relative to the workspace if it lies there."""
    path = posixpath.join(WORKSPACE, folder, without_temporary_paths(path).replace("\\", "/"))
    return posixpath.normpath(path).removeprefix(f"{WORKSPACE}/")


def paths_in(text: str) -> list[str]:
    """The words of `text` that could be paths."""
    return [word.rstrip(".") or word for word in _PATH.findall(without_temporary_paths(text))]


class Installed:
    """The condition's skills, linked files, plugins and steering, as a trial's setup lists them."""

    def __init__(self, store: Store, setup: SetupManifest | None, changes: Sequence[FileChange]) -> None:
        self._store = store
        self.files = {path: entry[0] for path, entry in setup.files.items()} if setup else {}
        self.steering = {path: entry[0] for path, entry in setup.appended.items()} if setup else {}
        fixture = setup.fixture if setup else None
        changed = (change.path for change in changes if change.path not in self.files)
        self._given = _with_folders(fixture.files if fixture else ())
        self._theirs = self._given | _with_folders(changed)
        self._their_blobs = [entry[0] for entry in fixture.files.values()] if fixture else []
        self._their_blobs += (one.blob for one in changes if one.blob and not is_byproduct(one.path))
        self._unlisted_fixture = bool(fixture and (fixture.repo or fixture.install))
        self._ours = _with_folders([*self.files, *self.steering])
        self._roots = sorted({found[0] for path in self.files if (found := _COMPONENT.match(path))}, key=len)
        self._plugins = [posixpath.basename(root) for root in self._roots if "/installed-plugins/" in root]
        self._tops = {path.partition("/")[0] for path in (*self._roots, *filter(_is_apart, self.files))}

    def holds(self, path: str) -> bool:
        """Whether a look at this resolved path tells of the condition and of nothing else."""
        if path in self.files or path in self._theirs:
            return path in self.files
        if _USUAL_FOLDERS.fullmatch(path) or self._root_of(path) or path.endswith("*/SKILL.md"):
            return True
        ours = path in self._ours or _USUAL_STEERING.fullmatch(path)
        return bool(ours) and self._is_surely_ours(path)

    def put_there(self, path: str) -> bool:
        """Whether this file or folder would not have been there without the condition."""
        return path in self._ours and path not in self._given and self._is_surely_ours(path)

    def _is_surely_ours(self, path: str) -> bool:
        """A repository or an `install` may have made the same path, unless that is an agent's own."""
        return path in self.files or _is_apart(path) or not self._unlisted_fixture

    def anonymous(self, text: str) -> str:
        """`text` without temporary paths, and with a component's paths as they are within it."""
        text = without_temporary_paths(text)
        if any(top in text for top in self._tops):
            text = _PATH.sub(lambda found: self._shortened(found[0]), text)
        return text

    def without_plugins(self, name: str) -> str:
        """The name of a tool or a sub-agent, without the plugin that brought it."""
        for plugin in self._plugins:
            name = name.removeprefix(f"{plugin}:").replace(f"mcp__plugin_{plugin}_", "mcp__")
        return re.sub(
            r"^mcp__plugin_[^_]+_(?!_)", "mcp__", name
        )  # a stand-in's plugin may have no folder here

    def without_steering(self, text: str) -> str:
        """`text` without the steering, which is added to a file that the fixture or the agent may have too."""
        for blob in self.steering.values():
            if (steering := self._text(blob).strip()) and steering.partition("\n")[0] in text:
                numbered = (
                    rf"(?:[ \t]{{0,8}}\d{{1,8}}\W{{1,2}})?{re.escape(line)}" for line in steering.split("\n")
                )
                text = re.sub(r"(?:(?<=\n)\n)?" + r"\n".join(numbered) + r"\n?", "", text)
        return text

    def lines_under(self, paths: Iterable[str]) -> set[str]:
        """The lines that reading or listing these resolved paths could print."""
        lines: set[str] = set()
        for path in paths:
            folder = re.sub(r"[^/]*[*?{\[].*", "", path).rstrip("/")  # a pattern may match anything below it
            for name, blob in (self.files | self.steering).items():
                if not folder or folder in prefixes(name):
                    lines.update(name.split("/"), map(str.strip, self._text(blob).splitlines()))
        return lines - {""}

    def lines_quoted(self, text: str) -> set[str]:
        """The lines of each of the condition's pages that `text` quotes, by whatever command it was read.

        A line that the task's files or the agent's work hold too is theirs.
        """
        pages = _pages(
            self._store, tuple(blob for path, blob in self.files.items() if path.endswith(DOCUMENTS))
        )
        if not (quoted := pages.keys() & map(unnumbered, text.splitlines() if pages else ())):
            return set()
        blobs = {pages[line] for line in quoted - self._their_lines}
        return (
            {line.strip() for blob in blobs for line in self._text(blob).splitlines()}
            - self._their_lines
            - {""}
        )

    @cached_property
    def _their_lines(self) -> set[str]:
        return {line.strip() for blob in self._their_blobs for line in self._text(blob).splitlines()}

    def _text(self, blob: str) -> str:
        with contextlib.suppress(Damaged):
            return self._store.blob(blob).decode("utf-8", "replace")
        return ""

    def _root_of(self, path: str) -> str | None:
        return next((root for root in self._roots if path == root or path.startswith(f"{root}/")), None)

    def _shortened(self, word: str) -> str:
        if not any(top in word for top in self._tops):
            return word
        written = word.rstrip(".")
        path, full_stop = resolved(written), word[len(written) :]
        if root := self._root_of(path):
            return (path[len(root) + 1 :] or ".") + full_stop
        above = _ABOVE_COMPONENTS.match(path) if path in self.files else None
        return path[above.end() :] + full_stop if above else word


@lru_cache(maxsize=8)  # each trial of a condition asks
def _pages(store: Store, blobs: tuple[str, ...]) -> dict[str, str]:
    """The blob that holds each telling line of these pages."""
    found: dict[str, str] = {}
    for blob in blobs:
        with contextlib.suppress(Damaged):
            lines = map(str.strip, store.blob(blob).decode("utf-8", "replace").splitlines())
            found |= dict.fromkeys((line for line in lines if len(line) >= _TELLING_CHARS), blob)
    return found


def _is_apart(path: str) -> bool:
    """Whether the path lies in an agent's own folder, where a project's files seldom are."""
    return bool(re.match(rf"{_HOME}(/|$)", path))


def _with_folders(paths: Iterable[str]) -> set[str]:
    return {one for path in paths for one in prefixes(path)}
