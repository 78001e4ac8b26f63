"""Checks written in Python: what they are given, and how they are run."""

import contextlib
import importlib
import os
import sys
import threading
import traceback
import types
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

from harness.files import relative_path
from harness.hashing import digest_bytes
from harness.scoring.checks import CheckOutcome, CheckResult, cannot_see
from harness.scoring.masks import Masks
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
    _masks: Masks

    @property
    def prompt(self) -> str:
        with _or_no_data():
            return self._masks.text(self._seen.prompt or "")

    @property
    def answer(self) -> str:
        with _or_no_data():
            return self._masks.text(self._seen.answer)

    @cached_property
    def calls(self) -> tuple[trace.Call, ...]:
        restore = self._masks.value
        with _or_no_data():
            calls = self._needing("calls").calls
            return tuple(
                call._replace(args=restore(call.args), output=restore(call.output)) for call in calls
            )

    @cached_property
    def events(self) -> list[Event]:
        with _or_no_data():
            return list(map(self._masks.value, self._needing("calls").events))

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
        if self._trial.head.setup is None:
            raise NoData("this trace was recorded elsewhere, without its workspace")
        with _or_no_data():
            return {self._masks.text(path): one.kind for path, one in self._workspace.changes.items() if path}

    def read_bytes(self, path: str) -> bytes | None:
        """The bytes of a file as the agent left it, or None if there is none."""
        if (inside := relative_path(path)) is None:
            raise ValueError(f"{path} is not inside the workspace")
        with _or_no_data():
            self._masks.rule_out(self._workspace.changes, inside)
            data = self._workspace.read(inside)
            return data and self._masks.data(data)

    def read(self, path: str) -> str | None:
        """The text of a file as the agent left it, or None if there is none."""
        data = self.read_bytes(path)
        return None if data is None else data.decode("utf-8", "replace")

    def read_document(self, path: str) -> str | None:
        """The text of a Word, Excel, PowerPoint or PDF file as judges get it, or None if there is no such file."""
        from harness import documents

        if not documents.is_document(path):
            raise ValueError(f"{path} is not named like a document; use read or read_bytes")
        if (data := self.read_bytes(path)) is None:
            return None
        document = documents.read_document(path, data)
        if document.problem:
            raise NoData(f"{path} cannot be read: {document.problem}")
        return document.text

    def _needing(self, sight: str) -> trace.Observation:
        if not self._trial.sees(sight):
            raise NoData(cannot_see(sight))
        if self._seen.missing:
            raise NoData(trace.lacking(self._seen))
        return self._seen


@contextlib.contextmanager
def _or_no_data() -> Iterator[None]:
    try:
        yield
    except NotKept as error:
        raise NoData(str(error)) from None


class _Folder:
    """The check files of one folder and the neighbours that they import, as one run has loaded them.

    Python sees them only while a check runs, so another folder, project or run gets none of them.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._search_path = [*sys.path, path]
        self._modules: dict[str, types.ModuleType] = {}
        importlib.invalidate_caches()

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        host_path, host_bytecode = sys.path, sys.dont_write_bytecode
        shadowed = {name: sys.modules.pop(name) for name in self._modules if name in sys.modules}
        host_modules = set(sys.modules)
        sys.modules.update(self._modules)
        # A cached neighbour would outlive an edit of the same size within a second, and litter the project.
        sys.path, sys.dont_write_bytecode = self._search_path, True
        try:
            yield
        finally:
            folders = {os.path.abspath(entry) for entry in (self._path, *(set(sys.path) - set(host_path)))}
            new = set(sys.modules) - host_modules
            own = {name for name in new if "." not in name and _lies_in(sys.modules.get(name), folders)}
            self._modules = {name: sys.modules.pop(name) for name in new if name.partition(".")[0] in own}
            self._search_path, sys.path, sys.dont_write_bytecode = sys.path, host_path, host_bytecode
            sys.modules.update(shadowed)

    def call(self, spec: str, path: str, code: bytes, observation: Observation) -> tuple[CheckOutcome, str]:
        """The outcome and detail of the check FILE:FUNCTION, whose file lies at `path` and holds `code`."""
        file, _, name = spec.rpartition(":")
        try:
            if not callable(function := getattr(self._load(path, code), name, None)):
                return "error", f'{file} has no function "{name}"'
            found = function(observation)
        except NoData as error:
            return "no_data", str(error)
        except (Exception, SystemExit) as error:
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
            last = traceback.format_exception_only(error)[-1].strip()
            return "error", last + (f" (line {frames[-1].lineno})" if frames else "")
        if found is None:
            return "passed", ""
        if isinstance(found, str) and found:
            return "failed", found
        return "error", f"it returned {found!r:.60}; return None to pass, or the reason it failed"

    def _load(self, path: str, code: bytes) -> types.ModuleType:
        """A check file's module, run once, from the bytes that were hashed."""
        name = f"eval_checks_{digest_bytes(os.fsencode(path) + code)[:12]}"
        if name not in sys.modules:
            module = sys.modules[name] = types.ModuleType(name)
            module.__file__ = path
            vars(module)["print"] = partial(print, file=sys.stderr)  # stdout may be carrying --json
            try:
                exec(compile(code, path, "exec"), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]


def _lies_in(module: object, folders: set[str]) -> bool:
    """Whether a top-level module or package was found directly in one of these folders."""
    places = getattr(module, "__path__", None) or [getattr(module, "__file__", None)]
    return any(place and os.path.dirname(os.path.abspath(place)) in folders for place in places)


class PythonChecks:
    """Runs the Python checks of one run or replay."""

    def __init__(self) -> None:
        self._folders: dict[str, _Folder] = {}

    def check(self, check: Check, observation: Observation) -> CheckResult:
        assert check.source
        path, code = check.source
        with _one_at_a_time:
            if (parent := os.path.dirname(path)) not in self._folders:
                self._folders[parent] = _Folder(parent)
            with self._folders[parent].entered():
                return CheckResult(check, *self._folders[parent].call(check.spec, path, code, observation))
