"""Which skills a successful tool call loaded, under the names that different agents give their tools."""

import re
import shlex

from harness.trace.formats.fields import Record, tables, text, texts
from harness.trace.formats.skill_reads import skill_at, skills_printed

_LOADERS = {"skill", "activateskill", "loadskill", "invokeskill", "disclosecontext"}
_READERS = {"read", "fsread", "readfile", "readfiles", "readmanyfiles", "view", "viewfile"}
_EDITORS = {"strreplaceeditor", "strreplacebasededittool", "fileeditor"}  # their "view" command reads
_SHELLS = {
    *("bash", "shell", "terminal", "execute", "executebash", "executecmd"),
    *("bashcommand", "execcommand", "runcommand", "runshellcommand", "shellcommand"),
}


def skills_loaded(tool: str, args: Record, output: str, folder: str = "skills") -> list[str]:
    name = re.sub(r"[^a-z]", "", tool.lower())
    found: list[str | None] = []
    if name in _LOADERS:
        found = [_first(args, "skill", "name")]
    elif name in _READERS or (name in _EDITORS and args.get("command") == "view"):
        found = [skill_at(path, folder) for path in _paths(args)]
    elif name in _SHELLS:
        command = _first(args, "command", "cmd", "CommandLine", "keystrokes")
        command = command or shlex.join(texts(args.get("command")))
        found = [*skills_printed(command, output, True, _first(args, "cwd", "Cwd", "workdir"), folder)]
    return list(dict.fromkeys(filter(None, found)))


def _first(args: Record, *keys: str) -> str:
    return next(filter(None, (text(args.get(key)) for key in keys)), "")


def _paths(args: Record) -> list[str]:
    # kiro-cli's one tool for reading also searches and lists, several things in a call.
    reads = [read for read in (args, *tables(args.get("operations"))) if read.get("mode") in (None, "Line")]
    keys = ("path", "file_path", "filePath", "absolute_path", "AbsolutePath")
    return [*(_first(read, *keys) for read in reads), *texts(args.get("paths"))]
