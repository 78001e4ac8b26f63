"""The settings that give the stock `doit` our commands."""

import configparser
import re
import tomllib
from collections.abc import Iterable
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from harness.authoring.editing import FileEdit, appended, existing, with_line_ends_of
from harness.errors import UsageError

Tables = dict[str, dict[str, Any]]  # by their names in doit.cfg
_IN_TOML = {
    "GLOBAL": "tool.doit",
    "LOADER": "tool.doit.plugins.loader",
    "COMMAND": "tool.doit.plugins.command",
}


def tables_for(commands: Iterable[str]) -> Tables:
    return {
        "GLOBAL": {"loader": "eval-harness"},
        "LOADER": {"eval-harness": "harness.plugins:Loader"},
        "COMMAND": {name: f"harness.plugins:{name.replace('-', '_')}" for name in commands},
    }


def tables_edit(root: Path, wanted: Tables, *, prefer_toml: bool) -> FileEdit:
    """The edit that adds the entries which neither file has. One that the user has set stays theirs."""
    toml, ini = root / "pyproject.toml", root / "doit.cfg"
    toml_text, ini_text = existing(toml), existing(ini)
    in_toml, in_ini = toml_tables(toml_text), _ini_tables(ini_text)
    present = {name: in_toml[name] | in_ini[name] for name in wanted}
    missing = {name: {k: v for k, v in wanted[name].items() if k not in present[name]} for name in wanted}
    missing = {name: entries for name, entries in missing.items() if entries}
    notes = [
        f"Your own doit command {name} was kept. Ours is `eval-harness {name}`."
        for name, plugin in wanted["COMMAND"].items()
        if present["COMMAND"].get(name, plugin) != plugin
    ]
    if parsed(toml_text) is None:
        fault = "is not valid TOML in UTF-8 without a byte-order mark"
        notes.append(f"doit stops at pyproject.toml, which {fault}.")
    if not missing:
        return FileEdit(ini if in_ini["COMMAND"] else toml, None, notes)
    if prefer_toml and not in_ini["COMMAND"] and (text := _added_to_toml(toml_text, missing)):
        return FileEdit(toml, text, notes)
    return FileEdit(ini, _added_to_ini(ini_text, missing), notes)


def parsed(toml: str) -> dict[str, Any] | None:
    """The data as doit will read it, or None if it cannot."""
    try:
        return tomllib.loads(toml)
    except tomllib.TOMLDecodeError:
        return None


def toml_tables(text: str) -> Tables:
    tables = {}
    for name, dotted in _IN_TOML.items():
        table: Any = parsed(text)
        for key in dotted.split("."):
            table = table.get(key) if isinstance(table, dict) else None
        tables[name] = {k: v for k, v in table.items() if k != "plugins"} if isinstance(table, dict) else {}
    return tables


def _ini_tables(text: str) -> Tables:
    parser = configparser.RawConfigParser(allow_no_value=True, delimiters=("=",))
    try:
        parser.read_string(text, "doit.cfg")
    except configparser.Error as error:
        raise UsageError(f"doit.cfg cannot be read: {error}") from None
    return {name: dict(parser[name]) if name in parser else {} for name in _IN_TOML}


def _added_to_toml(text: str, tables: Tables) -> str | None:
    """`text` with these entries, or None if a line of the user's would change, as an inline table's would."""
    edited = text
    for name, entries in tables.items():
        try:
            document: Any = tomlkit.parse(edited)
            reduce(getitem, _IN_TOML[name].split("."), document).update(entries)
            edited = tomlkit.dumps(document)
        except KeyError:  # a new table goes at the end, where tomlkit would put it among the user's
            edited = appended(edited, f"[{_IN_TOML[name]}]\n{tomlkit.dumps(entries)}")
        except (AttributeError, TypeError, ValueError, TOMLKitError):  # a value stands where a table must
            return None
    if text.count("\r\n") == text.count("\n"):
        edited = with_line_ends_of(text, edited.replace("\r\n", "\n"))
    lines, found = iter(edited.splitlines()), toml_tables(edited)
    complete = all(entries.items() <= found[name].items() for name, entries in tables.items())
    return edited if complete and all(line in lines for line in text.splitlines()) else None


def _added_to_ini(text: str, tables: Tables) -> str:
    """`text` with these entries. configparser would drop the user's comments."""
    for name, entries in tables.items():
        lines = "".join(f"{key} = {value}\n" for key, value in entries.items())
        header = re.search(rf"(?m)^[ \t]*\[{name}\].*(\n?)", text)
        if header and header[1]:
            text = text[: header.end()] + with_line_ends_of(text, lines) + text[header.end() :]
        else:
            text = appended(text, lines if header else f"[{name}]\n{lines}")
    return text
