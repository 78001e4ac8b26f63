"""Checks written in Python, and what they are given."""

import contextlib
import sys
import threading
import traceback
import types
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from harness.files import relative_path
from harness.hashing import digest_bytes
from harness.scoring.checks import CheckResult
from harness.store.trials import Trial
from harness.suite.model import Check
from harness.trace import observation as trace
from harness.trace.tree import Event
from harness.workspace.final_workspace import FinalWorkspace, NotKept

_one_at_a_time = threading.RLock()  # users' code need not be safe under threads


class NoData(Exception):
    """Raise this in a Python check that cannot tell. The check then neither passes nor fails."""


@dataclass(frozen=True)
class Observation:
    """One trial, as a Python check sees it. Asking for what its adapter cannot see raises NoData."""

    _seen: trace.Observation
    _trial: Trial
    _workspace: FinalWorkspace

    @property
    def prompt(self) -> str:
        return self._seen.prompt or ""

    @property
    def answer(self) -> str:
        return self._seen.answer

    @property
    def calls(self) -> tuple[trace.Call, ...]:
        return self._needing("calls").calls

    @property
    def events(self) -> list[Event]:
        return self._needing("calls").events

    @property
    def skills(self) -> tuple[str, ...]:
        return self._needing("skills").skills

    @property
    def usage(self) -> trace.Usage:
        return self._seen.usage

    @property
    def cut_short(self) -> bool:
        return self._trial.cut_short

    @property
    def changed(self) -> dict[str, str]:
        """Each path that the agent changed: "added", "modified" or "deleted"."""
        if "setup" not in self._trial.head:
            raise NoData("this trace was recorded elsewhere, without its workspace")
        return {path: change.kind for path, change in self._workspace.changes.items() if path}

    def read(self, path: str) -> str | None:
        """The text of a file as the agent left it, or None if there is none."""
        if (inside := relative_path(path)) is None:
            raise ValueError(f"{path} is not inside the workspace")
        data = self._workspace.read(inside)
        return None if data is None else data.decode("utf-8", "replace")

    def _needing(self, sight: str) -> trace.Observation:
        if not self._trial.sees(sight):
            raise NoData(unseen(sight))
        if self._seen.missing:
            raise NoData(trace.lacking(self._seen))
        return self._seen


def unseen(sight: str) -> str:
    return f"the adapter cannot see {'tool calls' if sight == 'calls' else 'skill loads'}"


@cache
def _module(path: str, code: bytes) -> types.ModuleType:
    """Run from the bytes that were hashed. Files beside it can be imported."""
    module = types.ModuleType(f"eval_checks_{digest_bytes(code)[:12]}")
    module.__file__ = path
    vars(module)["print"] = partial(print, file=sys.stderr)  # stdout may be carrying --json
    sys.modules[module.__name__] = module
    if (folder := str(Path(path).parent)) not in sys.path:
        sys.path.append(folder)
    exec(compile(code, path, "exec"), vars(module))
    return module


@contextlib.contextmanager
def _without_bytecode() -> Iterator[None]:
    """A cached neighbour would outlive an edit of the same size within a second, and litter the project."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = before


def check_python(check: Check, observation: Observation) -> CheckResult:
    assert check.source
    try:
        with _one_at_a_time, _without_bytecode():
            file, _, name = check.spec.rpartition(":")
            if not callable(function := getattr(_module(*check.source), name, None)):
                return CheckResult(check, "error", f'{file} has no function "{name}"')
            found = function(observation)
    except (NoData, NotKept) as error:
        return CheckResult(check, "no_data", str(error))
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename == check.source[0]
        ]
        last = traceback.format_exception_only(error)[-1].strip()
        return CheckResult(check, "error", last + (f" (line {lines[-1]})" if lines else ""))
    if found is None:
        return CheckResult(check, "passed")
    if isinstance(found, str) and found:
        return CheckResult(check, "failed", found)
    return CheckResult(
        check, "error", f"it returned {found!r:.60}; return None to pass, or the reason it failed"
    )
