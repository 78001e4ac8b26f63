"""The files that an eval attaches to its prompt: where they are, and where they go in the workspace."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from harness import limits
from harness.errors import InputError
from harness.files import File, Files, encode, is_inside, read_bytes, relative_path
from harness.suite.eval_files import is_eval_file
from harness.suite.settings import Settings
from harness.suite.skills import Skill, read_folder

Parts = tuple[str, ...]


class Unattachable(Exception):
    """Its text completes "task N ..."."""


class Attached(NamedTuple):
    files: Files
    withheld: list[str]  # as written: those that would hand the baseline the skill, or an agent the criteria


class Attacher:
    """For one evals file. Tasks often attach the same files, and each is read once."""

    def __init__(self, skill: Skill, folder: Path, settings: Settings) -> None:
        project = settings.root
        self._private = [path for path in skill.private if path != settings.fixtures]
        self._skill, self._within = skill, (project, skill.path)
        self._bases = (folder, skill.path, folder / "files", folder / "fixtures", project)
        self._read: dict[Path, tuple[Files, bool]] = {}

    def attach(self, entries: Sequence[Mapping[str, str]], prompt: str) -> Attached:
        files: Files = {}
        found: dict[Parts, Files] = {}
        withheld = []
        for entry in entries:
            written = entry["path"]
            if "content" in entry:
                if (path := relative_path(written)) is None:
                    raise Unattachable(
                        f'writes "{written}", which must be a relative path inside the workspace.'
                    )
                files[path] = File(encode(entry["content"]))
                continue
            source, parts = self._locate(written)
            if source not in self._read:
                self._read[source] = self._contents(source, written)
            contents, held_back = self._read[source]
            withheld += [written] * held_back
            if contents:
                found[parts] = contents
        for parts, place in places(list(found), prompt).items():
            for below, file in found[parts].items():
                if files.setdefault(path := "/".join(filter(None, (*place, below))), file) != file:
                    raise Unattachable(f'attaches two different files as "{path}".')
        if clash := file_and_folder(files):
            raise Unattachable(f'attaches "{clash}" as both a file and a folder.')
        if sum(len(file.data) for file in files.values()) > limits.FOLDER_BYTES:
            raise Unattachable(f"attaches more than the limit of {limits.FOLDER_BYTES // limits.MB} MB.")
        return Attached(dict(sorted(files.items())), withheld)

    def _locate(self, written: str) -> tuple[Path, Parts]:
        plain = written.replace("\\", "/").replace("\0", "?")
        parts = tuple(part for part in plain.split("/") if part not in ("", ".", ".."))
        absolute = bool(re.match(r"[/~]|\w:/", plain))
        tries = [] if absolute else [(base / plain, parts) for base in self._bases]
        if "evals" in parts:  # a path from the author's own machine or repository still ends the same way
            tail = parts[len(parts) - 1 - parts[::-1].index("evals") :]
            tries.append((self._skill.path.joinpath(*tail), tail))
        if absolute and self._allowed(Path(plain)):
            tries.append((Path(plain), parts[-1:]))
        existing = [(path, kept) for path, kept in tries if os.path.exists(path)]
        for path, kept in existing:
            if self._allowed(path):
                return Path(os.path.realpath(path)), kept
        if existing:
            raise Unattachable(f'attaches "{written}", which lies outside the project.')
        raise Unattachable(
            f'attaches "{written}", which is not in the project. Put it in {self._skill.shown}/evals/ '
            "and give its path from the skill's folder."
        )

    def _allowed(self, path: Path) -> bool:
        return any(is_inside(path, folder) for folder in self._within)

    def _contents(self, source: Path, written: str) -> tuple[Files, bool]:
        """What may be shown, by its path below `source`, and whether anything was held back."""
        skill = self._skill
        try:
            own = [Path(os.path.realpath(skill.path / name)) for name in skill.files]
            private = [Path(os.path.realpath(path)) for path in self._private]
            if source in own or ".git" in source.parts or any(map(source.is_relative_to, private)):
                return {}, True
            if source.is_dir():
                contents = read_folder(source, written, self._within, [*own, *private])
                return contents, any(path.is_relative_to(source) for path in own)
            data = read_bytes(source, written, limits.FOLDER_BYTES)
        except InputError as error:
            raise Unattachable(f'attaches "{error.file}", which {error.cause}') from None
        if is_eval_file(source.name, data):
            return {}, True
        return {"": File(data, os.name != "nt" and bool(source.stat().st_mode & 0o100))}, False


def places(paths: Sequence[Parts], prompt: str) -> dict[Parts, Parts]:
    """Each path as the prompt names it, else without the folders that they all share."""
    prompt = prompt.replace("\\", "/")
    dropped = [
        next((path[:n] for n in range(len(path) - 1) if "/".join(path[n:]) in prompt), None) for path in paths
    ]
    prefixes = sorted({prefix for prefix in dropped if prefix is not None}, key=len, reverse=True)
    placed = {}
    for path, own in zip(paths, dropped, strict=True):
        prefix = next((p for p in prefixes if path[: len(p)] == p), None) if own is None else own
        if prefix is not None:
            placed[path] = path[len(prefix) :]
    rest = [path for path in paths if path not in placed]
    levels = zip(*(path[:-1] for path in rest), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return placed | {path: path[shared:] for path in rest}


def file_and_folder(paths: Iterable[str]) -> str | None:
    """A path that another one needs as its folder."""
    known = set(paths)
    folders = {path[: match.start()] for path in known for match in re.finditer("/", path)}
    return min(known & folders, default=None)
