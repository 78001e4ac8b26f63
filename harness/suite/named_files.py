"""The project's files that a command names. Editing one changes what the command does, so they enter keys."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.files import content_or_nothing, decode, is_inside

_ABSOLUTE = r"""(?:^|(?<=[\s"'=]))(?:/|[A-Za-z]:[/\\])[^\s"';|&<>,]+"""
_ENTRY_POINTS = ("__main__.py", "package.json", "index.js")  # they make a folder a program
_IMPORT = r"(?m)(?:^|[;:])[ \t]*(?:from[ \t]+([\w.]+)[\s\\]+import|import[ \t]+([\w., \t]+))"


def portable(root: Path, word: str) -> str:
    """`word` with `{root}` for the project's folder, also where a link leads to that."""

    def rooted(match: re.Match[str]) -> str:
        path = Path(match[0])
        through = next((folder for folder in path.parents if os.path.realpath(folder) == str(root)), None)
        return "{root}/" + path.relative_to(through).as_posix() if through else match[0]

    return re.sub(_ABSOLUTE, rooted, word.replace(str(root) + os.sep, "{root}/"))


def named_files(root: Path, words: Iterable[str]) -> list[Path]:
    """The project's files that these words of a command name, and the sources of a program that is a folder."""
    found: dict[Path, None] = {}
    for path in (root / name for word in words for name in _names(portable(root, word))):
        # An interpreter in the project's virtual environment is of this machine, not of the project.
        in_venv = os.path.exists(path.parent.parent / "pyvenv.cfg")
        if in_venv or not (is_inside(path.parent, root) or ".." in path.parts):
            continue
        if os.path.isfile(path):
            found[path] = None
        elif not is_inside(root, path) and any(os.path.isfile(path / name) for name in _ENTRY_POINTS):
            found |= dict.fromkeys(_sources(path))
    return list(found)


def named_paths(root: Path, command: str) -> list[str]:
    """The paths and globs in the project that a shell command names, existing or not. "" is its folder."""
    text = portable(root, re.sub(re.escape(str(root)) + r"(?![\w.-])", "{root}", command))
    paths = []
    for rest in text.split("{root}")[1:]:
        word, quoted = (re.split(end, rest.lstrip("\"'"))[0] for end in (r"""[\s"';|&<>,:)`]""", "[\"']"))
        path = quoted if os.path.exists(f"{root}{quoted}") else word
        paths.append(path[1:] if path.startswith(("/", "\\")) else "")
    return paths


def _names(word: str) -> Iterator[str]:
    for rest in re.split(r"\{root\}[/\\]", word)[1:]:
        yield rest
        yield re.split(r"""[\s"';|&<>,]""", rest)[0]


def _sources(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(n for n in folders if n not in ("__pycache__", "node_modules") and n[0] != ".")
        yield from (Path(parent, name) for name in sorted(names))


def imported_names(code: bytes) -> list[str]:
    """The top-level modules that Python code imports, in order. A relative import has an empty name."""
    found = re.findall(_IMPORT, decode(code, "", "replace"))
    modules = (part.split() for single, several in found for part in (single or several).split(","))
    return [words[0].partition(".")[0] for words in modules if words]


def imported_files(script: Path) -> list[Path]:
    """The modules and packages beside a Python file that it imports, however indirectly."""
    found, pending = {script: None}, [script]
    while pending:
        for name in filter(None, imported_names(content_or_nothing(pending.pop()))):
            beside = [script.parent / f"{name}.py", *sorted((script.parent / name).glob("**/*.py"))]
            pending += [path for path in beside if path.is_file() and path not in found]
            found |= dict.fromkeys(pending)
    return list(found)[1:]
