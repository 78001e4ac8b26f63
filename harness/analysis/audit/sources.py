"""An audit of today's definitions on what the store holds for them, or of the rows of one run."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.analysis.audit.findings import AuditFinding, Scored, Sensitivity, of_tasks, sensitivity
from harness.analysis.audit.idle import idle_findings
from harness.graph.definition_plan import bare_row
from harness.graph.plan import Result, Rounds
from harness.graph.planner import make_plans
from harness.graph.project import Project
from harness.graph.sharing import fetch_ahead
from harness.runs.details import RecordedTask
from harness.runs.folder import RunFolder
from harness.runs.recording import make_details
from harness.scoring.checks import describe
from harness.scoring.row import Row
from harness.scoring.samples import score_samples
from harness.suite.model import Definition, Entry
from harness.suite.schema import DEFAULT_THRESHOLD


@dataclass
class Audit:
    findings: list[AuditFinding] = field(default_factory=list)
    sensitivities: list[Sensitivity] = field(default_factory=list)
    audited: list[str] = field(default_factory=list)  # the ids of definitions, as are the next two
    unscored: list[str] = field(default_factory=list)  # those with tasks whose scores are not all there
    has_scores: bool = False
    left_out: dict[str, str] = field(default_factory=dict)  # with why

    def add(self, name: str, scored: Scored | None, idle: Sequence[AuditFinding]) -> None:
        found = [*(of_tasks(scored) if scored else ()), *idle]
        self.findings += sorted(found, key=lambda finding: finding.task or 0)
        self.audited.append(name)
        self.has_scores |= bool(scored and any(trial.score for trial in scored.trials))
        if not (scored and scored.trials and all(trial.score for trial in scored.trials)):
            self.unscored.append(name)
        if scored and (size := sensitivity(scored)):
            self.sensitivities.append(size)
            if not scored.is_case:  # which is one task, and has no gate on its delta
                self.findings += filter(None, [size.finding()])


def audit_store(project: Project, entries: Sequence[Entry]) -> Audit:
    """Only trials that count today are read, so nothing in it is stale."""
    audit, rounds = Audit(), Rounds(project.checker())
    plans = make_plans(project, [entry for entry in entries if entry.kind == "eval"])
    fetch_ahead(project, plans)
    for plan in plans:
        if not plan.runs:
            audit.left_out[plan.entry.id] = f"it {plan.skip}" if plan.skip else plan.error or ""
            continue
        definition, progress = plan.definition, rounds.progress(plan, lambda _: False)
        samples = rounds.samples(plan, progress.rounds if progress.stopped else plan.trials)
        row = bare_row(definition, project.settings.adapter, "SKIP", "")
        details = make_details(Result(plan, row, score_samples(definition, samples)))
        roles = definition.treatment.name, definition.baseline.name if definition.baseline else None
        gates, tasks = (definition.threshold, definition.delta_threshold), details.definition.tasks
        is_case = definition.case_threshold is not None
        scored = Scored(definition.id, *roles, *gates, dict(enumerate(tasks)), details.trials, is_case)
        audit.add(definition.id, scored, list(idle_findings(project, definition, execute=True)))
    return audit


def audit_folder(project: Project, run: RunFolder, *, execute: bool) -> Audit:
    """A run as it was recorded. Today's checks are tried only on the tasks that still have them."""
    audit, run = Audit(), run.with_definitions(project.suite.entries, lenient=True)
    for row in (row for row in run.rows if row.kind == "eval"):
        _add_row(audit, project, run, row, execute=execute)
    return audit


def audit_row(project: Project, run: RunFolder, row: Row) -> list[AuditFinding]:
    """The findings on one row for a report, which starts no program."""
    audit = Audit()
    if row.kind == "eval":
        _add_row(audit, project, run, row, execute=False)
    return audit.findings


def _add_row(audit: Audit, project: Project, run: RunFolder, row: Row, *, execute: bool) -> None:
    if row.status == "SKIP":
        audit.left_out[row.id] = f"the run skipped it ({row.reason})"
        return
    today, tasks = run.definition(row), run.tasks(row)
    idle = idle_findings(project, today, execute=execute) if today and tasks else ()
    same = [one for one in idle if today and _is_as_recorded(today, one.task or 0, tasks)]
    audit.add(row.id, _scored(run, row), same)


def _is_as_recorded(today: Definition, number: int, tasks: dict[int, RecordedTask]) -> bool:
    task, then = today.tasks[number], tasks.get(number)
    return then is not None and (then.prompt, then.checks) == (task.prompt, list(map(describe, task.checks)))


def _scored(run: RunFolder, row: Row) -> Scored | None:
    """The bash harness recorded no gates, so its rows get today's."""
    (treatment, baseline), today = row.roles, run.definition(row)
    if not treatment:
        return None
    threshold, delta = (today.threshold, today.delta_threshold) if today else (DEFAULT_THRESHOLD, 0)
    if row.threshold is not None:
        threshold, delta = row.threshold, row.delta_threshold or 0
    return Scored(
        row.id, treatment, baseline, threshold, delta, run.tasks(row), run.trials(row), bool(row.plugin_eval)
    )
