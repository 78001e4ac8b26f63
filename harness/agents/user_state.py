"""Taking a user's login along into a CLI's private home, and nothing else of theirs."""

import contextlib
import json
import os
import re
import shutil
from pathlib import Path

from harness.files import write_atomic
from harness.trace.formats.fields import Record, decoded, table

_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.S)
_LAST_COMMA = re.compile(r'("(?:\\.|[^"\\])*")|,(?=\s*[}\]])')


def read_settings(path: Path) -> Record:
    """A CLI's JSON settings, which may have comments. Absent or broken, they are empty."""
    try:
        source = path.read_text("utf-8-sig", "replace")
    except OSError:
        return {}
    for pattern in (_COMMENT, _LAST_COMMA):
        source = pattern.sub(lambda match: match[1] or "", source)
    return table(decoded(source))


def write_settings(path: Path, settings: Record) -> Path:
    write_private(path, json.dumps(settings))
    return path


def write_private(path: Path, content: str) -> None:
    """Settings may hold a key, so only their owner reads them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)


def pick(settings: Record, *keys: str) -> Record:
    return {key: settings[key] for key in keys if key in settings}


def lend(pairs: dict[Path, Path]) -> list[Path]:
    """Link each private path to the user's own, where that exists, and return those.

    A copy would not do: a refresh token is good once, so the user must get the one that replaces it.
    """
    lent = []
    for link, original in pairs.items():
        if original.exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            try:
                link.symlink_to(original, original.is_dir())
            except OSError:  # Windows allows links only to some users
                if original.is_file():
                    shutil.copy2(original, link)
            lent.append(original)
    return lent


def hand_back(pairs: dict[Path, Path]) -> None:
    """Give the user a login that the CLI refreshed by replacing the link, or in a copy."""
    for link, original in pairs.items():
        with contextlib.suppress(OSError):
            if link.is_file() and not link.is_symlink() and link.stat().st_mtime > original.stat().st_mtime:
                target = original.resolve()
                mode = target.stat().st_mode
                write_atomic(target, link.read_bytes())
                target.chmod(mode)
