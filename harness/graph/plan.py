"""The plan: for each definition, the trials and judgments that its verdict needs."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.errors import InputError
from harness.graph.project import Project
from harness.graph.specs import JudgmentSpec, Spec, TrialSpec, trial_family, trial_key
from harness.scoring.checker import sight_for
from harness.scoring.judge_prompt import rubric_digest
from harness.scoring.python_checks import unseen
from harness.stats import stopping
from harness.suite.front_matter import warning_for
from harness.suite.model import Broken, Condition, Definition, Entry, Fixture
from harness.suite.settings import Settings
from harness.workspace.fixtures import FixtureError


class Slot(NamedTuple):
    """One task, condition and trial index."""

    task: int
    condition: Condition
    number: int
    trial: TrialSpec | None
    judgments: tuple[JudgmentSpec, ...] = ()
    blocked: str | None = None  # why it has no trial to run


@dataclass(eq=False)
class Plan:
    entry: Entry
    skip: str | None = None
    error: str | None = None
    trials: int = 0
    rule: stopping.Rule | None = None  # for an adaptive run
    slots: list[Slot] = field(default_factory=list)  # round by round, to the last that may be run
    fixtures: dict[int, Fixture] = field(default_factory=dict)  # pinned, by task
    warnings: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        """Of its doit task."""
        return f"{self.entry.kind}:{self.entry.id}"

    @property
    def definition(self) -> Definition:
        assert isinstance(self.entry, Definition)
        return self.entry

    @property
    def runs(self) -> bool:
        return not (self.skip or self.error)

    def upto(self, rounds: int) -> list[Slot]:
        return [slot for slot in self.slots if slot.number <= rounds]


def specs_of(slots: Iterable[Slot]) -> Iterator[Spec]:
    """Each trial, followed by its judgments."""
    for slot in slots:
        if slot.trial:
            yield slot.trial
            yield from slot.judgments


def missing(slots: Iterable[Slot]) -> list[Spec]:
    return [spec for spec in dict.fromkeys(specs_of(slots)) if not spec.find()]


def trials_for(definition: Definition, settings: Settings) -> int:
    default = 1 if definition.kind == "activation" else settings.trials
    return settings.forced_trials or definition.trials or default


def skip_reason(definition: Definition, settings: Settings) -> str | None:
    agent = {settings.adapter, settings.adapters[settings.adapter].type}
    if definition.adapters and agent.isdisjoint(definition.adapters):
        return "needs adapter: " + ", ".join(definition.adapters)
    return None


def warnings_of(definition: Definition, settings: Settings) -> list[str]:
    """Raises InputError if one of its skills cannot be read."""
    skills = dict.fromkeys(skill for condition in definition.conditions for skill in condition.skills)
    return [*definition.warnings, *filter(None, (warning_for(skill, settings.memo) for skill in skills))]


def is_adaptive(settings: Settings) -> bool:
    return settings.max_trials is not None if settings.adaptive is None else settings.adaptive


def make_plans(project: Project, entries: Iterable[Entry]) -> list[Plan]:
    planner = _Planner(project)
    return [planner.plan(entry) for entry in entries]


class _Planner:
    def __init__(self, project: Project) -> None:
        self.project, self.settings = project, project.settings
        self.specs: dict[tuple[str, int], TrialSpec] = {}

    def plan(self, entry: Entry) -> Plan:
        if isinstance(entry, Broken):
            return Plan(entry, error=entry.error)
        if reason := skip_reason(entry, self.settings):
            return Plan(entry, skip=reason)
        plan = Plan(entry, trials=trials_for(entry, self.settings))
        try:
            plan.warnings = warnings_of(entry, self.settings)
            for number, task in enumerate(entry.tasks):
                if task.fixture and not task.error:
                    plan.fixtures[number] = self.project.pinned(task.fixture)
        except (InputError, FixtureError) as error:
            return Plan(entry, error=str(error))
        if any(task.judged for task in entry.tasks):
            adapters = [seat.endpoint.tool.adapter for seat in self.project.judges]
            if not any(adapter.can_judge for adapter in adapters):
                cause = (
                    f"{adapters[0].name} is not a judge. Name others with the judges setting or --judge FILE."
                )
                return Plan(entry, error=cause)
        needed = {sight for task in entry.tasks for check in task.checks if (sight := sight_for(check))}
        for sight in sorted(needed.difference(self.project.agent.tool.adapter.capabilities)):
            plan.warnings.append(f"{entry.file}: {unseen(sight)}, so checks that need them have no data.")
        self.fill(plan, entry)
        return plan

    def fill(self, plan: Plan, definition: Definition) -> None:
        settings, rounds = self.settings, plan.trials
        if definition.kind == "eval" and is_adaptive(settings):
            rounds = max(plan.trials, settings.max_trials or 0)
            gates = definition.threshold, definition.delta_threshold
            plan.rule = stopping.Rule(plan.trials, rounds, *gates, settings.require_effect)
        for task in range(len(definition.tasks)):
            for condition in definition.conditions:
                plan.slots += self.cell(plan, task, condition, rounds)
        plan.slots.sort(key=lambda slot: slot.number)

    def cell(self, plan: Plan, index: int, condition: Condition, rounds: int) -> Iterator[Slot]:
        definition, project, agent = plan.definition, self.project, self.project.agent
        task, fixture = definition.tasks[index], plan.fixtures.get(index)
        stop_on: tuple[str, ...] = ()
        blocked = task.error
        if definition.kind == "activation":
            stop_on = (definition.skill or "",)
            if (
                "skills" not in agent.tool.adapter.capabilities
            ):  # a call could not decide it, so none is paid for
                blocked = f"the adapter {agent.tool.name} cannot see skill loads, so it reports no activation"
        if blocked:
            yield from (
                Slot(index, condition, number, None, blocked=blocked) for number in range(1, rounds + 1)
            )
            return
        family = trial_family(self.settings, agent, task.prompt, fixture, condition, stop_on)
        versions = agent.tool.accepted(self.settings.tool_version)
        rubric = definition.rubric(task)
        told = rubric_digest(rubric, project.template) if task.judged else ""
        origin = {
            "definition": definition.id,
            "condition": condition.name,
            "treatment": condition == definition.treatment,
        }
        for number in range(1, rounds + 1):
            name = f"{definition.id}/{condition.name}/task{index}/trial{number}"
            if (spec := self.specs.get((family, number))) is None:
                keys = tuple(trial_key(family, number, version) for version in versions)
                spec = self.specs[family, number] = TrialSpec(
                    project.store,
                    name,
                    keys,
                    family,
                    number,
                    task.prompt,
                    fixture,
                    condition,
                    stop_on,
                    0,
                    origin,
                )
            spec.timeout = max(spec.timeout, definition.timeout)
            judgments = []
            for seat in project.judges if told else ():
                if (judgment := spec.judgments.get((told, seat.digest))) is None:
                    judgment = JudgmentSpec(f"{name}/{task_word(seat.name)}", spec, rubric, told, seat)
                    spec.judgments[told, seat.digest] = judgment
                judgments.append(judgment)
            yield Slot(index, condition, number, spec, tuple(judgments))


def task_word(name: str) -> str:
    """A name as doit allows it in a task's."""
    return re.sub(r"[=*]", lambda match: f"%{ord(match[0]):X}", name) if "=" in name or "*" in name else name
