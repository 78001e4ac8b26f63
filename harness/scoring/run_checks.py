"""`run` checks: running one in a rebuilt workspace, and keeping its result for as long as that can be trusted."""

from dataclasses import dataclass, field
from pathlib import Path

from harness.execution import process
from harness.execution.sandbox import Sandbox
from harness.execution.temp_dirs import TempDirs
from harness.hashing import digest, digest_bytes
from harness.scoring.checks import CheckResult
from harness.scoring.machine_faults import CheckRun
from harness.scoring.masks import Masks
from harness.store.checks import CheckHead, find_check, save_check
from harness.store.secrets import Redactor
from harness.store.store import Store
from harness.store.trials import Trial
from harness.suite.check_reach import Reach
from harness.suite.model import Check
from harness.workspace.final_workspace import FinalWorkspace, NotKept

# Results of an earlier edition may be a machine's faults, or come from a workspace that was rebuilt wrongly.
_EDITION = 2
_TRACEBACK = "Traceback (most recent call last): "  # in a row it would read as ours


@dataclass(eq=False, repr=False)
class RunChecks:
    """Runs the `run` checks of one run or replay."""

    store: Store
    temp_dirs: TempDirs
    redactor: Redactor
    sandbox: Sandbox | None
    _reached: dict[Reach, str] = field(default_factory=dict)

    def stored(self, check: Check, trial: Trial, timeout: float) -> CheckHead | None:
        record = find_check(self.store, self._key(check, trial, timeout))
        return record.head if record else None

    def run(
        self, check: Check, trial: Trial, workspace: FinalWorkspace, masks: Masks, timeout: float
    ) -> CheckResult:
        key, reach = self._key(check, trial, timeout), check.reach
        masks.value([[change.path, change.link] for change in workspace.changes.values()])  # all are known
        with self.temp_dirs.folder() as folder:
            workspace.rebuild(folder)
            finished = self._start(check, folder, timeout)
            project = reach.project.settings.root if reach else None
            run = CheckRun(
                check.command, finished, folder, project, trial.head.prompt, workspace.changes.keys()
            )
            if fault := run.machine_fault():
                return CheckResult(check, "error", fault)
        if run.passed:
            head = CheckHead(key=key, trial=trial.key, outcome="passed", detail="")
        elif workspace.lacks_byproducts:
            raise NotKept("it failed, but what the agent installed was too much to keep")
        else:
            out, err = map(self.redactor.data, (finished.stdout, finished.stderr))
            words = (
                finished._replace(stdout=out, stderr=err)
                .last_words()
                .replace(str(folder), ".")
                .replace(_TRACEBACK, "")
            )
            how = {"timeout": f"ran past its limit of {timeout:g} s", "flooded": "printed too much"}
            found = how.get(finished.ending, f"exited with {finished.code}")
            detail = f"expected exit 0; it {found}" + (f": {self.redactor.message(words)}" if words else "")
            head = CheckHead(key=key, trial=trial.key, outcome="failed", detail=detail)
            if run.missed_something:
                head = head.model_copy(update={"provisional": True})
        is_news = not (head.provisional and self.stored(check, trial, timeout))
        is_unsure = run.passed and run.missed_something  # with that installed, it may not
        if is_news and not is_unsure and (reach is None or reach.is_as_hashed()):
            save_check(self.store, head)
        return CheckResult(check, head.outcome, head.detail)

    def _start(self, check: Check, folder: Path, timeout: float) -> process.Finished:
        argv = process.shell(check.command)
        if not self.sandbox:
            return process.run(argv, cwd=folder, timeout=timeout)
        reach = check.reach
        shown = reach.shown() if reach and ("{root}" in check.spec or not reach.whole) else []
        return self.sandbox.run(argv, cwd=folder, timeout=timeout, reads=shown)

    def _key(self, check: Check, trial: Trial, timeout: float) -> str:
        parts = ["run check", _EDITION, trial.key, trial.digest, trial.head.setup, check.spec, float(timeout)]
        parts += map(digest_bytes, check.reads)
        parts.append(trial.head.layout)
        if reach := check.reach:
            if reach not in self._reached:
                self._reached[reach] = reach.digest()
            parts.append(self._reached[reach])
        return digest([*parts, self.sandbox.key] if self.sandbox else parts)
