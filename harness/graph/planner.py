"""Planning: for each definition, the nodes that its verdict needs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from harness.errors import HarnessError, InputError, UsageError, suggest
from harness.graph.conversations import cannot_converse
from harness.graph.definition_plan import DefinitionPlan
from harness.graph.nodes import READERS
from harness.graph.nodes.cell import Cell
from harness.graph.nodes.node import Node
from harness.graph.nodes.reader import TrialReader
from harness.graph.nodes.trial import TrialNode
from harness.graph.obstacles import (
    cannot_serve,
    never_called,
    never_loads,
    obstacles_of,
    unmet_links,
    unread_plugin,
)
from harness.graph.plan import Plan, Slot
from harness.graph.project import Project
from harness.scoring.checker import sight_for
from harness.scoring.checks import cannot_see
from harness.stats import stopping
from harness.store.trials import Trial
from harness.suite.drafts import draft_reason
from harness.suite.front_matter import front_matter_warning
from harness.suite.model import Broken, Condition, Definition, Entry
from harness.suite.settings import Settings
from harness.workspace.fixtures import FixtureError


def trials_for(definition: Definition, settings: Settings) -> int:
    """The number of trials of each task in each condition. An adaptive run may make fewer or more."""
    default = 1 if definition.kind == "activation" else settings.trials
    return settings.forced_trials or definition.trials or default


def skip_reason(definition: Definition, settings: Settings) -> str | None:
    """Why the definition is not for the project's agent, or not yet for any, if that is so."""
    agent = {settings.adapter, settings.adapters[settings.adapter].type}
    if definition.adapters and agent.isdisjoint(definition.adapters):
        return "needs adapter: " + ", ".join(definition.adapters)
    return draft_reason(definition)


def warnings_of(definition: Definition) -> list[str]:
    """The warnings about a definition and its skills. Raises InputError if a skill cannot be read."""
    skills = dict.fromkeys(skill for condition in definition.conditions for skill in condition.skills)
    found = (
        warning(skill) for skill in skills for warning in (front_matter_warning, unmet_links, unread_plugin)
    )
    return [*definition.warnings, *filter(None, found)]


def is_adaptive(settings: Settings) -> bool:
    return settings.max_trials is not None if settings.adaptive is None else settings.adaptive


def make_plans(project: Project, entries: Iterable[Entry]) -> list[Plan]:
    return list(map(Planner(project).plan, entries))


def slot_name(definition: str, condition: str, task: int, number: int) -> str:
    """The name of a trial's doit task, after "trial:". The names of the tasks that read it begin the same."""
    return task_word(f"{definition}/{condition}/task{task}/trial{number}")


def task_word(name: str) -> str:
    """A name as doit allows it in a task's."""
    return name.replace("=", "%3D").replace("*", "%2A")


class Planner:
    """Makes plans. Its plans share a node wherever they need the same work."""

    def __init__(self, project: Project) -> None:
        self.project, self._settings = project, project.settings
        self._trials: dict[tuple[str, int], TrialNode] = {}  # by family and index; if recorded, by address
        self._readers: dict[tuple[TrialNode, str, str], TrialReader] = {}

    def plan(self, entry: Entry) -> Plan:
        if (plan := self.prepared(entry)).runs:
            self.add_slots(plan, plan.rule.max_trials if plan.rule else plan.trials)
        return plan

    def prepared(self, entry: Entry) -> Plan:
        """The entry's plan before it has any slots."""
        project = self.project
        if isinstance(entry, Broken):
            return DefinitionPlan(project, entry, error=entry.error)
        if reason := skip_reason(entry, self._settings):
            return DefinitionPlan(project, entry, skip=reason)
        plan = DefinitionPlan(project, entry, trials=trials_for(entry, self._settings))
        try:
            plan.warnings = warnings_of(entry)
            for number, task in enumerate(entry.tasks):
                if task.fixture and not task.error:
                    plan.fixtures[number] = project.pinned(task.fixture)
            if reason := never_loads(plan):
                return DefinitionPlan(project, entry, skip=reason)
            plan.obstacles = obstacles_of(plan)
            plan.warnings += never_called(plan)
        except (InputError, FixtureError) as error:
            return DefinitionPlan(project, entry, error=str(error))
        adapters = [judge.endpoint.tool.adapter for judge in project.judges_for(entry)]
        if adapters and not any(adapter.can_judge for adapter in adapters):
            cure = "Name others with the judges setting or --judge FILE."
            return DefinitionPlan(project, entry, error=f"{adapters[0].name} is not a judge. {cure}")
        needed = {sight for task in entry.tasks for check in task.checks if (sight := sight_for(check))}
        agents = [project.endpoint(*condition.agent).tool.adapter for condition in entry.conditions]
        for sight in sorted(needed):
            if any(sight not in agent.capabilities for agent in agents):
                plan.warnings.append(
                    f"{entry.file}: {cannot_see(sight)}, so checks that need them have no data."
                )
        limits = [name for name in ("max_tool_calls", "max_retries") if getattr(entry, name)]
        if limits and any("calls" not in agent.capabilities for agent in agents):
            plan.warnings.append(
                f"{entry.file}: {cannot_see('calls')}, so {' and '.join(limits)} cannot apply."
            )
        if entry.kind == "eval" and is_adaptive(settings := self._settings):
            most, gates = max(plan.trials, settings.max_trials or 0), (entry.threshold, entry.delta_threshold)
            plan.rule = stopping.Rule(plan.trials, most, *gates, settings.require_effect)
        return plan

    def add_slots(self, plan: Plan, rounds: int, first: int = 1) -> None:
        definition = plan.definition
        for task in range(len(definition.tasks)):
            for condition in definition.conditions:
                plan.slots += self._slots(plan, task, condition, range(first, rounds + 1))
        plan.slots.sort(key=lambda slot: slot.number)

    def _slots(self, plan: Plan, index: int, condition: Condition, numbers: range) -> Iterator[Slot]:
        definition, task = plan.definition, plan.definition.tasks[index]
        tool, blocked = self.project.endpoint(*condition.agent).tool, task.error
        if definition.kind == "activation" and "skills" not in tool.adapter.capabilities:
            # A call could not decide it, so none is paid for.
            blocked = f"the adapter {tool.name} cannot see skill loads, so it reports no activation"
        blocked = blocked or cannot_serve(tool.adapter, definition, task)
        if blocked := blocked or cannot_converse(self.project, task, tool):
            yield from (Slot(index, condition.name, number, blocked=blocked) for number in numbers)
            return
        cell = Cell(self.project, definition, task, plan.fixtures.get(index), condition)
        for number in numbers:
            name = slot_name(definition.id, condition.name, index, number)
            trial = self._trials.setdefault((cell.family, number), TrialNode.of_cell(cell, number, name))
            trial.timeout = max(trial.timeout, definition.timeout)
            trial.least_timeout = max(trial.least_timeout, definition.former_timeout or definition.timeout)
            trial.max_turns = max(trial.max_turns, task.conversation.max_turns if task.conversation else 0)
            readers = (reader for kind in READERS for reader in kind.for_trial(trial, definition, task))
            yield Slot(index, condition.name, number, trial, self.shared(readers, name))

    def recorded_trial(self, trial: Trial, name: str, definition: str) -> TrialNode:
        """The node of a trial that exists already, for a plan that only reads it."""
        node = TrialNode(self.project, name, definition)
        node.record = trial.record
        return self._trials.setdefault((trial.record.address, 0), node)

    def shared(self, readers: Iterable[TrialReader], name: str) -> tuple[TrialReader, ...]:
        """These nodes, named for the slot `name`, or in their place the equal ones that are planned already."""
        found = []
        for reader in readers:
            reader.name = f"{name}/{task_word(reader.label)}"
            found.append(self._readers.setdefault((reader.source, reader.kind, reader.inputs), reader))
        return tuple(found)

    def nodes_named(self, patterns: Sequence[str], rounds: Callable[[Plan], int]) -> dict[Node, Plan]:
        """The nodes whose doit tasks these names or wildcards select, each with its plan."""
        found: dict[Node, Plan] = {}
        for pattern in patterns:
            wanted = pattern if ":" in pattern else f"{pattern}:*"
            tasks = {
                name: (node, plan)
                for plan in self._plans_of(wanted)
                for name, node in _task_names(plan, max(plan.trials, rounds(plan)))
            }
            if not (matching := [name for name in tasks if name == wanted or fnmatchcase(name, wanted)]):
                hint = suggest(wanted, tasks) or " `list --all` has their names."
                raise UsageError(f'there is no task "{pattern}".{hint}')
            found |= dict(tasks[name] for name in matching)
        return found

    def _plans_of(self, pattern: str) -> list[Plan]:
        """The plans in which a task that matches `pattern` may lie."""
        named, entries = pattern.partition(":")[2].partition("/")[0], self.project.suite.entries
        if own := [self.plan(entry) for entry in entries if entry.id == named]:
            if not own[0].runs:
                raise HarnessError(f"{own[0].name} has no trials to make: {own[0].skip or own[0].error}")
            return own
        return [self.plan(entry) for entry in entries if not entry.retired]


def _task_names(plan: Plan, rounds: int) -> Iterator[tuple[str, Node]]:
    """Each node under the name that this plan has for it, though it may share the node with another plan."""
    for slot in plan.upto(rounds):
        if slot.trial:
            name = slot_name(plan.entry.id, slot.condition, slot.task, slot.number)
            yield f"{slot.trial.kind}:{name}", slot.trial
            yield from ((f"{node.kind}:{name}/{task_word(node.label)}", node) for node in slot.readers)
