"""A case's mocks, as servers."""

import json
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from harness.errors import InputError, suggest
from harness.files import File, Files, encode
from harness.suite.mcp.mocks import files_named, listed_tools, pattern_in, slip_in
from harness.suite.mcp.servers import MockTool, Server
from harness.suite.parsing import Document, typed
from harness.suite.plugin_evals.finding import MOCKS, folders_between
from harness.suite.plugin_evals.reading import Reader
from harness.suite.plugin_evals.schema import MockFile
from harness.suite.plugins import Plugin
from harness.suite.source import validate

_LISTING, _WHOLE_SERVER = "_tools.json", "_server.md"
_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]{0,14})(\.[0-9]*[1-9])?")
_PLAYED = "a mock that a model plays cannot be run here. Give the tool a fixed result."


def servers_of(suite: Path, case: Path, plugins: list[Plugin], reader: Reader) -> tuple[Server, ...]:
    """The suite's mocks with the case's own laid over them, file by file."""
    found: dict[str, dict[str, Path]] = {}
    for folder in folders_between(suite, case):
        for server in sorted((folder / MOCKS).glob("[!.]*")):
            if server.is_dir():
                files = (path for path in sorted(server.rglob("[!.]*")) if path.is_file())
                found.setdefault(server.name, {}).update({p.relative_to(server).as_posix(): p for p in files})
    servers = (_server(name, files, plugins, reader) for name, files in sorted(found.items()))
    return tuple(server for server in servers if server.tools)


def _server(name: str, files: dict[str, Path], plugins: list[Plugin], reader: Reader) -> Server:
    if _WHOLE_SERVER in files:
        raise InputError(reader.settings.shown(files[_WHOLE_SERVER]), 1, _PLAYED)
    saved = files.get(_LISTING)
    listed = listed_tools(reader.text(saved), reader.settings.shown(saved)) if saved else None
    tools: list[MockTool] = []
    inserted: Files = {}
    for relative, path in sorted(files.items()):
        if "/" in relative or path.suffix != ".md" or path.stem == "README":
            continue
        tools.append(tool := _tool(path, listed, reader))
        for pattern in files_named(tool.result):
            named = [one for one in files if fnmatchcase(one, pattern)]
            if not named and "*" not in pattern:
                line = reader.text(path).partition("{{file:")[0].count("\n") + 1
                raise InputError(reader.settings.shown(path), line, f'there is no "{pattern}" beside it.')
            inserted |= {one: File(encode(reader.text(files[one]))) for one in named}
    for plugin in plugins:
        for own in plugin.servers:
            if name in (own, f"plugin_{plugin.name}_{own}"):
                return Server(own, tuple(tools), files=inserted, plugin=plugin.name)
    return Server(name, tuple(tools), files=inserted)


def _tool(path: Path, listed: dict[str, dict[str, Any]] | None, reader: Reader) -> MockTool:
    document, body = reader.markdown(path)
    document = document or Document({}, reader.settings.shown(path), lambda _: 1)
    if listed is not None and path.stem not in listed:
        cause = f'it mocks "{path.stem}", and {_LISTING} has no such tool.{suggest(path.stem, listed)}'
        raise InputError(document.shown, 1, cause)
    mock = validate(MockFile, document)
    if mock.type == "agent" or mock.abort_when:
        key = "type" if mock.type == "agent" else "abort_when"
        raise document.error((key,), f"{key}: {'agent: ' if key == 'type' else ''}{_PLAYED}")
    expect = {}
    for at, expected in _leaves(typed(document.data.get("expect") or {})):
        field = ".".join(at)
        try:
            pattern_in(expected)
        except ValueError as error:
            raise document.error(("expect", *at), f"expect.{field}: {error}.") from None
        if slip := slip_in(field, expected):
            raise document.error(("expect", *at), f"expect.{field}: {slip}")
        expect[field] = _quoted_or_not(expected)
    real = (listed or {}).get(path.stem, {})
    schema = real.get("inputSchema") if isinstance(real.get("inputSchema"), dict) else None
    return MockTool(path.stem, body, mock.error, expect, str(real.get("description") or ""), schema)


def _leaves(expect: dict[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each rule of `expect` after the keys that lead to it. The format reads `a: {b: x}` as `a.b: x`."""
    for key, expected in expect.items():
        at = (*above, key)
        yield from _leaves(expected, at) if isinstance(expected, dict) else [(at, expected)]


def _quoted_or_not(expected: Any) -> Any:
    """A value of `expect` that allows both 1 and "1" for either, since the format compares values as text."""
    written = expected if isinstance(expected, list) else [expected]
    others = [json.dumps(one) for one in written if isinstance(one, int | float)]
    others += [json.loads(one) for one in written if isinstance(one, str) and _SCALAR.fullmatch(one)]
    return [*written, *others] if others else expected
