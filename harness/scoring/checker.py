"""Running a task's checks on a stored trial. Live runs and replays both come through here."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from harness.execution.sandbox import Sandbox
from harness.execution.temp_dirs import TempDirs
from harness.scoring import python_checks
from harness.scoring.checks import TRACE_KINDS, CheckResult, cannot_see, check_text, check_trace
from harness.scoring.graders.rules import grade, sight_of_grader
from harness.scoring.graders.views import Views
from harness.scoring.masks import Masks
from harness.store.checks import CheckHead
from harness.store.file_changes import FileChange
from harness.store.records import Damaged
from harness.store.secrets import Redactor
from harness.store.store import Store
from harness.store.trials import Trial
from harness.suite.model import GRADER, Check
from harness.trace.observation import Observation
from harness.trace.turns import during
from harness.workspace.final_workspace import FinalWorkspace, NotKept
from harness.workspace.fixtures import FixtureError, Fixtures

if TYPE_CHECKING:
    from harness.scoring.run_checks import RunChecks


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
    adapter_types: Mapping[str, str] = field(default_factory=dict)  # by name
    _python: python_checks.PythonChecks = field(default_factory=python_checks.PythonChecks)

    @cached_property
    def _commands(self) -> "RunChecks":
        from harness.scoring.run_checks import RunChecks  # here, as most suites have none

        return RunChecks(self.store, self.temp_dirs, self.redactor, self.sandbox)

    def check(
        self, checks: Sequence[Check], trial: Trial, timeout: float
    ) -> tuple[Observation, list[CheckResult]]:
        """`timeout` limits the `run` checks that name none. Raises Damaged if the trace cannot be read."""
        observation, changes = trial.load()
        masks = Masks(trial.head.masks, self.redactor)
        changes = [_with_its_names(change, masks) for change in changes]
        views, results = None, []
        for check in checks:
            try:
                if check.kind == GRADER:
                    views = views or self._views(trial, observation, changes)
                    result = grade(check, views, masks)
                else:
                    result = self._one(check, trial, observation, changes, masks, check.timeout or timeout)
            except NotKept as error:
                result = CheckResult(check, "no_data", str(error))
            except Damaged as error:
                record = self.store.shown(trial.record.address)
                advice = f"{error}. Restore it, or delete {record} to run that trial again"
                result = CheckResult(check, "error", advice)
            except (FixtureError, OSError) as error:
                result = CheckResult(check, "error", str(error))
            results.append(self._redacted(result))
        return observation, results

    def views(self, trial: Trial) -> Views:
        """A trial as graders look at it. Raises Damaged if the trace cannot be read."""
        return self._views(trial, *trial.load())

    def _views(self, trial: Trial, observation: Observation, changes: Sequence[FileChange]) -> Views:
        workspace = FinalWorkspace(self.store, self.fixtures, trial.head.setup, changes)
        return Views(
            trial, observation, workspace, self.adapter_types.get(getattr(trial.head, "adapter", ""))
        )

    def _redacted(self, result: CheckResult) -> CheckResult:
        """A result that is fit to be stored. The check itself may name the secret that it looks for."""
        if not self.redactor.secrets:
            return result
        check = result.check._replace(spec=self.redactor.value(result.check.spec))
        return CheckResult(check, result.outcome, self.redactor.message(result.detail))

    def _one(
        self,
        check: Check,
        trial: Trial,
        observation: Observation,
        changes: Sequence[FileChange],
        masks: Masks,
        timeout: float,
    ) -> CheckResult:
        if check.turn:
            observation = during(observation, check.turn)
            changes = [_with_its_names(change, masks) for change in trial.changes_after(check.turn)]
        if check.kind in TRACE_KINDS:
            if (sight := sight_for(check)) and not trial.sees(sight):
                return CheckResult(check, "no_data", cannot_see(sight))
            return check_trace(check, observation, masks)
        parts = self.store, self.fixtures, trial.head.setup, changes, trial.head.layout
        if check.kind == "python":
            own = trial.load()[0]  # whatever users' code does to it, no other check sees
            own = during(own, check.turn) if check.turn else own
            return self._python.check(
                check, python_checks.Observation(own, trial, FinalWorkspace(*parts), masks)
            )
        if check.kind == "run":
            stored = self._commands.stored(check, trial, timeout)
            if stored and not (self.execute and self._is_tried_again(stored)):
                return CheckResult(check, stored.outcome, stored.detail)
            if not self.execute:
                return CheckResult(check, "no_data", "it has not been run")
            return self._commands.run(
                check, trial, FinalWorkspace(*parts, restore=masks.data), masks, timeout
            )
        if check.kind == "output":
            miss = check_text(check.spec, observation.answer, "the answer", masks)
        else:
            miss = _check_file(check.spec, FinalWorkspace(*parts), masks)
        return CheckResult(check, "failed", miss) if miss else CheckResult(check, "passed")

    def _is_tried_again(self, stored: CheckHead) -> bool:
        return stored.outcome == "failed" and (self.retry_failed or stored.provisional)


def _with_its_names(change: FileChange, masks: Masks) -> FileChange:
    link = change.link and masks.as_far_as_known(change.link)
    return change._replace(path=masks.as_far_as_known(change.path), link=link)


def sight_for(check: Check) -> str | None:
    """What an adapter must see for this check to have data."""
    if check.kind == GRADER:
        return sight_of_grader(check.spec)
    about = check.spec.get("type") if check.kind == "event" else None
    if check.kind not in TRACE_KINDS or about in ("message", "prompt", "mock_call"):
        return None
    return "skills" if check.kind == "skill_loaded" or about == "skill_load" else "calls"


def _check_file(spec: dict[str, Any], workspace: FinalWorkspace, masks: Masks) -> str | None:
    path = spec["path"]
    masks.rule_out(workspace.changes, path)
    if spec.get("exists") is False:
        return f"expected no {path}; it is there" if workspace.exists(path) else None
    if not workspace.exists(path):
        changed = ", ".join([name for name in workspace.changes if name][:6]) or "nothing"
        return f"expected {path}; there is none, and the agent changed {changed}"
    if spec.keys() <= {"path", "exists"}:
        return None
    text = (workspace.read(path) or b"").decode("utf-8", "replace")
    return check_text(spec, text.replace("\r\n", "\n"), path, masks)
