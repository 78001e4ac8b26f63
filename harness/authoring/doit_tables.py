"""The settings that give the stock `doit` our commands."""

import configparser
import re
from typing import Any

from harness.authoring.project_files import parsed, shares_pyproject
from harness.authoring.steps import Step, appended, existing, in_style
from harness.cli.main import COMMANDS, GUARDED
from harness.errors import UsageError
from harness.suite.settings import Settings

Tables = dict[str, dict[str, Any]]  # by their names in doit.cfg

TABLES: Tables = {
    "GLOBAL": {"loader": "eval-harness"},
    "LOADER": {"eval-harness": "harness.plugins:Loader"},
    "COMMAND": {name: f"harness.plugins:{name.replace('-', '_')}" for name in (*COMMANDS, *GUARDED)},
}
_IN_TOML = {
    "GLOBAL": "tool.doit",
    "LOADER": "tool.doit.plugins.loader",
    "COMMAND": "tool.doit.plugins.command",
}


def step(settings: Settings) -> Step:
    """Adds the entries that neither file has. One that the user has set stays theirs."""
    toml, ini = settings.root / "pyproject.toml", settings.root / "doit.cfg"
    toml_text, ini_text = existing(toml), existing(ini)
    in_toml, in_ini = toml_tables(toml_text), _ini_tables(ini_text)
    present = {name: in_toml[name] | in_ini[name] for name in TABLES}
    missing = {
        name: {k: v for k, v in table.items() if k not in present[name]} for name, table in TABLES.items()
    }
    notes = [
        f"Your own doit command {name} was kept. Ours is `eval-harness {name}`."
        for name, plugin in TABLES["COMMAND"].items()
        if present["COMMAND"].get(name, plugin) != plugin
    ]
    if parsed(toml_text) is None:
        notes.append(
            "doit stops at pyproject.toml, which is not valid TOML in UTF-8 without a byte-order mark."
        )
    if not any(missing.values()):
        return Step(ini if in_ini["COMMAND"] else toml, None, tuple(notes))
    if shares_pyproject(settings) and not in_ini["COMMAND"]:
        text = _added(toml_text, {_IN_TOML[name]: table for name, table in missing.items()}, '{} = "{}"\n')
        # Inline tables and dotted keys cannot be extended by adding lines.
        if toml_tables(text) == {name: in_toml[name] | missing[name] for name in TABLES}:
            return Step(toml, text, tuple(notes))
    return Step(ini, _added(ini_text, missing, "{} = {}\n"), tuple(notes))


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
    return {name: dict(parser[name]) if name in parser else {} for name in TABLES}


def _added(text: str, tables: Tables, form: str) -> str:
    for header, table in tables.items():
        if not (lines := "".join(form.format(*entry) for entry in table.items())):
            continue
        if match := re.search(rf"(?m)^[ \t]*\[{re.escape(header)}\].*\n", text):
            text = text[: match.end()] + in_style(lines, text) + text[match.end() :]
        elif re.search(rf"(?m)^\[{re.escape(header)}\].*\Z", text):
            text = appended(text, lines)
        else:
            text = appended(text, f"[{header}]\n{lines}")
    return text
