"""Asking git about the project, where a run can do without the answer."""

import contextlib
from pathlib import Path

from harness.errors import Interrupted
from harness.execution import process


def git_output(root: Path, *words: str, timeout: float = 60) -> bytes | None:
    """What a git command prints, or None if it fails."""
    try:
        finished = process.run(["git", *words], cwd=root, timeout=timeout)
    except (OSError, ValueError):
        return None
    return finished.stdout if finished.ending == "finished" and finished.code == 0 else None


def current_commit(root: Path) -> str:
    if any((folder / ".git").exists() for folder in (root, *root.parents)):
        with contextlib.suppress(Interrupted):
            if printed := git_output(root, "rev-parse", "--short", "HEAD", timeout=10):
                return printed.decode().strip()
    return "unknown"
