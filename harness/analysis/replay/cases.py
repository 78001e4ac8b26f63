"""Replay: today's checks on the stored traces of each task's treatment."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from harness.adapters.executor import Executor, Job, JobResult
from harness.adapters.protocol import Adapter
from harness.analysis.replay.select_traces import Archive, Choice
from harness.graph.project import Project
from harness.scoring.checker import Checker
from harness.scoring.checks import applies
from harness.store.records import Damaged
from harness.store.trials import Trial
from harness.suite.model import Broken, Check, Definition, Entry
from harness.trace.observation import unusable

CaseOutcome = Literal["failed", "broken", "no_data", "passed"]
OUTCOMES: tuple[CaseOutcome, ...] = (
    "failed",
    "broken",
    "no_data",
    "passed",
)  # a case takes the first that it has
_OF_CHECK: dict[str, CaseOutcome] = {"failed": "failed", "error": "broken", "no_data": "no_data"}


class Case(NamedTuple):
    """One task, or a whole definition that cannot be read."""

    id: str
    task: int | None
    outcome: CaseOutcome
    details: Sequence[str] = ()
    name: str | None = None
    prompt: str | None = None
    shape: str | None = None  # "single" or "crew"
    traces: Sequence[str] = ()  # their addresses in the store
    stale: str | None = None
    known_gap: str | None = None
    nearest: str | None = None

    @property
    def scored(self) -> bool:
        return self.outcome in ("passed", "failed")


class Replay(NamedTuple):
    cases: list[Case]
    unchecked: int  # tasks with no check on their treatment
    stored: int  # traces in the store, of any task
    empty: bool  # the store shows no sign of any recording, sound or not
    damaged: list[str]
    calls: int
    tokens: int

    @property
    def summary(self) -> dict[str, Any]:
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
        summary = self.summary
        return (
            1 if summary["failed"] > summary["known_gaps"] else 2 if summary["broken"] or self.damaged else 0
        )


class Meter:
    """Every call of an agent, judge or probe passes the project's executor. This one counts them."""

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
    project.executor = meter = Meter(project.executor)
    archive, checker = Archive(project), project.checker()
    cases, unchecked = [], 0
    for entry in entries:
        if isinstance(entry, Broken):
            cases.append(Case(entry.id, None, "broken", [entry.error]))
            continue
        treatment = entry.treatment
        for number, task in enumerate(entry.tasks):
            if checks := [check for check in task.checks if applies(check, treatment)]:
                choice = Choice(broken=task.error) if task.error else archive.choose(entry, task)
                cases.append(_case(checker, entry, number, checks, choice))
            else:
                unchecked += 1
    return Replay(cases, unchecked, archive.traces, archive.empty, archive.damaged, meter.calls, meter.tokens)


def _case(checker: Checker, definition: Definition, number: int, checks: list[Check], choice: Choice) -> Case:
    findings: dict[tuple[CaseOutcome, str], list[int]] = (
        {("broken", choice.broken): []} if choice.broken else {}
    )
    shapes = set()
    for trial in choice.trials:
        shape, found = _findings(checker, checks, trial, definition.timeout)
        shapes.add(shape)
        for finding in found:
            findings.setdefault(finding, []).append(trial.head.get("number", 1))
    ranked = sorted(findings, key=lambda finding: OUTCOMES.index(finding[0]))
    details = [_which(findings[finding], len(choice.trials)) + finding[1] for finding in ranked]
    task = definition.tasks[number]
    return Case(
        definition.id,
        number,
        ranked[0][0] if ranked else "passed" if choice.trials else "no_data",
        details + ([choice.note] if choice.note else []),
        task.name,
        task.prompt,
        next((shape for shape in ("crew", "single") if shape in shapes), None),
        [trial.record.address for trial in choice.trials],
        choice.stale,
        definition.known_gap,
        choice.nearest,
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
    if (observation.missing or "family" not in trial.head) and (fault := unusable(observation)):
        certain = (
            [] if observation.error or not observation.missing else [f for f in found if f[0] != "no_data"]
        )
        found = [*certain, ("broken", fault)]
    if found and trial.cut_short:
        found = [(outcome, f"{detail} (it was cut short)") for outcome, detail in found]
    return "crew" if observation.crew else "single", found


def _which(numbers: list[int], trials: int) -> str:
    if trials < 2 or not numbers:
        return ""
    return f"trial{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}: "
