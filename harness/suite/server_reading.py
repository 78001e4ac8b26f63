"""From `mcp:` in a definition file to servers, with the files that they name read."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness import limits
from harness.errors import suggest
from harness.files import Files, is_inside, prefixes, read_text, relative_path
from harness.secret_names import holds_secret
from harness.suite.mcp.mocks import files_named, listed_tools, pattern_in, schema_for, slip_in
from harness.suite.mcp.servers import VARIABLE, MockTool, Server, tool_name
from harness.suite.model import Check, Condition, Task
from harness.suite.named_files import imported_files, named_files, named_paths, portable
from harness.suite.parsing import Document, KeyPath, typed
from harness.suite.project_files import ProjectFiles
from harness.suite.schema import MockToolFile, ServerFile
from harness.suite.skills import read_file
from harness.suite.withheld import may_hold_secrets

# It fails a trial in which the agent broke a mock's `expect`.
_NO_VIOLATION = Check("event", {"type": "mock_call", "violation": {"matches": "."}, "times": {"max": 0}})


class ServerReader:
    """Reads one definition's servers. Each `at` says where in the file something stands."""

    def __init__(self, document: Document, project: ProjectFiles) -> None:
        self._error, self._project, self._root = document.error, project, project.settings.root
        self._document = document
        self._stand_ins: dict[Server, KeyPath] = {}
        self._answer_files: dict[Path, KeyPath] = {}

    def servers(self, written: Mapping[str, ServerFile], at: KeyPath) -> tuple[Server, ...]:
        """The servers of the `mcp` key in the mapping `at`."""
        servers = tuple(
            (self._real if one.command else self._mock)(name, one, (*at, "mcp", name))
            for name, one in written.items()
        )
        self._stand_ins |= {server: (*at, "mcp", server.name) for server in servers if server.plugin}
        return servers

    def with_checks(self, task: Task, conditions: Sequence[Condition], at: KeyPath) -> Task:
        """The task with the check of its mocks' `expect`. Raises InputError if a check names an unknown tool."""
        servers = [server for condition in conditions for server in condition.on(task).servers]
        for number, check in enumerate(task.checks if servers else ()):
            if cause := _unknown_tool(check, servers):
                own = number - len(self._document.data.get("checks") or ())
                raise self._error(("checks", number) if own < 0 else (*at, "checks", own), cause)
        guarded = any(tool.expect for server in servers for tool in server.tools)
        return task._replace(checks=(*task.checks, _NO_VIOLATION)) if guarded else task

    def verify(self, conditions: Sequence[Condition]) -> None:
        """Raise InputError for a stand-in that no condition would get, or a mock's file that one installs."""
        for server, at in self._stand_ins.items():
            owners = [skill.plugin for condition in conditions for skill in condition.skills]
            owners += [whole.plugin for condition in conditions for whole in condition.plugins]
            plugins = {plugin.name: plugin for plugin in owners if plugin}
            if not (plugin := plugins.get(server.plugin or "")):
                hint = suggest(server.plugin or "", plugins)
                raise self._error((*at, "plugin"), f'no condition holds a plugin "{server.plugin}".{hint}')
            if server.name not in plugin.servers:
                hint = suggest(server.name, plugin.servers)
                raise self._error(at, f'the plugin {plugin.name} has no server "{server.name}".{hint}')
        for condition in conditions if self._answer_files else ():
            for folder in (*condition.skills, *(plugin.folder for plugin in condition.plugins)):
                for path, at in self._answer_files.items():
                    inside = path.is_relative_to(folder.real_path) and path.relative_to(folder.real_path)
                    if inside and "evals" not in inside.parts and inside.as_posix() in folder.files:
                        cause = (
                            f"{inside.as_posix()} is installed with {folder.name}, so the agent could read it"
                        )
                        raise self._error(at, f"{cause}. Move it out, or into evals/.")

    def _mock(self, name: str, written: ServerFile, at: KeyPath) -> Server:
        listed = self._listed(written.tools, (*at, "tools")) if written.tools else None
        tools, files = [], Files()
        for tool, one in written.mock.items():
            here = (*at, "mock", tool)
            if listed is not None and tool not in listed:
                raise self._error(here, f'{written.tools} has no tool "{tool}".' + suggest(tool, listed))
            tools.append(self._tool(tool, one, (listed or {}).get(tool, {}), here))
            for pattern in files_named(tools[-1].result):
                files |= (found := self._matching(pattern, (*here, "result")))
                self._answer_files |= {(self._root / path).resolve(): (*here, "result") for path in found}
        sources = tuple(str(self._root / path) for path in (*files, written.tools) if path)
        return Server(name, tuple(tools), files=files, plugin=written.plugin, sources=sources)

    def _tool(self, name: str, written: MockToolFile, listed: Mapping[str, Any], at: KeyPath) -> MockTool:
        for path, expected in (expect := typed(written.expect)).items():
            try:
                pattern_in(expected)
            except ValueError as error:
                raise self._error((*at, "expect", path), f"bad pattern {expected}: {error}.") from None
            if slip := slip_in(path, expected):
                raise self._error((*at, "expect", path), slip)
        schema = typed(written.input_schema) or listed.get("inputSchema")
        if schema and (not isinstance(schema, dict) or schema.get("type", "object") != "object"):
            raise self._error(
                (*at, "input_schema"), f'the input schema of {name} must have the type "object".'
            )
        is_json = not isinstance(written.result, str)
        result = json.dumps(typed(written.result), ensure_ascii=False) if is_json else str(written.result)
        description = written.description or str(listed.get("description") or "")
        schema = schema or schema_for(result, expect)
        return MockTool(name, result, written.error, expect, description, schema, is_json)

    def _listed(self, name: str, at: KeyPath) -> dict[str, Any]:
        """The tools, by name, in a saved answer to `tools/list`."""
        if not relative_path(name) or not os.path.isfile(path := self._root / name):
            raise self._error(at, f'no file "{name}" in the project\'s folder.')
        return listed_tools(read_text(path, name), name)

    def _real(self, name: str, written: ServerFile, at: KeyPath) -> Server:
        root = self._root
        for variable, value in written.env.items():
            if holds_secret(variable, value) and not VARIABLE.search(value) and "{root}" not in value:
                cure = f'Write "${{{variable}}}", and set it in the environment.'
                raise self._error(
                    (*at, "env", variable), f"{variable} looks like a secret, and runs copy this file. {cure}"
                )
        program, *args = (portable(root, word) for word in (*written.command, *written.args))
        if os.path.dirname(program) and relative_path(program) and not program.startswith("{root}"):
            program = f"{{root}}/{relative_path(program)}"
        for number, word in enumerate(args, 1):
            if (
                re.search(r"\.(py|[mc]?[jt]s|sh|rb)$", word)
                and relative_path(word)
                and (root / word).is_file()
            ):
                cause = f'a server starts in the workspace, which lacks {word}. Write "{{root}}/{word}".'
                own = number - len(written.command)
                raise self._error((*at, "command", number) if own < 0 else (*at, "args", own), cause)
        env = {variable: portable(root, value) for variable, value in written.env.items()}
        words = [program, *args, *env.values()]
        files = self._read(self._sources(words), at)
        for number, pattern in enumerate(written.files):
            files |= self._matching(pattern.removeprefix("{root}/"), (*at, "files", number))
        packages = self._packages([*files, *(path for word in words for path in named_paths(root, word))])
        sources = tuple(str(self._root / path) for path in files)
        return Server(name, (), (program, *args), env, files, written.plugin, packages, sources)

    def _sources(self, words: Sequence[str]) -> Iterator[str]:
        """The project's files that a command names, the folders that hold them, and what they import."""
        settings = self._project.settings
        suite = (settings.definitions, settings.results, settings.fixtures, self._root)
        named = [self._root / path for word in words for path in named_paths(self._root, word) if path]
        for path in (*named_files(self._root, words), *filter(os.path.isdir, named)):
            if "node_modules" in path.relative_to(self._root).parts:
                continue
            folder = path if path.is_dir() else path.parent
            if not any(is_inside(ours, folder) for ours in suite):
                yield from (name for name in self._under(folder) if not may_hold_secrets(name))
            if path.is_file():
                imported = imported_files(path) if path.suffix == ".py" else []
                yield from (one.relative_to(self._root).as_posix() for one in (path, *imported))

    def _packages(self, paths: Iterable[str]) -> dict[str, str]:
        """The virtual environments and `node_modules` on the way to these paths."""
        on_the_way = {"", *(folder for path in paths if relative_path(path) for folder in prefixes(path))}
        environments = (one for one in on_the_way if one and os.path.exists(self._root / one / "pyvenv.cfg"))
        modules = (f"{one}/node_modules".lstrip("/") for one in on_the_way if "node_modules" not in one)
        return {
            one: str(self._root / one) for one in (*environments, *modules) if os.path.isdir(self._root / one)
        }

    def _matching(self, pattern: str, at: KeyPath) -> Files:
        """The project's files that a path or glob names. A glob passes over what may hold secrets."""
        if not (plain := relative_path(pattern)):
            raise self._error(at, f'"{pattern}" must be a path inside the project\'s folder.')
        if os.path.isfile(self._root / plain):
            return self._read([plain], at)
        try:
            found = [name for path in sorted(self._root.glob(plain)) for name in self._under(path)]
        except ValueError as error:
            raise self._error(at, f'"{pattern}": {error}.') from None
        if not (names := [name for name in found if not may_hold_secrets(name)]):
            raise self._error(at, f'"{pattern}" matches no file in the project\'s folder.')
        return self._read(names, at)

    def _under(self, path: Path) -> list[str]:
        return self._project.names_under(path.relative_to(self._root).as_posix())

    def _read(self, names: Iterable[str], at: KeyPath) -> Files:
        files, room = Files(), limits.FOLDER_BYTES
        for name in dict.fromkeys(names):
            if not relative_path(name) or not is_inside(path := self._root / name, self._root):
                raise self._error(at, f"{name} leads out of the project.")
            files[name] = read_file(path, name)
            if (room := room - len(files[name].data)) < 0 or len(files) > limits.FOLDER_FILES:
                limit = f"{limits.FOLDER_BYTES // limits.MB} MB or {limits.FOLDER_FILES} files"
                raise self._error(at, f"this server's files pass the limit of {limit}.")
        return files


def _unknown_tool(check: Check, servers: Sequence[Server]) -> str | None:
    """Why a check could never see its call, if it names a tool that a mock of these lacks."""
    if check.kind not in ("called", "not_called", "order"):
        return None
    for step in check.spec if check.kind == "order" else [check.spec]:
        name = step.get("tool") or ""
        named = [one for one in servers if name.startswith(tool_name(one.offered_as, ""))]
        known = [tool_name(one.offered_as, tool.name) for one in named for tool in one.tools]
        if (
            named
            and not any(one.command for one in named)
            and name not in known
            and not set("*?[") & set(name)
        ):
            return f'the mock {named[0].name} has no tool "{name}".' + suggest(name, known)
    return None
