"""A plugin's manifest, and the parts that it declares or keeps in the usual places."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

from harness.errors import InputError
from harness.files import decode, is_inside, read_bytes, relative_path
from harness.suite.front_matter import loose_front_matter
from harness.suite.parsing import json_value

MANIFEST = ".claude-plugin/plugin.json"
SERVERS = ".mcp.json"
HOOKS = "hooks/hooks.json"
_MARKETPLACE = ".claude-plugin/marketplace.json"
_CODEX_MANIFEST = ".codex-plugin/plugin.json"

Table = dict[str, Any]


class Plugin:
    """A plugin's folder, by its real path. Reading a part raises InputError if it is malformed."""

    def __init__(self, path: Path, manifest: Table, *, listed_only: bool = False) -> None:
        """With `listed_only` its skills are those of the manifest, since other plugins share its folder."""
        self.path, self.manifest, self.listed_only = path, manifest, listed_only
        self.name = re.sub(r"[^\w.-]|^\.", "-", str(manifest.get("name") or path.name))

    @cached_property
    def skill_roots(self) -> list[str]:
        """The folders that are its skills, or that hold them."""
        return [*(() if self.listed_only else ("skills",)), *self._paths("skills")]

    @property
    def evals_folder(self) -> str:
        """The folder in which it keeps its cases, if it has any."""
        experimental = self.manifest.get("experimental")
        named = experimental.get("evals") if isinstance(experimental, dict) else None
        return (isinstance(named, str) and relative_path(named)) or "evals"

    @cached_property
    def agents(self) -> dict[str, str]:
        """The path of each agent's file, by the agent's name."""
        return {self._declared_name(path): path for path in self._documents("agents")}

    @cached_property
    def commands(self) -> dict[str, str]:
        """The path of each command's file, by the command's name."""
        return {Path(path).stem: path for path in self._documents("commands")}

    @cached_property
    def hooks(self) -> dict[str, list[Any]]:
        """Its hooks, by their event."""
        hooks: dict[str, list[Any]] = {}
        for table in self._tables("hooks", HOOKS):
            for event, entries in table.items():
                if isinstance(entries, list) and entries:
                    hooks.setdefault(event, []).extend(entries)
        return hooks

    @cached_property
    def servers(self) -> dict[str, Table]:
        """Its MCP servers, by name."""
        tables = self._tables("mcpServers", SERVERS)
        return {name: one for table in tables for name, one in table.items() if isinstance(one, dict)}

    def _paths(self, key: str) -> list[str]:
        """The paths under a key of the manifest that stay inside the plugin."""
        written = (item for item in _as_list(self.manifest.get(key)) if isinstance(item, str))
        paths = ("." if posixpath.normpath(item) == "." else relative_path(item) for item in written)
        return [path for path in paths if path and is_inside(self.path / path, self.path)]

    def _documents(self, key: Literal["agents", "commands"]) -> list[str]:
        found = []
        for path in (self.path / name for name in self._paths(key) or [key]):
            found += [path] if path.is_file() else sorted(path.rglob("*.md"))
        return [file.relative_to(self.path).as_posix() for file in found if file.name != "README.md"]

    def _declared_name(self, path: str) -> str:
        head = loose_front_matter(read_bytes(self.path / path, f"{self.name}/{path}"))
        match = re.search(rb"""(?m)^name:[ \t]*["']?([\w.-]+)["']?\s*$""", head)
        return match[1].decode() if match else Path(path).stem

    def _tables(self, key: str, usual: str) -> Iterator[Table]:
        """What the usual file and the manifest hold under a key, which a file may also leave out."""
        names = dict.fromkeys([usual, *self._paths(key)])
        tables = [_read(self.path / name, f"{self.name}/{name}") for name in names]
        for table in (*tables, *_as_list(self.manifest.get(key))):
            if isinstance(table, dict) and isinstance(inner := table.get(key, table), dict):
                yield inner


def plugin_at(folder: Path, above: Iterable[Path]) -> Plugin | None:
    """The plugin that `folder` is, by its own manifest or by a marketplace in one of the folders `above`."""
    return _with_manifest(folder) or next(
        (plugin for top in (folder, *above) for plugin in _listed_in(top) if plugin.path == folder), None
    )


def plugin_holding(skill: Path, folders: Iterable[Path]) -> Plugin | None:
    """The plugin of the skill at this real path. `folders` are the skill's and those above it, nearest first."""
    for folder in folders:
        if not any(os.path.isdir(f"{folder}/{name}") for name in (".claude-plugin", ".codex-plugin")):
            continue
        if plugin := _with_manifest(folder):
            return plugin
        for plugin in _listed_in(folder):
            roots = (plugin.path / root for root in plugin.skill_roots)
            if plugin.path == skill or any(map(skill.is_relative_to, roots)):
                return plugin
    return None


def _with_manifest(folder: Path) -> Plugin | None:
    for name in (MANIFEST, _CODEX_MANIFEST):
        if os.path.isfile(folder / name):
            return Plugin(folder, _read(folder / name, f"{folder.name}/{name}"))
    return None


def _listed_in(folder: Path) -> Iterator[Plugin]:
    """The plugins of the marketplace in this folder, if there is one, that lie below it."""
    marketplace = _read(folder / _MARKETPLACE, _MARKETPLACE)
    metadata = marketplace.get("metadata")
    base = metadata.get("pluginRoot", "") if isinstance(metadata, dict) else ""
    for entry in _as_list(marketplace.get("plugins")):
        if isinstance(entry, dict) and isinstance(source := entry.get("source"), str):
            path = Path(os.path.normpath(folder / ("" if source.startswith(".") else str(base)) / source))
            if path.is_relative_to(folder):
                yield Plugin(path, entry, listed_only="skills" in entry)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _read(path: Path, shown: str) -> Table:
    return _parsed(read_bytes(path, shown), shown) if os.path.isfile(path) else {}


@lru_cache(maxsize=64)  # each of a plugin's skills asks
def _parsed(data: bytes, shown: str) -> Table:
    if not isinstance(table := json_value(decode(data, shown), shown), dict):
        raise InputError(shown, None, "must hold a JSON object.")
    return table
