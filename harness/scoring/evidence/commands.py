"""A shell command without its looks at the condition's files."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from harness.scoring.evidence.installed import Installed, resolved

_SHELLS = {"sh", "bash", "zsh", "dash", "pwsh", "powershell", "cmd"}
_SEARCHERS = {"grep", "egrep", "rg", "ag", "select-string"}
_LISTERS = {"ls", "dir", "find", "fd", "tree", "du", "gci", "get-childitem", *_SEARCHERS}
_SCRIPTED = {"sed", "awk", "jq", *_SEARCHERS}  # their first operand is no file
_READERS = {
    *("cat", "head", "tail", "nl", "bat", "less", "more", "type", "gc", "get-content", "wc", "stat", "file"),
    *("test", "[", "realpath", "readlink", *_SCRIPTED, *_LISTERS),
}
_FILTERS = {"sort", "uniq", "cut", "tr", "xargs", *_READERS}
_IDLE = {"cd", "pwd", "echo", "printf", "true", "do", "done", "then", "else", "fi"}
# Quoted text, an escape, a here-document with all that follows it, or what ends a pipeline.
_SYNTAX = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*+"|\\.|<<.*|(?P<end>[ \t]?(?:&&|\|\||[;\n])\s*)""", re.S)
_HARMLESS_REDIRECTION = re.compile(r"[12&]?>\s*(?:&[12]|/dev/null)")
_WRITES = re.compile(r">.*|-delete|--in-place.*")


class Command(NamedTuple):
    text: str  # empty if it did nothing but look
    looked_at: list[str]  # the condition's paths that it read or listed
    lists: bool  # whether its output may name files that the command does not


def without_looks(command: str, installed: Installed, folder: str = "") -> Command:
    """What is left of a command that ran in `folder`."""
    kept: list[tuple[str, str]] = []
    looked_at: list[str] = []
    lists = works = False
    for pipeline, end in _pipelines(command):
        programs = _programs(pipeline)
        name, *args = programs[0] if programs else ["true" if not pipeline.strip() else ""]
        if name in _SHELLS and len(args) > 1 and re.fullmatch(r"(?i)[-/](\w*c|command)", args[-2]):
            inner = without_looks(args[-1], installed, folder)
            looked_at, lists = looked_at + inner.looked_at, lists or inner.lists
            if inner.looked_at:
                pipeline = inner.text and shlex.join([name, *args[:-1], inner.text])
        elif name == "cd" and args:
            folder = resolved(args[-1], folder)
        elif name == "for":
            looked_at += filter(installed.holds, (resolved(word, folder) for word in args[2:]))
        elif _only_looks(programs):
            operands = _operands(name, args)
            ours = [word for word in operands if installed.holds(resolved(word, folder))]
            looked_at += [resolved(word, folder) for word in ours]
            if ours:
                pipeline = "" if ours == operands else _without_words(pipeline, ours)
            elif looked_at and all(word.startswith("$") for word in operands):
                name = "true"  # the body of a loop over the condition's files
        lists = lists or name in _LISTERS or (name == "git" and bool({"status", "ls-files"} & set(args)))
        if pipeline.strip():
            kept.append((pipeline, end))
            works = works or name not in {*_IDLE, "for"} or any(map(_WRITES.fullmatch, args))
    if not looked_at:
        return Command(command, [], lists)
    text = "".join(part for pair in kept for part in pair).removesuffix(kept[-1][1]) if works else ""
    return Command(text, looked_at, lists)


def _pipelines(command: str) -> Iterator[tuple[str, str]]:
    """Each pipeline as it is written, with the text that ends it."""
    start = 0
    for found in _SYNTAX.finditer(command):
        if found["end"]:
            yield command[start : found.start()], found["end"]
            start = found.end()
    yield command[start:], ""


def _programs(pipeline: str) -> list[list[str]]:
    """The words of each program in a pipeline, beginning with its bare name. None if they cannot be told."""
    if "<<" in pipeline:
        return []
    plain = re.sub(r"\\+(?=[\w.])", "/", _HARMLESS_REDIRECTION.sub("", pipeline))
    lexer = shlex.shlex(plain, posix=True, punctuation_chars="|>")
    lexer.whitespace_split, lexer.commenters = True, ""
    programs: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word == "|":
                programs.append([])
            elif programs[-1]:
                programs[-1].append(word)
            elif word not in ("do", "then", "else", "if", "command") and not re.match(r"\w+=", word):
                programs[-1].append(posixpath.basename(word).lower().removesuffix(".exe"))
    except ValueError:
        return []
    return [words for words in programs if words]


def _only_looks(programs: list[list[str]]) -> bool:
    for name, *args in programs:
        edits = name == "sed" and any(word.startswith("-i") for word in args)
        starts = name == "xargs" or "-exec" in args
        if name not in _FILTERS or edits or any(map(_WRITES.fullmatch, args)):
            return False
        if starts and _READERS.isdisjoint(args):
            return False
    return bool(programs) and programs[0][0] in _READERS


def _operands(name: str, args: list[str]) -> list[str]:
    """The paths that a reading program is given."""
    if name == "find":
        options = next((at for at, word in enumerate(args) if word.startswith(("-", "("))), len(args))
        return ["*/SKILL.md"] if "SKILL.md" in args[options:] else args[:options] or ["."]
    words = [word for word in args if not re.fullmatch(r"-.*|\+?\d+|\]", word)]
    words = words[1:] if name in _SCRIPTED and "--files" not in args else words
    return words or (["."] if name in _LISTERS else [])


def _without_words(pipeline: str, words: list[str]) -> str:
    for word in words:
        pipeline = re.sub(rf"""\s+(["']?){re.escape(word)}\1(?!\S)""", "", pipeline)
    return pipeline
