"""Replay: today's checks on the stored traces of each task's treatment."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from harness.adapters.executor import Executor
from harness.adapters.jobs import Job, JobResult
from harness.adapters.protocol import Adapter
from harness.analysis.replay.select_traces import Archive, Choice
from harness.graph.project import Project
from harness.scoring.checker import Checker
from harness.scoring.checks import scored_checks
from harness.store.records import Damaged
from harness.store.trials import Trial, TrialHead
from harness.suite.model import Broken, Check, Definition, Entry
from harness.trace.observation import unusable

CaseOutcome = Literal["failed", "broken", "no_data", "passed"]
OUTCOMES = get_args(CaseOutcome)  # a case takes the first that it has
_OF_CHECK: dict[str, CaseOutcome] = {"failed": "failed", "error": "broken", "no_data": "no_data"}


class ReplayedCase(NamedTuple):
    """What today's checks make of one task's stored traces, or a whole definition that cannot be read."""

    id: str  # the definition's
    task: int | None  # from 0; None for a definition that cannot be read
    outcome: CaseOutcome
    details: Sequence[str] = ()  # what kept it from passing, the worst first, and then any note
    name: str | None = None  # the task's
    prompt: str | None = None
    shape: str | None = None  # "single", or "crew" where sub-agents took part
    traces: Sequence[str] = ()  # their addresses in the store
    stale: str | None = None  # why the traces are not what a run would make today
    known_gap: str | None = None
    nearest: str | None = None  # the stored prompt most like the task's, where none equals it

    @property
    def scored(self) -> bool:
        """Whether it passed or failed. No data is neither."""
        return self.outcome in ("passed", "failed")


class Replay(NamedTuple):
    """The result of a replay: a `ReplayedCase` for each task that has a check on its treatment."""

    cases: list[ReplayedCase]
    unchecked: int  # tasks with no check on their treatment
    stored: int  # traces in the store, of any task
    empty: bool  # the store shows no sign of any recording, sound or not
    damaged: list[str]  # what is wrong with each damaged record
    calls: int  # paid calls and their tokens, as measured; a replay makes none
    tokens: int

    @property
    def summary(self) -> dict[str, int]:
        """The counts that `replay --json` gives as `summary`."""
        counts = Counter(case.outcome for case in self.cases)
        return {
            **{outcome: counts[outcome] for outcome in ("passed", "failed", "no_data", "broken")},
            "stale": sum(case.scored and bool(case.stale) for case in self.cases),
            "scored": counts["passed"] + counts["failed"],
            "known_gaps": sum(case.outcome == "failed" and bool(case.known_gap) for case in self.cases),
            "without_checks": self.unchecked,
            "calls": self.calls,
            "tokens": self.tokens,
        }

    @property
    def exit_code(self) -> int:
        """1 if a case failed outside the known gaps, else 2 if anything is broken or damaged, else 0."""
        summary = self.summary
        if summary["failed"] > summary["known_gaps"]:
            return 1
        return 2 if summary["broken"] or self.damaged else 0


class Meter:
    """An executor that counts the calls of agents, judges and probes, which all pass through it."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self.calls = self.tokens = 0

    def run(self, adapter: Adapter, job: Job) -> JobResult:
        self.calls += 1
        done = self._executor.run(adapter, job)
        for event in done.reply.events:
            if event["type"] == "usage":
                self.tokens += (event.get("input_tokens") or 0) + (event.get("output_tokens") or 0)
        return done

    def version(self, adapter: Adapter) -> str | None:
        return self._executor.version(adapter)

    def absent(self, adapter: Adapter) -> str | None:
        return self._executor.absent(adapter)


def replay(project: Project, entries: Sequence[Entry]) -> Replay:
    """Run these definitions' checks on their stored traces, without a paid call."""
    project.executor = meter = Meter(project.executor)
    archive, checker = Archive(project), project.checker()
    cases, unchecked = [], 0
    for entry in entries:
        if isinstance(entry, Broken):
            cases.append(ReplayedCase(entry.id, None, "broken", [entry.error]))
            continue
        for number, task in enumerate(entry.tasks):
            if checks := scored_checks(task, entry.treatment):
                choice = Choice(broken=task.error) if task.error else archive.choose(entry, task)
                cases.append(_case(checker, entry, number, checks, choice))
            else:
                unchecked += 1
    return Replay(cases, unchecked, archive.traces, archive.empty, archive.damaged, meter.calls, meter.tokens)


def _case(
    checker: Checker, definition: Definition, number: int, checks: list[Check], choice: Choice
) -> ReplayedCase:
    findings: dict[tuple[CaseOutcome, str], list[int]] = {}  # each with the numbers of its trials
    if choice.broken:
        findings["broken", choice.broken] = []
    shapes = set()
    for trial in choice.trials:
        shape, found = _findings(checker, checks, trial, definition.timeout)
        shapes.add(shape)
        for finding in found:
            findings.setdefault(finding, []).append(trial.head.number)
    ranked = sorted(findings, key=lambda finding: OUTCOMES.index(finding[0]))
    details = [_which(findings[finding], len(choice.trials)) + finding[1] for finding in ranked]
    task = definition.tasks[number]
    otherwise: CaseOutcome = "passed" if choice.trials else "no_data"
    return ReplayedCase(
        id=definition.id,
        task=number,
        outcome=ranked[0][0] if ranked else otherwise,
        details=details + ([choice.note] if choice.note else []),
        name=task.name,
        prompt=task.prompt,
        shape=next((shape for shape in ("crew", "single") if shape in shapes), None),
        traces=[trial.record.address for trial in choice.trials],
        stale=choice.stale,
        known_gap=definition.known_gap,
        nearest=choice.nearest,
    )


def _findings(
    checker: Checker, checks: list[Check], trial: Trial, timeout: float
) -> tuple[str | None, list[tuple[CaseOutcome, str]]]:
    """A trace's shape, and all that keeps it from passing."""
    try:
        observation, results = checker.check(checks, trial, timeout)
    except Damaged as error:
        return None, [("broken", str(error))]
    found = [(_OF_CHECK[result.outcome], str(result)) for result in results if result.outcome != "passed"]
    # A live run has already turned away the trials that are no data, so a stored one can only be incomplete.
    if (observation.missing or not isinstance(trial.head, TrialHead)) and (fault := unusable(observation)):
        partial = observation.missing and not observation.error  # then what it does show is certain
        found = [*(finding for finding in found if partial and finding[0] != "no_data"), ("broken", fault)]
    if found and trial.cut_short:
        found = [(outcome, f"{detail} (it was cut short)") for outcome, detail in found]
    return "crew" if observation.crew else "single", found


def _which(numbers: list[int], trials: int) -> str:
    if trials < 2 or not numbers:
        return ""
    return f"{'trials' if len(numbers) > 1 else 'trial'} {', '.join(map(str, numbers))}: "
