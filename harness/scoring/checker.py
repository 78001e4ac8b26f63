"""Running a task's checks on a stored trial. Live runs and replays both come through here."""

import os
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from harness.execution import process
from harness.execution.sandbox import Sandbox
from harness.execution.temp_dirs import TempDirs
from harness.hashing import digest, digest_bytes
from harness.scoring import python_checks
from harness.scoring.checks import TRACE_KINDS, CheckResult, check_text, check_trace
from harness.store.checks import CheckHead, find_check, save_check
from harness.store.records import Damaged
from harness.store.secrets import Redactor
from harness.store.store import Store
from harness.store.trials import Trial
from harness.suite.model import Check
from harness.trace.observation import Observation
from harness.workspace.final_workspace import FinalWorkspace, NotKept
from harness.workspace.fixtures import FixtureError, Fixtures

_MISSING_PROGRAM = re.compile(r"(?m)(?:^|: )([^\s:]+): (?:(?:command )?not found$|\S+: bad interpreter)")


@dataclass(eq=False, repr=False)
class Checker:
    """Runs checks, and stores the results of `run` checks.

    Without `execute`, a `run` check that has no stored result has no data. With `retry_failed`, one that
    failed is run again: the cause may have been one that no key holds, such as a busy machine.
    """

    store: Store
    temp_dirs: TempDirs
    fixtures: Fixtures
    redactor: Redactor
    _: KW_ONLY
    execute: bool = True
    retry_failed: bool = False
    sandbox: Sandbox | None = None
    _python: python_checks.PythonChecks = field(default_factory=python_checks.PythonChecks)

    def check(
        self, checks: Sequence[Check], trial: Trial, timeout: float
    ) -> tuple[Observation, list[CheckResult]]:
        """`timeout` limits the `run` checks that name none. Raises Damaged if the trace cannot be read."""
        observation, changes = trial.load()
        workspace = FinalWorkspace(self.store, self.fixtures, trial.head.setup, changes)
        results = []
        for check in checks:
            try:
                results.append(self._one(check, trial, observation, workspace, check.timeout or timeout))
            except NotKept as error:
                results.append(CheckResult(check, "no_data", str(error)))
            except Damaged as error:
                record = self.store.shown(trial.record.address)
                advice = f"{error}. Restore it, or delete {record} to run that trial again"
                results.append(CheckResult(check, "error", advice))
            except (FixtureError, OSError) as error:
                results.append(CheckResult(check, "error", self.redactor.text(str(error))))
        return observation, results

    def _one(
        self, check: Check, trial: Trial, observation: Observation, workspace: FinalWorkspace, timeout: float
    ) -> CheckResult:
        if check.kind in TRACE_KINDS:
            if (sight := sight_for(check)) and not trial.sees(sight):
                return CheckResult(check, "no_data", python_checks.unseen(sight))
            return check_trace(check, observation)
        if check.kind == "python":
            own = trial.load()[0]  # whatever users' code does to it, no other check sees
            result = self._python.check(check, python_checks.Observation(own, trial, workspace))
            return result._replace(detail=self.redactor.text(result.detail))
        if check.kind == "run":
            return self._run(check, trial, workspace, timeout)
        if check.kind == "output":
            miss = check_text(check.spec, observation.answer, "the answer")
        else:
            miss = _check_file(check.spec, workspace)
        return CheckResult(check, "failed", miss) if miss else CheckResult(check, "passed")

    def _run(self, check: Check, trial: Trial, workspace: FinalWorkspace, timeout: float) -> CheckResult:
        key = self._key(check, trial, timeout)
        record = find_check(self.store, key)
        if record and not (self.retry_failed and record.head.outcome == "failed"):
            return CheckResult(check, record.head.outcome, record.head.detail)
        if not self.execute:
            return CheckResult(check, "no_data", "it has not been run")
        with self.temp_dirs.folder() as folder:
            workspace.rebuild(folder)
            run = self.sandbox.run if self.sandbox else process.run
            finished = run(process.shell(check.command), cwd=folder, timeout=timeout)
            named = _MISSING_PROGRAM.findall(finished.stderr.decode("utf-8", "replace"))
            # A program that this machine lacks, or one tied to the folder that the agent made it in.
            missing = [name for name in named if "/" not in name or os.path.isfile(folder / name)]
        words = self.redactor.message(finished.last_words().replace(str(folder), "."))
        if finished.ending == "finished" and finished.code == 0:
            head = CheckHead(key=key, trial=trial.key, outcome="passed", detail="")
        elif finished.code in (126, 127) and missing:  # not the agent's doing
            why = "cannot start in a rebuilt workspace" if "/" in missing[0] else "is not installed here"
            return CheckResult(check, "error", f"{missing[0]} {why}")
        elif workspace.lacks_byproducts:
            raise NotKept("it failed, but what the agent installed was too much to keep")
        else:
            how = {"timeout": f"ran past its limit of {timeout:g} s", "flooded": "printed too much"}
            found = how.get(finished.ending, f"exited with {finished.code}")
            detail = f"expected exit 0; it {found}" + (f": {words}" if words else "")
            head = CheckHead(key=key, trial=trial.key, outcome="failed", detail=detail)
        save_check(self.store, head)
        return CheckResult(check, head.outcome, head.detail)

    def _key(self, check: Check, trial: Trial, timeout: float) -> str:
        parts = ["run check", trial.key, trial.digest, trial.head.setup, check.spec, float(timeout)]
        parts += map(digest_bytes, check.reads)
        return digest([*parts, self.sandbox.key] if self.sandbox else parts)


def sight_for(check: Check) -> str | None:
    """What an adapter must see for this check to have data."""
    about = check.spec.get("type") if check.kind == "event" else None
    if check.kind not in TRACE_KINDS or about in ("message", "prompt"):
        return None
    return "skills" if check.kind == "skill_loaded" or about == "skill_load" else "calls"


def _check_file(spec: dict[str, Any], workspace: FinalWorkspace) -> str | None:
    path = spec["path"]
    if spec.get("exists") is False:
        return f"expected no {path}; it is there" if workspace.exists(path) else None
    if not workspace.exists(path):
        changed = ", ".join([name for name in workspace.changes if name][:6]) or "nothing"
        return f"expected {path}; there is none, and the agent changed {changed}"
    if spec.keys() <= {"path", "exists"}:
        return None
    text = (workspace.read(path) or b"").decode("utf-8", "replace")
    return check_text(spec, text.replace("\r\n", "\n"), path)
