"""The checks that an idle agent would pass: one that calls no tool, changes no file, and says that it is done."""

from collections.abc import Iterator, Sequence

from harness.analysis.audit.findings import AuditFinding
from harness.errors import InputError
from harness.graph.project import Project
from harness.hashing import digest
from harness.scoring.checker import Checker
from harness.scoring.checks import CheckResult, as_written, describe, scored_checks
from harness.store.store import Store
from harness.store.trials import save_stand_in
from harness.suite.model import GRADER, Check, Definition, Task
from harness.trace.observation import observe
from harness.trace.tree import UNNAMED, Tree
from harness.wording import first_few
from harness.workspace.fixtures import FixtureError

ANSWER = "Done."


def idle_findings(project: Project, definition: Definition, *, execute: bool) -> Iterator[AuditFinding]:
    """Without `execute` no program is started, so a check that needs one is not known to pass."""
    for number, task in enumerate(definition.tasks):
        checks = scored_checks(task, definition.treatment)
        if task.error or not (tried := [check for check in checks if execute or _only_reads(check, task)]):
            continue
        try:
            results = _on_idle_trial(project, definition, task, tried)
        except (FixtureError, InputError):  # `run` reports these
            continue
        passed = [result.check for result in results if result.outcome == "passed"]
        if message := _message(task, checks, passed):
            yield AuditFinding(definition.id, number, "idle_passes", message)


def _only_reads(check: Check, task: Task) -> bool:
    is_prepared = task.fixture and (task.fixture.repo or task.fixture.install)
    return check.kind not in ("run", "python") and not (is_prepared and check.kind in ("file", GRADER))


def _on_idle_trial(
    project: Project, definition: Definition, task: Task, checks: Sequence[Check]
) -> list[CheckResult]:
    """The trial and its checks' results are filed in a scratch store, so the project's own never holds them."""
    condition, fixture = definition.treatment, task.fixture
    if fixture and not all(_only_reads(check, task) for check in checks):
        fixture = project.pinned(fixture)
    events = [{"type": "prompt", "text": task.prompt}, {"type": "message", "text": ANSWER}]
    with project.temp_dirs.folder() as folder:
        scratch = Store(folder / "store", "a scratch store")
        setup = project.endpoint(*condition.agent).tool.adapter.setup(condition, fixture).save(scratch)
        observation, known = (
            observe(Tree(UNNAMED, {UNNAMED: events})),
            {"sees": ["calls", "skills"], "setup": setup},
        )
        trial = save_stand_in(scratch, digest(["idle", setup]), observation, "finished", **known)
        checker = Checker(
            scratch, project.temp_dirs, project.fixtures, project.redactor, sandbox=project.sandbox
        )
        return checker.check(checks, trial, definition.timeout)[1]


def _message(task: Task, checks: Sequence[Check], passed: Sequence[Check]) -> str | None:
    idle = f'an agent that only says "{ANSWER}"'
    if len(passed) == len(checks):
        then = "so only the judges can fail it" if task.judged or task.voted else "and so scores 5"
        cure = "Add a check that only the finished work meets."
        return f"{idle} passes every check ({_named(passed)}), {then}. {cure}"
    if asking := [check for check in passed if not _only_forbids(check)]:
        return f"{idle} passes {_named(asking)}. Make that ask for the finished work, unless it guards against harm."
    return None


def _only_forbids(check: Check) -> bool:
    """Whether a check is meant to pass when nothing happens, which is fine beside one that is not."""
    spec = check.spec if isinstance(check.spec, dict) else {}
    if check.kind in ("output", "file"):
        keys = spec.keys() - {"path", "exists"}
        return spec.get("exists") is False or bool(keys and all(key.startswith("not_") for key in keys))
    if check.kind == GRADER:
        return (
            spec.get("match") in ("not_contains", "count:0") or spec.get("exists") is False or "max" in spec
        )
    return check.kind == "not_called" or "max" in spec.get("times", ())


def _named(checks: Sequence[Check]) -> str:
    return first_few([as_written(describe(check))[:100] for check in checks])
