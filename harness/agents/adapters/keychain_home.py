"""A private home for the CLIs that keep their login in ~/Library on macOS."""

import contextlib
from pathlib import Path

from harness.agents.program import ProgramAdapter
from harness.agents.user_state import private_home


def keychain_home(adapter: ProgramAdapter, folder: Path) -> dict[str, str | None]:
    """Make the home, and return the variables that lead to it."""
    variables = private_home(folder, adapter.home(), adapter.folder("XDG_CONFIG_HOME", ".config"))
    if (library := adapter.home() / "Library").is_dir():
        with contextlib.suppress(OSError):
            (folder / "Library").symlink_to(library, target_is_directory=True)
    return variables
