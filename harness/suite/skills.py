"""A skill's folder, which is read once."""

import os
import re
import stat
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path

from harness import limits
from harness.errors import InputError
from harness.files import File, Files, is_executable, is_inside, read_bytes, read_text
from harness.hashing import digest, digest_bytes
from harness.suite.eval_files import MAIN, OWN_EVAL_FOLDERS, is_eval_file
from harness.suite.front_matter import loose_front_matter
from harness.suite.plugins import Plugin, plugin_holding
from harness.suite.withheld import holds_earlier_run, without_reports

PROJECT_FILES = (
    *("eval-harness.toml", "dodo.py", "doit.cfg", ".gitignore", ".github"),
    *(".env", ".venv", "venv", "uv.lock", ".idea", ".vscode", ".claude/settings.local.json"),
)
_OUTPUTS = ("*.tar.gz", "junit*.xml", "report.html")  # ours, when commands are run in the skill's folder
SKILL_FILES = ("SKILL.md", "skill.md", "Skill.md", "SKILL.MD")
VALID_NAME = re.compile(r"(?=.{1,64}$)[a-z0-9]+(-[a-z0-9]+)*")
_REPOSITORY_MARKS = (".git", "eval-harness.toml")
_LITTER = {".git", "__pycache__", ".DS_Store", "Thumbs.db"}

PathParts = tuple[str, ...]


class Skill:
    """A folder whose files are read at first use. What is hashed is what is installed."""

    def __init__(
        self, path: Path, shown: str, within: Iterable[Path], hidden: Mapping[PathParts, str]
    ) -> None:
        """Its links may lead `within` these folders, of which the first is the project's.

        `hidden` gives the real paths of the harness's files.
        """
        self.path, self.real_path, self.shown, self._within = path, path.resolve(), shown, (path, *within)
        self.hidden = hidden
        # A project may lie inside its own skill; its results and criteria are no part of that skill.
        own = (path.parts, self.real_path.parts)
        self.private = [real for top, real in hidden.items() if all(p[: len(top)] != top for p in own)]
        # A repository is cloned under any name, so a skill that is one goes by the name that it declares.
        is_repository = shown == "." or any(os.path.exists(f"{path}/{name}") for name in _REPOSITORY_MARKS)
        self.name = (is_repository and _declared_name(path)) or path.name

    @cached_property
    def files(self) -> Files:
        return self.read()

    @cached_property
    def project(self) -> Path:
        return self._within[1].resolve()

    @cached_property
    def _above(self) -> list[Path]:
        return folders_up_from(self.real_path)

    @cached_property
    def plugin(self) -> Plugin | None:
        """The plugin that it is part of. Raises InputError if that has a malformed manifest."""
        return plugin_holding(self.real_path, self._above)

    @property
    def plugin_name(self) -> str | None:
        try:
            return self.plugin.name if self.plugin else None
        except InputError:
            return None

    @cached_property
    def bounds(self) -> list[Path]:
        """The folders in which its text may name files: the project, its repository and its plugin."""
        repository = [folder for folder in self._above[-1:] if os.path.exists(f"{folder}/.git")]
        return [*self._within, *repository, *([self.plugin.path] if self.plugin_name and self.plugin else [])]

    def neighbour(self, folder: Path) -> "Skill":
        """A folder that this skill links to, to be read by the same rules."""
        return Skill(folder, shown_path(folder, self.project), (self.project, *self.bounds), self.hidden)

    def read(self) -> Files:
        """The folder as it is now, without what an agent must not see."""
        with_evals = [
            name for name in OWN_EVAL_FOLDERS if name and os.path.isfile(f"{self.path}/{name}/{MAIN}")
        ]
        hidden = [self.path / name for name in ("evals", *with_evals)]
        if was_project := os.path.isdir(f"{self.path}/results/store"):
            hidden.append(self.path / "results")
        if was_project or self.shown == ".":
            hidden += [path for pattern in _OUTPUTS for path in self.path.glob(pattern)]
        if (self.path / "eval-harness.toml").is_file():
            hidden += [self.path / name for name in (*PROJECT_FILES, "results")]
            hidden += filter(holds_suite, (self.path / "definitions", self.path / "fixtures"))
        secret = {*self.private, *map(os.path.realpath, hidden)}
        files = without_reports(
            read_folder(self.path, self.shown, self._within, secret, skip=holds_earlier_run)
        )
        if "SKILL.md" not in files and (name := next((n for n in files if n.lower() == "skill.md"), None)):
            files["SKILL.md"] = files.pop(name)  # most agents know no other spelling
        return files

    @cached_property
    def digests(self) -> dict[str, str]:
        return {path: file_digest(file) for path, file in self.files.items()}

    @cached_property
    def digest(self) -> str:
        return digest(self.digests)


def file_digest(file: File) -> str:
    return digest_bytes(file.data + (b"\1" if file.executable else b"\0"))


def skill_file(folder: str | Path) -> Path | None:
    """The file that makes `folder` a skill, if it has one. It is installed as SKILL.md."""
    return next((Path(folder, name) for name in SKILL_FILES if os.path.isfile(f"{folder}/{name}")), None)


def folders_up_from(start: Path) -> list[Path]:
    """A folder and those above it, as far as its repository goes, and never as far as the home."""
    folders, home = [], os.path.expanduser("~")
    ends = Path(home), Path(os.path.realpath(home))
    for folder in (start, *start.parents[:-1]):
        if folder in ends:
            break
        folders.append(folder)
        if os.path.exists(f"{folder}/.git"):
            break
    return folders


def holds_suite(folder: Path) -> bool:
    """Whether a folder called definitions or fixtures is ours. A skill may have its own of that name."""
    return any(any(folder.glob(name)) for name in ("*.y*ml", "retired", "skills", "steering"))


def _declared_name(folder: Path) -> str | None:
    try:
        head = loose_front_matter(read_text(skill_file(folder) or folder, ""))
    except InputError:
        return None
    match = re.search(r"""(?m)^name:[ \t]*["']?([^\s"']+)["']?[ \t]*(#.*)?$""", head)
    return match[1] if match and VALID_NAME.fullmatch(match[1]) else None


def read_file(path: Path, shown: str) -> File:
    """A file that an agent or a server is to be given. Raises InputError."""
    return File(read_bytes(path, shown, limits.FOLDER_BYTES), is_executable(path.stat()))


def read_folder(
    folder: Path,
    shown: str,
    within: Iterable[Path],
    hidden: Collection[str],
    skip: Callable[[str, Collection[str]], bool] | None = None,
) -> Files:
    """Every file below `folder` but evals and the real paths in `hidden`. Links may lead only `within`.

    `skip` tells a folder to leave out by its name and those of its entries.
    """
    files: Files = {}
    size = entries = 0
    real = os.path.realpath(folder)
    pending: list[tuple[str, tuple[str, ...]]] = [("", (real,))]  # with the real folders on the way to it
    try:
        while pending:
            prefix, chain = pending.pop()
            listed = {entry.name: entry for entry in os.scandir(chain[-1])}
            if skip and prefix and skip(os.path.basename(chain[-1]), listed):
                continue
            for _, entry in sorted(listed.items()):
                name, path = prefix + entry.name, entry.path
                if entry.name in _LITTER or path in hidden:
                    continue
                if entry.name == "evals" and skill_file(chain[-1]):
                    continue
                if entry.is_symlink():
                    path = os.path.realpath(path)
                    secret = ".git" in Path(path).parts or any(is_inside(path, other) for other in hidden)
                    if secret or path in chain:
                        continue
                    if not any(is_inside(path, allowed) for allowed in within):
                        raise InputError(f"{shown}/{name}", None, "is a link that leaves the project.")
                status = os.stat(path)
                size, entries = size + status.st_size, entries + 1
                if size > limits.FOLDER_BYTES or entries > limits.FOLDER_FILES:
                    most = f"{limits.FOLDER_BYTES // limits.MB} MB or {limits.FOLDER_FILES} files"
                    raise InputError(shown, None, f"holds more than the limit of {most}.")
                if stat.S_ISDIR(status.st_mode):
                    pending.append((name + "/", (*chain, path)))
                elif stat.S_ISREG(status.st_mode):
                    with open(path, "rb") as file:
                        data = file.read()
                    if not any(is_eval_file(known, data) for known in {entry.name, os.path.basename(path)}):
                        files[name] = File(data, is_executable(status))
    except OSError as error:
        place = os.path.normpath(os.path.join(shown, os.path.relpath(error.filename or real, real)))
        raise InputError(place, None, f"cannot be read: {error.strerror}.") from None
    return files


def shown_path(path: Path, project: Path) -> str:
    """A path as messages and rows give it: from the project's folder where possible."""
    try:
        return os.path.relpath(path, project).replace(os.sep, "/")
    except ValueError:  # another drive
        return str(path)
