"""The paths that a file's text names. Whether they exist is for `needs` to find out."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple
from urllib.parse import unquote

DOCUMENTS = (".md", ".mdx", ".markdown", ".txt", ".rst")
SCRIPTS = (".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".ps1", ".r", ".R")
PLUGIN_ROOT = r"\$(?:\{CLAUDE_PLUGIN_ROOT(?::[-?][^}\n]*)?\}|CLAUDE_PLUGIN_ROOT\b)"

_PATH = r"[\w@%+.~/-]{0,300}"
_MARKDOWN = r"\]\((?:<([^>\n]{1,300})>|([^()\s]{1,300}))|(?m:^)\[[^\]^\n]{1,100}\]:[ \t]*(\S{1,300})"
_IMPORT = rf"(?<![^\s(])@([\w.]{_PATH}\.\w+)"
_ROOTED = rf'{PLUGIN_ROOT}"?(?:/({_PATH}))?'
# It may follow whatever stands for the file's own folder: ${CLAUDE_SKILL_DIR}/, <skill>/, $(dirname "$0")/.
_UPWARD = rf"""(?:(?<![\w./-])(?:\./)?|(?<=[}}>)"']/)|\$\w{{1,40}}/)(\.\./{_PATH})"""
_SPACED = r"`(\.\./[^`\n]{1,300}\.\w+)`"
_PLAIN = r"(?<![\w./$}~@-])(?:\./)?([\w.][\w./-]{0,300}(?:\.\w+|/))(?![\w/])"
_TO_READ = r"(?:\]\(|(?i:\b(?:see|read|load|consult|follow))[:* ]+`?)/?(\w[\w.-]*/[\w./-]{1,300}\.md)\b"
_NOT_A_FILE = r"^(\w[\w+.-]*:|[/~#])|[{}<>*$\[]"
_PLACEHOLDERS = ("<", "{", "$", "*", "[")


class Link(NamedTuple):
    path: str
    start: Literal["file", "plugin", "project"]  # the folder that it is written from
    at: int  # in the text
    explicit: bool = False  # a Markdown link or an import, and so no mere example


def links_in(text: str, *, plain: bool) -> Iterator[Link]:
    """The links in a text. Paths that stay below the file's own folder are among them only with `plain`."""
    if "CLAUDE_PLUGIN_ROOT" in text:
        yield from (Link(_cut(match), "plugin", match.start()) for match in re.finditer(_ROOTED, text))
        text = re.sub(_ROOTED, lambda match: " " * len(match[0]), text)
    for match in re.finditer(_IMPORT, text) if "@" in text else ():
        yield Link(match[1], "file" if match[1].startswith("../") else "project", match.start(), True)
    if not plain and "../" not in text:
        return
    for match in re.finditer(_MARKDOWN, text):
        written = match[1] or match[2] or match[3]
        if not re.search(_NOT_A_FILE, written) and (plain or "../" in written):
            yield Link(unquote(re.split("[#?]", written)[0]), "file", match.start(), True)
    for pattern in (_UPWARD, _SPACED, *([_PLAIN] if plain else [])):
        yield from (Link(_cut(match), "file", match.start()) for match in re.finditer(pattern, text))


def pages_to_read(text: str) -> Iterator[Link]:
    """The pages in folders that a text links to or says to read, as paths from the top of the project."""
    for match in re.finditer(_TO_READ, text) if ".md" in text else ():
        yield Link(match[1], "project", match.start())


def paths_through(folder: str, text: str) -> Iterator[Link]:
    """The paths that are written from the top of the project and lead through `folder`."""
    if f"{folder}/" in text:
        for match in re.finditer(rf"(?<![\w./}}~-])(?:\./)?({re.escape(folder)}/{_PATH})", text):
            yield Link(_cut(match), "project", match.start())


def _cut(match: re.Match[str]) -> str:
    """A matched path without a sentence's full stop. One that runs into a placeholder stands for its folder."""
    path = match[1] or ""
    if match.string.startswith(_PLACEHOLDERS, match.end()) and not match.string.startswith("**", match.end()):
        return path.rpartition("/")[0]
    return re.sub(r"(?<=[\w/])\.$", "", path) if not path.endswith("/..") else path
