"""The files that an eval attaches to its prompt: where they are, and where they go in the workspace."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from harness import limits
from harness.errors import InputError
from harness.files import File, Files, encode, file_and_folder, is_inside, relative_path
from harness.suite.eval_files import LIKELY_EVAL_FOLDERS, has_evals_name, is_eval_file
from harness.suite.model import Task
from harness.suite.settings import Settings
from harness.suite.skill_evals.inputs import (
    Mention,
    Role,
    is_for_grading,
    mentions,
    role_of,
    speaks_of_an_attachment,
)
from harness.suite.skills import SKILL_FILES, PathParts, Skill, read_file, read_folder, skill_file
from harness.suite.withheld import is_grading

_AMONG_INPUTS = r"(^|/)evals/(files|fixtures|inputs|cases)/.*\.\w+$"
UNAPPLIED = 'which is not applied. Put it in "files" or the prompt.'


class Unrunnable(Exception):
    """A task cannot be run. The text completes "task N ..."."""


class Attachment(NamedTuple):
    path: str  # as written
    content: str | None  # if it is given in the evals file itself
    place: str = ""  # in the workspace, if the case says


class Attached(NamedTuple):
    files: Files
    warnings: list[str]  # each completes "task N ..."


class Attacher:
    """Finds the files that one evals file attaches. Tasks often attach the same files, and each is read once."""

    def __init__(self, skill: Skill, evals: Path, settings: Settings) -> None:
        self._project, self._evals, folder = settings.root, evals, evals.parent
        self._private = [path for path in skill.private if path != os.path.realpath(settings.fixtures)]
        self._skill, self._within = skill, (self._project, skill.path)
        self._bases = (folder, skill.path, folder / "files", folder / "fixtures", self._project)
        self._read = cache(self._contents)

    def attach(self, attachments: Sequence[Attachment], fixtures: Mapping[str, Any], task: Task) -> Attached:
        """All of a task's input. Raises Unrunnable if some of it cannot be given to every condition."""
        files: Files = {}
        found: dict[PathParts, Files] = {}
        withheld, warnings = [], []
        for written, content, chosen in attachments:
            if content is not None:
                files[_in_workspace(chosen or written)] = File(encode(content))
                continue
            source, parts = self._locate(written)
            contents, held_back = self._input_in(source, written, task.prompt)
            withheld += [written] if held_back else []
            if chosen:
                is_into = "" in contents and (chosen.endswith("/") or chosen == ".")
                target = f"{chosen.rstrip('/')}/{source.name}" if is_into else chosen
                _put(files, () if target in (".", "./") else _parts(_in_workspace(target)), contents)
            elif contents:
                found[parts] = contents
        for parts, place in places(list(found), task.prompt).items():
            _put(files, place, found[parts])
        warnings += [self._add_fixture(files, key, value, task.prompt) for key, value in fixtures.items()]
        if task.expect_activation is None:
            warnings += [self._add_named(files, mention, task.prompt) for mention in mentions(task.prompt)]
        if withheld:
            warnings.append(_withholding(withheld, bool(files), task.prompt))
        if gradings := [path for path, file in files.items() if is_grading(path, file.data)]:
            warnings.append(f'gives every condition "{gradings[0]}", which looks like an earlier grading.')
        if clash := file_and_folder(files):
            raise Unrunnable(f'attaches "{clash}" as both a file and a folder.')
        if sum(len(file.data) for file in files.values()) > limits.FOLDER_BYTES:
            raise Unrunnable(f"attaches more than the limit of {limits.FOLDER_BYTES // limits.MB} MB.")
        return Attached(dict(sorted(files.items())), list(filter(None, warnings)))

    def _add_fixture(self, files: Files, key: str, value: Any, prompt: str) -> str | None:
        """Add what a key such as "fixture_dir" names: a folder becomes the workspace. Returns any warning."""
        paths = value if isinstance(value, list) else [value]
        if not all(isinstance(path, str) and (self._existing(path) or _is_path(path)) for path in paths):
            return f'has "{key}", {UNAPPLIED}'
        for written in paths:
            source, parts = self._locate(written)
            place = places([parts], prompt)[parts]
            is_workspace = source.is_dir() and "/".join(place) + "/" not in prompt and place == parts[-1:]
            _put(files, () if is_workspace else place, self._input_in(source, written, prompt)[0])
        return None

    def _add_named(self, files: Files, mention: Mention, prompt: str) -> str | None:
        """Add a file that the prompt names and the case does not list, if it is input. Returns any warning."""
        written, parts = mention.path, _parts(mention.path)
        if not parts or any(f"/{'/'.join(parts[-2:])}/" in f"/{path}/" for path in files):
            return None
        if not (tries := [(path, kept) for path, kept in self._existing(written) if self._allowed(path)]):
            if re.search(_AMONG_INPUTS, written) and not mention.is_destination:
                raise Unrunnable(f'names "{written}" in its prompt, which is not in the project.')
            return None
        source, kept = Path(os.path.realpath(tries[0][0])), tries[0][1]
        if (role := self._role_of_named(source, is_bare=not parts[1:], prompt=prompt)) == "instructions":
            return None
        if role == "unclear" or mention.is_destination:
            cure = 'If it is input, list it in "files".'
            return f'names "{written}" in its prompt, which the agent is not given. {cure}'
        for path, file in _placed(kept, self._input_in(source, written, prompt)[0]).items():
            files.setdefault(path, file)
        is_elsewhere = written.startswith(("/", "~"))
        return (
            f'names "{written}" in its prompt, which the agent finds at {"/".join(kept)}.'
            if is_elsewhere
            else None
        )

    def _role_of_named(self, source: Path, *, is_bare: bool, prompt: str) -> Role:
        """What a path is to a task that only names it. All that calls for no word counts as instructions.

        A bare name, such as README.md, most often speaks of the user's own project.
        """
        if own := self._own.get(str(source)):
            is_input = not is_bare and role_of(own, self._skill.files, prompt) == "input"
            return "input" if is_input else "instructions"
        if source.name in (*SKILL_FILES, *LIKELY_EVAL_FOLDERS) or has_evals_name(source.name):
            return "instructions"
        tops = [folder.resolve() for folder in (self._skill.path, self._project)]
        parts = next((source.relative_to(top).parts for top in tops if source.is_relative_to(top)), ())
        if starts := [n + 1 for n, part in enumerate(parts[:-1]) if part in LIKELY_EVAL_FOLDERS]:
            below = parts[starts[-1] :]
            return "unclear" if is_for_grading("/".join(below)) or (is_bare and not below[1:]) else "input"
        return "unclear" if source.is_file() and not is_bare else "instructions"

    def _existing(self, written: str) -> list[tuple[Path, PathParts]]:
        """Each path that `written` may mean, with those of its parts that may name it in the workspace."""
        plain, parts = written.replace("\\", "/").replace("\0", "?"), _parts(written)
        absolute = bool(re.match(r"[/~]|\w:/", plain))
        tries = [] if absolute else [(base / plain, parts) for base in self._bases]
        if "evals" in parts:  # a path from the author's own machine or repository still ends the same way
            tail = parts[len(parts) - 1 - parts[::-1].index("evals") :]
            tries.append((self._skill.path.joinpath(*tail), tail))
        if absolute and self._allowed(Path(plain)):
            tries.append((Path(plain), parts[-1:]))
        if absolute or "evals" in parts:
            tails = [parts[start:] for start in range(min(len(parts) - 2, 20))]
            tries += [(base.joinpath(*tail), tail) for tail in tails for base in self._within]
        return [(path, kept) for path, kept in tries if os.path.exists(path)]

    def _locate(self, written: str) -> tuple[Path, PathParts]:
        """The real path of an attachment, and the parts of its written path that may name it in the workspace."""
        for path, kept in (existing := self._existing(written)):
            if self._allowed(path):
                return Path(os.path.realpath(path)), kept
        if existing:
            raise Unrunnable(f'attaches "{written}", which lies outside the project.')
        cure = f"Put it in {self._skill.shown}/evals/ and give its path from the skill's folder."
        raise Unrunnable(f'attaches "{written}", which is not in the project. {cure}')

    def _allowed(self, path: Path) -> bool:
        return any(is_inside(path, folder) for folder in self._within)

    @cached_property
    def _own(self) -> dict[str, str]:
        """The path in the skill of each of its files, by real path."""
        skill = self._skill
        try:
            own = {os.path.realpath(skill.path / name): name for name in skill.files}
        except InputError as error:
            raise Unrunnable(f'needs "{error.file}", which {error.cause}') from None
        return own | {os.path.realpath(skill_file(skill.path) or skill.path / "SKILL.md"): "SKILL.md"}

    def _input_in(self, source: Path, written: str, prompt: str) -> tuple[Files, bool]:
        """The input at `source`, by its path below that, and whether instructions or evals were left out."""
        if source == self._evals.resolve():
            return {}, True
        cure = f"If it is input, put a copy in {self._skill.shown}/evals/files/ and list that."
        if (contents := self._read(source, written)) is None:
            raise Unrunnable(f'attaches "{written}", which holds evals, results or settings. {cure}')
        given: Files = {}
        for below, file in contents.items():
            own = self._own.get(os.path.realpath(source / below))
            role = role_of(own, self._skill.files, prompt) if own else "input"
            if role == "unclear":
                doubt = (
                    "which is part of the skill and may be the task's input, so the baseline would lack it."
                )
                raise Unrunnable(f'attaches "{own}", {doubt} {cure} If not, take it out of "files".')
            given |= {below: file} if role == "input" else {}
        return given, len(given) < len(contents)

    def _contents(self, source: Path, written: str) -> Files | None:
        """The files at `source`, by their path below it, or None if no agent may see them."""
        if ".git" in source.parts or any(map(source.is_relative_to, self._private)):
            return None
        try:
            if source.is_dir():
                return read_folder(source, written, self._within, self._private)
            file = read_file(source, written)
        except InputError as error:
            raise Unrunnable(f'attaches "{error.file}", which {error.cause}') from None
        return None if is_eval_file(source.name, file.data) else {"": file}


def _in_workspace(written: str) -> str:
    if (path := relative_path(written)) is None:
        raise Unrunnable(f'writes "{written}", which must be a relative path inside the workspace.')
    return path


def _parts(written: str) -> PathParts:
    plain = written.replace("\\", "/").replace("\0", "?")
    return tuple(part for part in plain.split("/") if part not in ("", ".", ".."))


def _is_path(text: str) -> bool:
    return bool(re.fullmatch(r"\S+[/\\]\S*", text))


def _placed(place: PathParts, contents: Files) -> Files:
    return {"/".join(filter(None, (*place, below))): file for below, file in contents.items()}


def _put(files: Files, place: PathParts, contents: Files) -> None:
    for path, file in _placed(place, contents).items():
        if files.setdefault(path, file) != file:
            raise Unrunnable(f'attaches two different files as "{path}".')


def _withholding(paths: Sequence[str], has_input: bool, prompt: str) -> str:
    """The warning about instructions that were left out. Raises Unrunnable if the task seems to be about them."""
    own, cure = (
        f"the skill's own files or its evals ({', '.join(paths)})",
        "Keep a task's inputs in evals/files/.",
    )
    if not has_input and speaks_of_an_attachment(prompt):
        raise Unrunnable(
            f"speaks of an attachment, and attaches only {own}, which the baseline never gets. {cure}"
        )
    return f"attaches {own}. They are left out, so that the baseline never sees them. {cure}"


def places(paths: Sequence[PathParts], prompt: str) -> dict[PathParts, PathParts]:
    """Where each path goes: as the prompt names it, or else without the folders that they all share."""
    prompt = prompt.replace("\\", "/")
    dropped = [_unnamed_start(path, prompt) for path in paths]
    prefixes = sorted({prefix for prefix in dropped if prefix is not None}, key=len, reverse=True)
    placed = {}
    for path, own in zip(paths, dropped, strict=True):
        prefix = next((p for p in prefixes if path[: len(p)] == p), None) if own is None else own
        if prefix is not None:
            placed[path] = path[len(prefix) :]
    rest = [path for path in paths if path not in placed]
    shared = len(os.path.commonprefix([path[:-1] for path in rest]))  # noqa: RUF071
    return placed | {path: path[shared:] for path in rest}


def _unnamed_start(path: PathParts, prompt: str) -> PathParts | None:
    """The start of a path that the prompt leaves out, where it names a folder of inputs around it or the rest."""
    folders = {_parts(mention.path) for mention in mentions(prompt) if "evals/" in mention.path}
    spans = ((start, end) for start in range(len(path)) for end in range(start + 2, len(path)))
    starts = [start for start, end in spans if path[start:end] in folders]
    starts += [start for start in range(len(path) - 1) if "/".join(path[start:]) in prompt]
    return path[: starts[0]] if starts else None
