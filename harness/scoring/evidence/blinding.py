"""A tool call as a blind judge sees it: the work, without loading, reading or listing the condition's files."""

import json
import re
import shlex
from collections.abc import Callable, Iterator
from typing import Any

from harness.scoring.evidence.commands import without_looks
from harness.scoring.evidence.installed import Installed, paths_in, resolved, unnumbered
from harness.trace.observation import Call

# Of tools' names, in lower case and without punctuation.
_LOADING = re.compile(r"(?:activate|load|invoke|use|read|list)?skills?|disclosecontext|slashcommand")
_LOADING_KEY = re.compile(r"(?i)skill|name|command|^arg|path")  # with others, it is about people's skills
_LISTING = re.compile(r"^ls$|list|glob|grep|search|find|tree")
_READING = re.compile(r"read|view|open|^cat$")
_COMMAND_KEYS = ("command", "cmd", "CommandLine", "keystrokes")
_FOLDER_KEYS = ("cwd", "Cwd", "workdir", "working_dir", "dir_path", "directory")
_WRITING = re.compile(r"(?<![12&-])>|\b(cp|mv|rm|tee|write)\b")
_PATH_KEY = re.compile(r"(?i)path|file|dir|^include$|^glob$")
_PROCESS_LINE = re.compile(r"\nProcess Group PGID: \d+")  # Gemini CLI's, which differs from trial to trial
_LISTING_NOISE = re.compile(r"total \d+\w?|d[rwxst-]{9}.* \.\.?")  # `ls -l` counts hidden folders in these
_LONG_LISTING = re.compile(r"(?m)^[-dl][rwxst-]{9}")
_MATCH = re.compile(r"[^\s:]+:\S|[^\s:]*[./][^\s:]*:")  # a line of a search, after its file
_COMPLAINT = re.compile(r"(?i)no such file|cannot (?:access|open|find)|can't read|not found")
_INDENT = re.compile(r"[\s│├└─|`-]*")


def blinded(call: Call, installed: Installed) -> Call | None:
    """The call with its output as text, or None if all that it did was to load or look at a component."""
    tool = re.sub(r"[^a-z]", "", call.name.lower())
    args = call.args
    fields = args if isinstance(args, dict) else {}
    if _LOADING.fullmatch(tool) and (tool == "skill" or all(map(_LOADING_KEY.search, fields))):
        return None
    names_ours = False
    looked_at: list[str] = []
    lists = bool(_LISTING.search(tool)) or "operations" in fields
    key = next((key for key in _COMMAND_KEYS if fields.get(key)), None)
    if lists or _READING.search(tool) or fields.get("command") == "view":
        paths = [resolved(path) for path in _paths(args, tool)]
        looked_at = list(filter(installed.holds, paths))
        if paths and looked_at == paths:
            return None
        args = _without_items(args, installed) if looked_at else args
    elif key or isinstance(args, str):
        written = fields[key] if key else args
        line = shlex.join(map(str, written)) if isinstance(written, list) else str(written)
        folder = next((str(fields[name]) for name in _FOLDER_KEYS if fields.get(name)), "")
        left, looked_at, lists = without_looks(line, installed, resolved(folder))
        if looked_at and not left:
            return None
        if looked_at:
            left_as_written = shlex.split(left) if isinstance(written, list) else left
            args = fields | {key: left_as_written} if key else left
        names_ours = not _WRITING.search(left) and any(installed.holds(resolved(p)) for p in paths_in(left))
        # A script of the agent's own may print the instructions too.
        looked_at += (resolved(path) for path in paths_in(left) if path.endswith("/SKILL.md"))
    shown = _each_text(args, lambda text: installed.without_plugins(installed.anonymous(text)))
    if shown != call.args and isinstance(shown, dict) and "skill" in str(shown.get("description")).lower():
        del shown["description"]
    output = _output(call.output, installed, looked_at, lists)
    if names_ours and not output.strip() and installed.lines_quoted(str(call.output)):
        return None  # however it was spelled, all that it printed was the skill's text
    name, by = installed.without_plugins(call.name), installed.without_plugins(call.by)
    return call._replace(name=name, args=shown, by=by, output=output)


def _paths(args: Any, tool: str, key: str = "path") -> Iterator[str]:
    """The paths that a reading or listing tool is given."""
    if isinstance(args, dict):
        if "glob" in tool and isinstance(pattern := args.get("pattern"), str):
            yield resolved(pattern, resolved(next(_paths(args, ""), "")))
            return
        for name, value in args.items():
            yield from _paths(value, tool, name)
    elif isinstance(args, list):
        for value in args:
            yield from _paths(value, tool, key)
    elif isinstance(args, str) and _PATH_KEY.search(key):
        yield args


def _without_items(args: Any, installed: Installed) -> Any:
    """The arguments of a call that reads several files, without those of the condition."""
    if isinstance(args, list):
        return [item for item in args if not any(installed.holds(resolved(one)) for one in _paths(item, ""))]
    if isinstance(args, dict):
        return {name: _without_items(value, installed) for name, value in args.items()}
    return args


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(name): _each_text(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _output(output: Any, installed: Installed, looked_at: list[str], lists: bool) -> str:
    known = installed.lines_under(looked_at)

    def clean(text: str) -> str:
        text = installed.without_steering(_PROCESS_LINE.sub("", text))
        if (quoted := installed.lines_quoted(text)) or looked_at or lists:
            kept = "".join(_other_lines(text, installed, known | quoted))
            text = kept if text.endswith("\n") else kept.removesuffix("\n")
        return installed.anonymous(text)

    cleaned = _each_text(output, clean) if output else ""
    return cleaned if isinstance(cleaned, str) else json.dumps(cleaned, ensure_ascii=False)


def _other_lines(text: str, installed: Installed, known: set[str]) -> Iterator[str]:
    """The lines that are not `known` ones and name no path of the condition, nor stand below such a line."""
    hidden_indent: int | None = None  # of a line that names such a path, as in a tree
    in_block = after_known = False  # a block is what `ls -R` and some searches print below a path
    is_long = bool(_LONG_LISTING.search(text))
    for line in text.splitlines(keepends=True):
        bare, indent = line.strip(), len(line) - len(_INDENT.sub("", line, count=1))
        indent = 0 if _LONG_LISTING.match(line) else indent  # its dash is a file's type
        if in_block:
            in_block = bare not in ("", "---")
        elif hidden_indent is not None and bare and indent > hidden_indent:
            continue
        elif _names_one(bare, installed):
            hidden_indent, in_block = indent, bare.startswith("File: ") or bare.endswith(":")
        else:
            hidden_indent, words = None, unnumbered(line)
            listed = words.rpartition(" ")[2] if _LONG_LISTING.match(words) else words
            after_known = listed in known or (after_known and not words)
            if not after_known and not (is_long and _LISTING_NOISE.fullmatch(bare)):
                yield line


def _names_one(line: str, installed: Installed) -> bool:
    """Whether a line of a listing, a search or a complaint is about one of the condition's paths."""
    words = paths_in(line[:1000])
    if _LONG_LISTING.match(line):
        words = words[-1:]
    elif _MATCH.match(line) and not _COMPLAINT.search(line):
        words = words[:1]
    elif len(words) > 2 and not _COMPLAINT.search(line):
        return False  # prose, which may mention such a path
    return any(installed.holds(resolved(word)) for word in words)
