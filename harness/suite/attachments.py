"""The files that an eval attaches to its prompt: where they are, and where they go in the workspace."""

import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from harness import limits
from harness.errors import InputError
from harness.files import File, Files, encode, file_and_folder, is_inside, read_bytes, relative_path
from harness.suite.eval_files import is_eval_file
from harness.suite.settings import Settings
from harness.suite.skills import Parts, Skill, read_folder


class Unrunnable(Exception):
    """A task cannot be run. The text completes "task N ..."."""


class Attachment(NamedTuple):
    path: str  # as written
    content: str | None  # if it is given in the evals file itself


class Attacher:
    """Finds the files that one evals file attaches. Tasks often attach the same files, and each is read once."""

    def __init__(self, skill: Skill, folder: Path, settings: Settings) -> None:
        project = settings.root
        self._private = [path for path in skill.private if path != os.path.realpath(settings.fixtures)]
        self._skill, self._within = skill, (project, skill.path)
        self._bases = (folder, skill.path, folder / "files", folder / "fixtures", project)
        self._read = cache(self._contents)

    def attach(self, attachments: Sequence[Attachment], prompt: str) -> tuple[Files, list[str]]:
        """A task's files, and the paths left out because they would show the skill or the criteria."""
        files: Files = {}
        found: dict[Parts, Files] = {}
        withheld = []
        for written, content in attachments:
            if content is not None:
                if (path := relative_path(written)) is None:
                    rule = "must be a relative path inside the workspace"
                    raise Unrunnable(f'writes "{written}", which {rule}.')
                files[path] = File(encode(content))
                continue
            source, parts = self._locate(written)
            contents, held_back = self._read(source, written)
            if held_back:
                withheld.append(written)
            if contents:
                found[parts] = contents
        for parts, place in places(list(found), prompt).items():
            for below, file in found[parts].items():
                if files.setdefault(path := "/".join(filter(None, (*place, below))), file) != file:
                    raise Unrunnable(f'attaches two different files as "{path}".')
        if clash := file_and_folder(files):
            raise Unrunnable(f'attaches "{clash}" as both a file and a folder.')
        if sum(len(file.data) for file in files.values()) > limits.FOLDER_BYTES:
            raise Unrunnable(f"attaches more than the limit of {limits.FOLDER_BYTES // limits.MB} MB.")
        return dict(sorted(files.items())), withheld

    def _locate(self, written: str) -> tuple[Path, Parts]:
        """The real path of an attachment, and the parts of its written path that may name it in the workspace."""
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
            raise Unrunnable(f'attaches "{written}", which lies outside the project.')
        cure = f"Put it in {self._skill.shown}/evals/ and give its path from the skill's folder."
        raise Unrunnable(f'attaches "{written}", which is not in the project. {cure}')

    def _allowed(self, path: Path) -> bool:
        return any(is_inside(path, folder) for folder in self._within)

    def _contents(self, source: Path, written: str) -> tuple[Files, bool]:
        """What may be shown, by its path below `source`, and whether anything was held back."""
        skill = self._skill
        try:
            own = {os.path.realpath(skill.path / name) for name in skill.files}
            if str(source) in own or ".git" in source.parts or any(map(source.is_relative_to, self._private)):
                return {}, True
            if source.is_dir():
                contents = read_folder(source, written, self._within, {*own, *self._private})
                return contents, any(Path(path).is_relative_to(source) for path in own)
            data = read_bytes(source, written, limits.FOLDER_BYTES)
        except InputError as error:
            raise Unrunnable(f'attaches "{error.file}", which {error.cause}') from None
        if is_eval_file(source.name, data):
            return {}, True
        return {"": File(data, os.name != "nt" and bool(source.stat().st_mode & 0o100))}, False


def places(paths: Sequence[Parts], prompt: str) -> dict[Parts, Parts]:
    """Where each path goes: as the prompt names it, or else without the folders that they all share."""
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
    shared = len(os.path.commonprefix([path[:-1] for path in rest]))  # noqa: RUF071
    return placed | {path: path[shared:] for path in rest}
