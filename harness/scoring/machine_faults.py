"""Telling a `run` check that this machine let down from one that the agent's work failed."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.execution.machine import is_full, lack_of_room
from harness.execution.process import Finished
from harness.files import is_inside

_NO_SPACE = re.compile(r"No space left on device|[Dd]isk quota exceeded|ENOSPC:|not enough space on the disk")
_KILLED = re.compile(r"(?m)^(?:\S+: line \d+: +\d+ )?Killed\b")
_SIGNALS = {1: "SIGHUP", 9: "SIGKILL", 15: "SIGTERM"}  # which come from outside, as a crash's do not
_OWN_LIMIT = re.compile(r"\btimeout +-")  # such as `timeout -s KILL 5 ./tool`
# How sh, bash, env and make say that a program does not start. `by` is the script that called it.
_NOT_STARTED = re.compile(
    r"(?m)^(?P<by>[^\s:]+): (?P<line>(?:line )?\d+: )?(?:exec: |failed to run command )?"
    r"[‘']?(?P<name>[^:\n]+?)[’']?: (?P<why>"
    r"(?:command )?not found|No such file or directory|Permission denied|[^:\n]+: bad interpreter.*"
    r"|cannot execute.*)$"
)
_LAUNCHERS = ("env", "make", "xargs", "timeout")
_NOT_RECOGNISED = re.compile(r"(?m)^'([\w-]+)' is not recognized as an internal")  # by cmd.exe
_NOT_SPAWNED = re.compile(
    r"(?:FileNotFoundError: .*directory: '|spawn(?:Sync)? )([\w+-]+)(?:'| ENOENT)"
)  # Python, Node
_MAY_PASS_UNRUN = re.compile(r"! |\$\(|`|(?<!\|)\|(?!\|)")  # a negation, a substitution or a pipe
_NO_MAIN = re.compile(r"(?m)^\S*(?:python|pypy)[\w.]*: .*No module named '?(\w+)")  # of `python -m`
_NO_IMPORT = re.compile(r"(?:ModuleNotFoundError: No module named|Cannot find (?:module|package)) '([^'.]*)")
_NO_FILE = re.compile(r"No such file|cannot open|[Cc]an't open|not found")
# Nobody asks an agent to write these, however often its prompt names them.
_WELL_KNOWN = """bash sh make cmake gcc g++ cc clang git jq yq rg curl sqlite3 psql docker pandoc shellcheck bats go
cargo rustc java javac mvn gradle dotnet ruby bundle rspec php perl node npm npx pnpm yarn deno bun tsc eslint
prettier jest vitest mocha python python3 pip pip3 uv poetry tox nox pytest coverage hypothesis mypy pyright ruff
flake8 pylint black isort yamllint bandit sphinx setuptools numpy pandas scipy matplotlib sklearn torch yaml
requests httpx pydantic jsonschema lxml bs4 PIL docx openpyxl pptx pypdf flask django fastapi"""
_INSTALLED = frozenset(_WELL_KNOWN.split())


@dataclass(frozen=True)
class CheckRun:
    """A `run` check that has ended, while its workspace is still there."""

    command: str
    finished: Finished
    folder: Path
    project: Path | None  # if the command could read it
    prompt: str
    changed: Collection[str]  # the paths that the agent changed

    @cached_property
    def _output(self) -> str:
        return (self.finished.stdout[-65536:] + b"\n" + self.finished.stderr).decode("utf-8", "replace")

    @property
    def passed(self) -> bool:
        return self.finished.ending == "finished" and self.finished.code == 0

    @property
    def missed_something(self) -> bool:
        """Whether it looked for a program or module in vain, so that installing one could change its result."""
        unstarted = (found for found in _NOT_STARTED.finditer(self._output) if "not found" in found["why"])
        lacks_module = _NO_MAIN.search(self._output) or _NO_IMPORT.search(self._output)
        return bool(lacks_module or _NOT_SPAWNED.search(self._output)) or any(
            "/" not in found["name"] for found in unstarted
        )

    def machine_fault(self) -> str | None:
        """What this machine did to the check, if its ending says nothing of the agent's work."""
        if self.passed:  # `! grep …` passes where grep or its patterns are missing
            return (
                (self._program_fault() or self._unread_file())
                if _MAY_PASS_UNRUN.search(self.command)
                else None
            )
        if _NO_SPACE.search(self._output) or is_full(self.folder):
            return lack_of_room(self.folder)
        if self.finished.ending != "finished":
            return None
        faults = (self._kill, self._program_fault, self._module_fault, self._unread_file, self._silent_fault)
        return next(filter(None, (fault() for fault in faults)), None)

    def _kill(self) -> str | None:
        code = self.finished.code
        signal = _SIGNALS.get(-code if code < 0 else code - 128)
        if not signal and _KILLED.search(self.finished.stderr.decode("utf-8", "replace")):
            signal = "SIGKILL"
        if not signal or _OWN_LIMIT.search(self.command):
            return None
        return f"it was ended by {signal}" + (", as when memory runs out" if signal == "SIGKILL" else "")

    def _program_fault(self) -> str | None:
        faults = [self._start_fault(found) for found in _NOT_STARTED.finditer(self._output)]
        unknown = [name for name in _NOT_RECOGNISED.findall(self._output) if not self._is_agents_module(name)]
        unknown += (name for name in _NOT_SPAWNED.findall(self._output) if name in _INSTALLED)
        return next(filter(None, (*faults, *(f"{name} is not installed here" for name in unknown))), None)

    def _start_fault(self, found: re.Match[str]) -> str | None:
        name, why, by = found["name"], found["why"], os.path.basename(found["by"])
        by_shell = by in ("sh", "bash", "dash") or bool(found["line"])
        unstarted = "not found" in why or self.finished.code in (126, 127)
        if not (by in _LAUNCHERS or (by_shell and unstarted)):
            return None  # such as cat, of a file that is not there
        if "/" in name or (by_shell and "not found" not in why):
            return self._path_fault(name, why)
        return None if self._is_agents_program(name, found["by"]) else f"{name} is not installed here"

    def _path_fault(self, name: str, why: str) -> str | None:
        path = self.folder / name
        if not Path(os.path.normpath(path)).is_relative_to(self.folder):
            return f"{name} cannot start here: {why}"
        # One that the agent left out, or did not make executable, is its failure.
        is_program = path.is_file() and path.stat().st_mode & 0o100
        return f"{name} cannot start in a rebuilt workspace" if is_program and "format" not in why else None

    def _is_agents_program(self, name: str, caller: str) -> bool:
        """Whether the agent's own script calls it, or the check looks for it among the agent's work."""
        if name in _INSTALLED:
            return False
        called_by_agent = os.path.relpath(self.folder / caller, self.folder) in self.changed
        installs = re.search(r"\b(install|link)\b", self.command) and self._is_asked_for(name)
        return called_by_agent or "PATH=" in self.command or bool(installs)

    def _module_fault(self) -> str | None:
        for name in _NO_MAIN.findall(self._output):
            if not self._is_agents_module(name):
                advice = (
                    "" if name in _INSTALLED else " (if the agent is to write it, add a `file` check for it)"
                )
                return f"the module {name} is not installed here{advice}"
        lacking = (name for name in _NO_IMPORT.findall(self._output) if name in _INSTALLED)
        return next(
            (f"the module {n} is not installed here" for n in lacking if not self._is_agents_module(n)), None
        )

    def _is_agents_module(self, name: str) -> bool:
        if re.search(rf"\b{name}(\.py\b|/)", self.prompt):
            return True
        paths = [*self.changed, *os.listdir(self.folder)]
        in_workspace = any(part in (name, f"{name}.py") for path in paths for part in path.split("/"))
        return name not in _INSTALLED and (in_workspace or self._is_asked_for(name))

    def _is_asked_for(self, name: str) -> bool:
        return bool(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", self.prompt))

    def _unread_file(self) -> str | None:
        """A file of the project that is missing, or that the sandbox hides."""
        if self.project is None or is_inside(self.folder, self.project):
            return None
        place = re.escape(f"{self.project}{os.sep}") + r"""([^\s:'"]+)"""
        for line in filter(_NO_FILE.search, self._output.splitlines()):
            # A line that begins with one of its scripts and a line number says who complains, not of what.
            if found := re.search(place, re.sub(r"^\S+?:(?: line)? ?\d+: ", "", line)):
                if (self.project / found[1]).exists():
                    return f"the sandbox hides {found[1]}; name it under the check's `reads`"
                return f"the project has no {found[1]}"
        return None

    def _silent_fault(self) -> str | None:
        """An exit with 126 or 127 that names no program. One of the agent's may be the cause all the same."""
        code = self.finished.code
        words = {os.path.normpath(word) for word in re.split(r"""[\s"';|&()]+""", self.command)}
        runs_agents = re.search(r"(?<![\w.])\./", self.command) or not words.isdisjoint(self.changed)
        if code not in (126, 127) or runs_agents or _NOT_STARTED.search(self._output):
            return None
        return f"it exited with {code}, which says that a program could not start"
