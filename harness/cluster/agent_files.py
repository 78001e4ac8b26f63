"""The project's files that go to workers with an adapter.

A program that starts from the project can read any file there, and without it would answer differently under
the same key. So the project goes along, but for what is private or of this machine.
"""

import contextlib
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from harness import limits
from harness.adapters.executor import WorkspaceError
from harness.adapters.program import ProgramAdapter, command_files
from harness.execution import process
from harness.files import content_or_nothing, is_inside
from harness.suite.named_files import portable
from harness.workspace.changes import BYPRODUCTS

_GIT_TIMEOUT = 60
_SECRETS = r"\.env(\..*|rc)?"


def files_to_send(adapter: ProgramAdapter, ours: Collection[Path], confined: bool) -> list[Path]:
    """What the adapter needs on a worker. `ours` are the folders of the definitions and the results.

    Raises WorkspaceError where it may need what cannot be sent. In a sandbox it sees only its own files.
    """
    config, root = adapter.config, adapter.config.root
    own = adapter.project_files()
    named = {*own, *command_files(root, config.version_command)}  # those are needed, though in no key
    words = (*config.command, *config.args, *config.env.values())
    if confined or not (own or any("{root}" in portable(root, word) for word in words)):
        return sorted(named)
    others, withheld, size = set[Path](), set[Path](), 0
    for path, sendable in _survey(root, ours):
        (others if sendable else withheld).add(path)
        size += path.stat().st_size if sendable else 0
        if size > limits.FOLDER_BYTES or len(others) > limits.FOLDER_FILES:
            if config.inputs:
                return sorted(named)
            raise WorkspaceError(
                f"{adapter.name} may read any file of the project, which is too large to send to workers. "
                f"List the files that it reads in adapters.{adapter.name}.inputs"
            )
    for folder in {path.parent for path in own if not is_inside(path, root)}:
        withheld |= {path for path in folder.iterdir() if path.is_file()}
    _refuse_if_named(adapter, own, withheld - named - {folder for path in own for folder in path.parents})
    return sorted(named | others)


def _survey(root: Path, ours: Collection[Path]) -> Iterator[tuple[Path, bool]]:
    """Each file of the project, or folder that is withheld whole, and whether it may be sent."""
    ignored, pending = _ignored(root), [(root, {root.resolve()})]
    while pending:
        folder, around = pending.pop()
        for path in folder.iterdir():
            if path.name in BYPRODUCTS or path in ours or os.path.exists(path / "pyvenv.cfg"):
                continue
            private = path in ignored or re.fullmatch(_SECRETS, path.name) or not is_inside(path, root)
            if private or not os.access(path, os.R_OK):
                yield path, False
            elif path.is_file():
                yield path, True
            elif path.is_dir() and (real := path.resolve()) not in around:
                pending.append((path, around | {real}))


def _ignored(root: Path) -> set[Path]:
    """What git ignores, if the project is in a repository."""
    argv = ["git", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]
    with contextlib.suppress(OSError):
        listed = process.run(argv, cwd=root, timeout=_GIT_TIMEOUT).stdout
        return {root / os.fsdecode(name) for name in listed.split(b"\0") if name}
    return set()


def _refuse_if_named(adapter: ProgramAdapter, own: list[Path], withheld: set[Path]) -> None:
    config = adapter.config
    words = " ".join([*config.command, *config.args, *config.env.values()])
    text = b"\n".join([os.fsencode(words), *map(content_or_nothing, own)])
    for path in sorted(withheld):
        name = re.escape(os.fsencode(path.name))
        # A folder's name may be any word, so it counts only where it stands as a path.
        pattern = (
            rb"""[/"']%s[/"']|/%s\b|\b%s/""" % ((name,) * 3) if path.is_dir() else rb"(?<![\w.])%s\b" % name
        )
        if re.search(pattern + (b"|dotenv" if path.name == ".env" else b""), text):
            shown = Path(os.path.relpath(path, config.root)).as_posix()
            raise WorkspaceError(
                f"{adapter.name} seems to read {shown}, which is private or outside the project, and is not "
                f"sent to workers. To send it, list it in adapters.{adapter.name}.inputs"
            )
