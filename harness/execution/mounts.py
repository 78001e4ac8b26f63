"""What must be in sight for a program to run: the links that lead to it, its package and its interpreter."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

_LINK_HOPS = 40
_BESIDE_BIN = ("lib", "lib64", "libexec", "include")  # not `share` or `state`: ~/.local has the user's data
_INSTALLATION_MARKS = ("pyvenv.cfg", "conda-meta", "Cellar", "pkg/tool")


def follow_links(path: Path) -> tuple[Path, dict[Path, str]]:
    """The real path of `path`, and each link on the way with its text."""
    real, links, rest = Path("/"), dict[Path, str](), list(path.absolute().parts[1:])
    hops = 0
    while rest:
        step = real.parent if (part := rest.pop(0)) == ".." else real / part
        if hops < _LINK_HOPS and os.path.islink(step):
            links[step], hops = os.readlink(step), hops + 1
            rest[:0] = Path(links[step]).parts
        else:
            real = step
    return real, links


def is_personal(path: Path, personal: Sequence[Path]) -> bool:
    """Whether showing `path` would show the user's files: it holds a `personal` folder, or is one's `lib`."""
    real = follow_links(path)[0]
    beside = real.name in _BESIDE_BIN
    return any(folder.is_relative_to(real) or (beside and real.parent == folder) for folder in personal)


def for_search_path(search_path: str, system: tuple[Path, ...]) -> Iterator[Path]:
    """The paths that the programs on a PATH need. The system's own folders are in sight as it is."""
    for folder in map(Path, filter(os.path.isabs, search_path.split(os.pathsep))):
        yield folder
        real = follow_links(folder)[0]
        if not any(real.is_relative_to(top) for top in system):
            yield from _installation(real)
            with contextlib.suppress(OSError):
                for entry in real.iterdir():
                    if entry.is_symlink() and entry.is_file():
                        yield entry
                        yield from _installation(follow_links(entry)[0].parent)


def for_program(program: Path, search_path: str, depth: int = 4) -> Iterator[Path]:
    """The paths that one program needs, through `depth` interpreters."""
    yield program
    real, links = follow_links(program)
    for place in (*links, real):  # a virtual environment's interpreter is a link that leaves it
        yield from _installation(place.parent)
    yield from (folder for folder in real.parents[:2] if os.path.isfile(folder / "package.json"))
    for name in _interpreters(real) if depth else ():
        if found := shutil.which(name, path=search_path):
            yield from for_program(Path(found), search_path, depth - 1)


def _installation(folder: Path) -> Iterator[Path]:
    """The installation that a folder of programs belongs to."""
    prefix = folder.parent
    if "node_modules" in folder.parts:
        yield Path(*folder.parts[: folder.parts.index("node_modules") + 1])
    elif folder.name == "shims":  # of a version manager, which keeps the versions beside them
        yield prefix
    elif folder.name == "bin":
        yield folder
        if any(os.path.exists(prefix / mark) for mark in _INSTALLATION_MARKS):
            yield prefix
        else:
            yield from (prefix / name for name in _BESIDE_BIN)
        with contextlib.suppress(OSError):
            settings = (prefix / "pyvenv.cfg").read_text("utf-8", "replace")
            if (base := re.search(r"(?m)^home *= *(/.*\S)", settings)) and Path(base[1]) != folder:
                yield from (Path(base[1]), *(Path(base[1]).parent / name for name in _BESIDE_BIN))


def _interpreters(script: Path) -> list[str]:
    try:
        with open(script, "rb") as file:
            line = file.readline(512)
    except OSError:
        return []
    words = os.fsdecode(line[2:]).split() if line.startswith(b"#!") and b"\0" not in line else []
    if words and os.path.basename(words[0]) == "env":
        return [word for word in words[1:] if word[0] != "-" and "=" not in word][:1]
    return words[:1]
