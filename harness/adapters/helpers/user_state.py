"""A user's own login: taking it into a CLI's private home without their skills, and redacting its keys."""

import contextlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from harness.store.secrets import Redactor
from harness.suite.parsing import without_comments
from harness.trace.fields import Record, decoded, table

# Where agents keep skills and instructions, in a home folder and in its `.config`. They read one another's.
_AGENT_FOLDERS = {"agents", "claude", "codex", "opencode", "crush", "gemini", "kiro", "cursor", "agents.md"}
_KEY_NAME = re.compile(r"key|token|secret|passw|credential|cookie|authorization|^(?:access|refresh)$", re.I)
# Beside real keys stand placeholders, commands and names of variables. Masking those would damage answers.
_KEY = re.compile(r"(?:Bearer |Basic )?(?![A-Z0-9]+_[A-Z0-9_]+$)(?=.*\d)([\w.~+/=-]{16,})")
_URL_WITH_PASSWORD = re.compile(r"\w+://[^/:@\s]*:[^/@\s]+@\S+")
_URL = re.compile(r"(\w+://)(?:[^/]*@)?([^?#]*)")
_REFERENCE = re.compile(r"(?:\$\{|\{env:)(\w+)\}|\$(\w+)")
_VARIABLE = re.compile(r"""^[ \t]*(?:export +)?(\w+) *= *["']?([^\s"']+)""", re.M)


def read_settings(path: Path) -> Record:
    """A CLI's JSON settings, which may have comments. Absent or broken, they are empty."""
    return table(decoded(without_comments(_text_of(path))))


def read_logins(folder: Path, *names: str) -> list[Record]:
    """The content of each of a CLI's login files. They are JSON, but for `.env`."""
    return [
        dict(_VARIABLE.findall(_text_of(folder / name))) if name == ".env" else read_settings(folder / name)
        for name in names
    ]


def _text_of(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace")
    except OSError:
        return ""


def redactor_for(settings: object, known: Iterable[tuple[str, str]] = ()) -> Redactor:
    """A redactor of the keys found in `settings`, and of the `known` secrets, each given with its name."""
    keys = [*_keys(settings, ""), *known]
    return Redactor(keys, (name for name, _ in keys))


def _keys(value: object, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _keys(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _keys(item, name)
    elif isinstance(value, str):
        if _URL_WITH_PASSWORD.fullmatch(value):
            yield name, value
        elif _KEY_NAME.search(name) and (found := _KEY.fullmatch(value.strip())):
            is_file = os.path.exists(os.path.expanduser(found[1]))
            if not is_file:
                yield name, found[1]


def write_settings(path: Path, settings: Record | str) -> Path:
    """Write a file, as JSON unless it is text already. Only its owner can read it, since it may hold a key."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(settings if isinstance(settings, str) else json.dumps(settings))
    return path


def public_part(value: str) -> str:
    """A setting without what may be secret in a URL: its user, password and query."""
    found = _URL.match(value)
    return (found[1] + found[2]).rstrip("/") if found else value


def expanded(value: str, variable: Callable[[str], str | None]) -> str:
    """A setting with the value of each `$NAME`, `${NAME}` or `{env:NAME}` in its place."""
    return _REFERENCE.sub(lambda found: variable(found[1] or found[2]) or "", value)


def pick(settings: Record, *keys: str) -> Record:
    return {key: settings[key] for key in keys if key in settings}


def merged(*layers: Record) -> Record:
    """Settings laid over one another, table by table."""
    result: Record = {}
    for layer in layers:
        for key, value in layer.items():
            result[key] = merged(table(result, key), value) if isinstance(value, dict) else value
    return result


def private_home(
    folder: Path, home: Path, config: Path, shared: Sequence[str] = (), hidden: Sequence[str] = ()
) -> dict[str, str | None]:
    """Make `folder` a home without any agent's folders, and return the variables that lead to it.

    The user's other dot files are linked in, since version managers, git and cloud logins need them.
    So are the entries of the home that `shared` names. `hidden` names further agents' folders.
    """
    left_out = _AGENT_FOLDERS | {name.lstrip(".").lower() for name in hidden}
    linked = [(folder / ".config", config, "*"), *((folder, home, pattern) for pattern in (".*", *shared))]
    for private, real, pattern in linked:
        private.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(OSError):  # an unreadable home, or Windows without links
            for entry in real.glob(pattern):
                link = private / entry.name
                if entry.name.lstrip(".").lower() not in left_out and not os.path.lexists(link):
                    link.symlink_to(entry, entry.is_dir())
    return {"HOME": str(folder), "USERPROFILE": str(folder), "XDG_CONFIG_HOME": str(folder / ".config")}


def lend(private: Path, own: Path, *names: str) -> dict[Path, Path]:
    """Link those of the named files that the user has from `own` into `private`.

    A copy would not do: a refresh token is good once, so the user must get the one that replaces it.
    """
    private.mkdir(parents=True, exist_ok=True)
    lent = {private / name: own / name for name in names if (own / name).is_file()}
    for link, original in lent.items():
        link.unlink(missing_ok=True)
        try:
            link.symlink_to(original)
        except OSError:  # Windows allows links only to some users
            shutil.copy2(original, link)
    return lent


def hand_back(lent: Mapping[Path, Path]) -> None:
    """Give the user a login that the CLI refreshed in a file of its own, put where the link was."""
    for link, original in lent.items():
        with contextlib.suppress(OSError, UnicodeError):
            if link.is_symlink() or not link.is_file() or link.stat().st_mtime <= original.stat().st_mtime:
                continue
            content, target = link.read_text("utf-8"), original.resolve()
            if table(decoded(content)):  # a CLI that was killed may have left half of it
                temporary = target.with_name(f"{target.name}.{os.urandom(6).hex()}.tmp")
                write_settings(temporary, content).replace(target)
