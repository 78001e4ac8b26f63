"""Which skills a tool call loaded: by an agent's tool for that, or by reading a SKILL.md."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterable, Iterator

from harness.trace.fields import Record, tables, text, texts
from harness.trace.tree import Event

_LOADING_TOOLS = {"skill", "activateskill", "loadskill", "invokeskill", "disclosecontext"}
_READING_TOOLS = {"read", "fsread", "readfile", "readfiles", "readmanyfiles", "view", "viewfile"}
_EDITING_TOOLS = {"strreplaceeditor", "strreplacebasededittool", "fileeditor"}  # their "view" command reads
_SHELL_TOOLS = {
    *("bash", "shell", "terminal", "execute", "executebash", "executecmd"),
    *("bashcommand", "execcommand", "runcommand", "runshellcommand", "shellcommand"),
}
_SHELLS = {"sh", "bash", "zsh", "dash", "pwsh", "powershell", "cmd"}
_PRINTERS = {"cat", "sed", "head", "tail", "nl", "awk", "bat", "less", "more", "type", "gc", "get-content"}
_PREFIXES = {"command", "builtin", "env", "time", "do", "then", "else", "if", "{"}
_FRONT_MATTER_NAME = re.compile(r"""^\s*(?:\d+\s+)?name:[ \t]*["']?([\w.-]+)["']?\s*$""", re.M)
_UNREAD = r"no such file|cannot (?:open|find)|can't read|permission denied"


def names_skill(names: Iterable[str], skill: str) -> bool:
    """Whether one of `names` is this skill. `plugin:skill` is that skill, on either side."""
    return any(name == skill or name.endswith(f":{skill}") or skill.endswith(f":{name}") for name in names)


def has_loaded(events: Iterable[Event], skills: Collection[str]) -> bool:
    """Whether these events, which need not be valid yet, show a load of one of the skills."""
    loads = (str(event.get("skill")) for event in events if event.get("type") == "skill_load")
    return any(names_skill(skills, name) for name in loads)


class SkillNames(tuple[str, ...]):
    """Skills as an agent named them, where `in` knows `plugin:skill` as that skill."""

    def __contains__(self, skill: object) -> bool:
        return isinstance(skill, str) and names_skill(self, skill)


def skills_loaded(tool: str, args: Record, output: str, folder: str = "skills") -> list[str]:
    """The skills that a successful call loaded, under any of the names that agents give their tools."""
    name = re.sub(r"[^a-z]", "", tool.lower())
    found: list[str | None] = []
    if name in _LOADING_TOOLS:
        found = [_first(args, "skill", "name")]
    elif name in _READING_TOOLS or (name in _EDITING_TOOLS and args.get("command") == "view"):
        found = [skill_at(path, folder) for path in _paths(args)]
    elif name in _SHELL_TOOLS:
        command = _first(args, "command", "cmd", "CommandLine", "keystrokes")
        command = command or shlex.join(texts(args, "command"))
        found = [*skills_printed(command, output, True, _first(args, "cwd", "Cwd", "workdir"), folder)]
    return list(dict.fromkeys(filter(None, found)))


def _first(args: Record, *keys: str) -> str:
    return next(filter(None, (text(args, key) for key in keys)), "")


def _paths(args: Record) -> list[str]:
    # kiro-cli's one tool for reading also searches and lists, several things in a call.
    reads = [read for read in (args, *tables(args, "operations")) if read.get("mode") in (None, "Line")]
    keys = ("path", "file_path", "filePath", "absolute_path", "AbsolutePath")
    return [*(_first(read, *keys) for read in reads), *texts(args, "paths")]


def skill_at(path: str, folder: str = "skills") -> str | None:
    """The skill whose SKILL.md is at `path`. Skills lie in `folder`, or in a group directly below it."""
    *above, name, file = ["", *posixpath.normpath(path.replace("\\", "/")).split("/")]
    return name if file == "SKILL.md" and folder in above[-2:] else None


def skills_printed(command: str, output: str, ok: bool, cwd: str = "", folder: str = "skills") -> list[str]:
    """The skills that a shell command showed to the agent. Listing or searching their files is no load."""
    if "SKILL.md" not in command:
        return []
    shown = _FRONT_MATTER_NAME.findall(output)
    # Where no output was recorded, success proves a read unless the command could hide a failure.
    evident = bool(output.strip()) or not re.search(r"[|;&>\n]", command.replace("&&", ""))
    loaded = []
    for word, path in _files_read(command, cwd):
        name = skill_at(path, folder)
        if "$" in word or (name and re.search(r"[*?{\[]", name)):
            loaded += shown  # the shell chose the files, so only their front matter tells which
        elif name:
            # The exit status is that of the last command of a list, so the output counts for more.
            failed = any(word in line and re.search(_UNREAD, line, re.I) for line in output.splitlines())
            if name in shown or (ok and evident and not failed):
                loaded.append(name)
    return list(dict.fromkeys(loaded))


def _files_read(command: str, cwd: str, depth: int = 0) -> Iterator[tuple[str, str]]:
    """Each argument of a program that prints files, as written and as a path."""
    for words in _simple_commands(command):
        while words and (words[0] in _PREFIXES or re.match(r"\w+=", words[0])):
            words = words[1:]
        if len(words) < 2:
            continue
        program, args = posixpath.basename(words[0]).lower().removesuffix(".exe"), words[1:]
        if program == "cd":
            cwd = posixpath.join(cwd, args[-1])
        elif program in _SHELLS and depth < 3:
            yield from _files_read(args[-1], cwd, depth + 1)
        elif program in _PRINTERS and not _writes(program, args):
            yield from ((word, posixpath.join(cwd, word)) for word in args)


def _writes(program: str, args: list[str]) -> bool:
    redirected = any(word in (">", ">>") and args[at - 1] != "2" for at, word in enumerate(args))
    return redirected or (program == "sed" and any(word.startswith(("-i", "--in-place")) for word in args))


def _simple_commands(command: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(re.sub(r"\\+(?=[\w.])", "/", command), posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    try:
        for word in lexer:
            if word and not word.strip("();|&\n"):
                yield words
                words = []
            else:
                words.append(word)
    except ValueError:
        pass  # an open quote, as in a here-document: what came before it still stands
    yield words
