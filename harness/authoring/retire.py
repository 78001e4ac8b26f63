"""Retiring a definition: it moves to retired/ with a dated comment, and keeps every other byte."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from harness.authoring.editing import Lines
from harness.errors import InputError, UsageError, suggest
from harness.files import read_bytes, remove
from harness.suite.definitions import YAML_SUFFIXES
from harness.suite.model import Broken, DuplicateId, Entry
from harness.suite.selection import find_entries, without_kind
from harness.suite.settings import Settings
from harness.suite.source import YamlSource

_ID = re.compile(r"""(["']?)id\1[ \t]*:""")
_NOT_IN_YAML = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]")


def only_entry(entries: Sequence[Entry], word: str) -> Entry:
    """The one entry with this id or name. It takes no wildcards: files are moved one at a time."""
    name = without_kind(word)
    found = find_entries(entries, name)
    if not found:
        raise UsageError(f'"{word}" matches no definition.' + suggest(name, (e.id for e in entries)))
    if found[1:]:
        ids = ", ".join(entry.id for entry in found)
        raise UsageError(f'"{word}" is the name of several definitions. Give an id: {ids}.')
    return found[0]


def with_comment(data: bytes, shown: str, date: str, why: str) -> bytes:
    """A definition file with the RETIRED comment after its `id:` line, or at the top if it has none."""
    first, *rest = [_NOT_IN_YAML.sub(" ", line).rstrip() for line in why.strip().splitlines()]
    comment = [f"# RETIRED {date}: {first}", *(f"# {line}".rstrip() for line in rest)]
    text, meaning = Lines.of(data, shown), _meaning(data)
    for number, line in enumerate(text.lines):
        if _ID.match(line):
            end = number + 1
            while end < len(text.lines) and re.match(r"[ \t]+[^#\s]", text.lines[end]):  # a folded value
                end += 1
            # A line inside a quoted string can look like the key.
            if _meaning(edited := text.inserted(end, comment).encoded()) == meaning:
                return edited
    return text.inserted(0, comment).encoded()


def _meaning(data: bytes) -> str | None:
    try:
        return repr(YamlSource(Path(), "", data).document.data)
    except InputError:
        return None


def retire(settings: Settings, entry: Entry, date: str, why: str) -> Path:
    """Move an entry's file to retired/, and return its new path."""
    if entry.retired:
        raise UsageError(f"{entry.id} is already retired, in {entry.file}.")
    if isinstance(entry, Broken) and isinstance(entry.cause, DuplicateId):
        raise UsageError(entry.error)
    if not entry.path.is_relative_to(settings.definitions) or entry.path.suffix.lower() not in YAML_SUFFIXES:
        raise UsageError(f"{entry.id} comes from {entry.file}, which belongs to its skill. Edit that file.")
    target = settings.definitions / "retired" / entry.path.relative_to(settings.definitions)
    data = with_comment(read_bytes(entry.path, entry.file), entry.file, date, why)
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.touch(exist_ok=False)
    except FileExistsError:
        clash = f"{settings.shown(target)} already exists, and a retired definition is never replaced."
        raise UsageError(f"{clash} Rename {entry.file} first.") from None
    try:
        target.write_bytes(data)
        shutil.copymode(entry.path, target)
        entry.path.unlink()
    except BaseException:
        if entry.path.exists():  # two files with one id would both be broken
            remove(target)
        raise
    return target
