"""Which stored traces stand for a task in a replay. Finding out calls nothing and needs no network."""

import contextlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from harness.analysis.replay.prompts import Prompts, plain
from harness.graph.conversations import script_digest
from harness.graph.nodes.cell import trial_families
from harness.graph.planner import skip_reason, trials_for
from harness.graph.project import Project
from harness.graph.tools import Endpoint
from harness.store.failures import TrialFailure
from harness.store.records import Damaged
from harness.store.setups import SetupManifest
from harness.store.store import Record, key_of
from harness.store.trials import IngestedHead, Trial, TrialHead, TrialInputs, find_trial, trial_key
from harness.suite.edited import is_edit
from harness.suite.model import Condition, Definition, Task

_PROMPT = re.compile(rb'"prompt":("(?:[^"\\]|\\.)*")')
_INGESTED = "ingested"
Families = Mapping[str, Endpoint]  # the agent of each family of trials
Tried = TypeVar("Tried", bound=TrialInputs)
Prompted = TypeVar("Prompted", TrialHead, IngestedHead, TrialFailure)


class Choice(NamedTuple):
    """The traces that stand for a task, or why there are none."""

    trials: Sequence[Trial] = ()
    stale: str | None = None  # why they are not what a run would make today
    broken: str | None = None
    note: str | None = None
    nearest: str | None = None  # the stored prompt most like the task's, where none equals it


class Archive:
    """Every trial, ingested trace and failed attempt in the store, by prompt."""

    def __init__(self, project: Project) -> None:
        self._project, store = project, project.store
        self._trials = _by_prompt(store.scan(TrialHead, keep=True))  # `_current` asks for them again
        self._ingested = _by_prompt(store.scan(IngestedHead))
        failures = store.scan(TrialFailure)  # the folder holds other kinds of failure too
        self._failures = _by_prompt(record for record in failures if isinstance(record.head, TrialFailure))
        self._damaged = {where: self._legible_prompt(where) for where in store.damaged}
        self._prompts = Prompts([*self._trials, *self._ingested])
        self._fixtures: dict[str, set[str]] = defaultdict(set)  # the names that each prompt is used with
        for entry in project.suite.entries:
            for task in entry.tasks if isinstance(entry, Definition) else ():
                self._fixtures[task.prompt].add(task.fixture.name if task.fixture else "")
        self.traces = sum(map(len, self._trials.values())) + sum(map(len, self._ingested.values()))
        self.damaged = list(store.damaged.values())
        self.empty = not (self.traces or self._failures or self._damaged)

    def choose(self, definition: Definition, task: Task) -> Choice:
        prompt = plain(self._project.redactor.text(task.prompt))
        stored = self._trials.get(prompt, [])
        tried = self._failures.get(prompt, [])
        families = self._families(definition, task) if stored or tried or self._damaged else {}
        current = self._current(definition, task, families, prompt)
        failed = [record for record in tried if record.head.family in families]
        damage = self._damage(definition, families, None if current else prompt)
        if current:
            numbers = {record.head.number for record in failed} - {t.head.number for t in current}
            notes = [f"trial {', '.join(map(str, sorted(numbers)))} left no trace"] if numbers else []
            if prompt in self._ingested:
                notes.append("it has current trials, so no ingested trace was scored")
            return Choice(current, broken=damage, note="; ".join(notes) or None)
        older, why = self._older(definition, task, prompt)
        if damage:
            return Choice(broken=damage)
        since = max((trial.head.date for trial in older), default="")
        failed = failed or [r for r in self._treated(definition, task, tried) if r.head.date > since]
        if failed:
            rest = "only stale traces remain, and they were not scored" if older else "there is no other"
            return Choice(broken=f"its trials left no usable trace ({failed[-1].head.cause[:300]}); {rest}")
        if older:
            rivals = len(self._ingested[prompt]) if why == _INGESTED else 0
            note = f"only the newest of {rivals} ingested traces was scored" if rivals > 1 else None
            return Choice(older, stale=why, note=note)
        if None in self._damaged.values():
            return Choice(broken="it has no readable trace, and a damaged record may be its own")
        if stored:
            return Choice(note="the traces of this prompt are of a baseline or of another task")
        return Choice(note="no trace has this prompt", nearest=self._prompts.nearest(prompt))

    def _families(self, definition: Definition, task: Task) -> Families:
        """The families of the task's treatment, each with its agent: today's, or those that it asks for."""
        project, settings, fixture = self._project, self._project.settings, task.fixture
        if fixture and not (fixture := project.pinned_offline(fixture)):
            return {}
        names = [settings.adapter]
        if skip_reason(definition, settings):
            wanted = set(definition.adapters)
            names = [name for name, config in settings.adapters.items() if wanted & {name, config.type}]
        agents = [project.endpoint(name, definition.treatment.agent.model) for name in names]
        return {
            family: agent
            for agent in agents
            for family in trial_families(project, agent, task, fixture, definition.treatment, ())
        }

    def _keys(self, families: Families, family: str, number: int) -> list[str]:
        versions = families[family].tool.accepted(self._project.settings.tool_version)
        return [trial_key(family, number, version) for version in versions]

    def _current(self, definition: Definition, task: Task, families: Families, prompt: str) -> list[Trial]:
        """For each agent and index the trial that a run would count: today's, or else an earlier release's."""
        stored = {(record.head.family, record.head.number) for record in self._trials.get(prompt, [])}
        limits = definition.timeout, definition.former_timeout or 0
        max_turns = task.conversation.max_turns if task.conversation else 0
        found: dict[tuple[str, int], Trial] = {}
        for family, (tool, model) in families.items():
            for number in (number for its, number in stored if its == family):
                keys = self._keys(families, family, number)
                trial = find_trial(self._project.store, keys, *limits, max_turns=max_turns)
                if trial and (
                    trial.head.tool == tool.digest or not tool.adapter.fault_in_record(trial, model)
                ):
                    found.setdefault((tool.name, number), trial)
        return [found[place] for place in sorted(found)]

    def _older(self, definition: Definition, task: Task, prompt: str) -> tuple[list[Trial], str]:
        """The newest ingested trace, or every index of the newest family, whichever came last."""
        treated = self._treated(definition, task, self._trials.get(prompt, []))
        ingested = [one for one in self._ingested.get(prompt, []) if _could_be(one.head.turns, task)]
        if ingested and not (treated and treated[-1].head.date > ingested[-1].head.date):
            return [Trial(ingested[-1])], _INGESTED
        family = [record for record in treated if record.head.family == treated[-1].head.family]
        newest = {record.head.number: record for record in family}
        return [Trial(newest[number]) for number in sorted(newest)], "predates the skill, fixture or agent"

    def _treated(
        self, definition: Definition, task: Task, records: Sequence[Record[Tried]]
    ) -> list[Record[Tried]]:
        """The records of an earlier form of this task's treatment."""
        others = self._fixtures[task.prompt] - {task.fixture.name if task.fixture else ""}
        alike = (record for record in records if record.head.conversation == script_digest(task))
        treated = (record for record in alike if _is_treatment(record.head, definition))
        return [record for record in treated if not (others and self._fixture_of(record.head) in others)]

    def _fixture_of(self, head: TrialInputs) -> str | None:
        with contextlib.suppress(Damaged):
            fixture = SetupManifest.load(self._project.store, head.setup or "").fixture
            return fixture.name if fixture else ""
        return None

    def _damage(self, definition: Definition, families: Families, prompt: str | None) -> str | None:
        """A damaged record under one of the task's keys, or one that shows `prompt`, if that is given."""
        if not self._damaged:
            return None
        settings = self._project.settings
        numbers = range(1, max(trials_for(definition, settings), settings.max_trials or 0) + 1)
        keys = {key for family in families for n in numbers for key in self._keys(families, family, n)}
        for where, legible in self._damaged.items():
            if key_of(where) in keys or (prompt is not None and legible == prompt):
                return self._project.store.damaged[where]
        return None

    def _legible_prompt(self, where: str) -> str | None:
        with contextlib.suppress(OSError, ValueError), open(self._project.store.path(where), "rb") as file:
            if found := _PROMPT.search(file.read(1 << 20)):
                return plain(json.loads(found[1]))
        return None


def _is_treatment(head: TrialInputs, definition: Definition) -> bool:
    """Whether a trial can stand for the treatment.

    An activation trial was stopped early, and an experiment's edit of a skill was never the author's.
    """
    if head.stop_on or is_edit(head.origin.definition):
        return False
    if _holds(head, definition.treatment):
        return True
    if any(_holds(head, condition) for condition in definition.conditions):
        return False
    return head.origin.treatment and head.origin.definition == definition.id


def _could_be(turns: int, task: Task) -> bool:
    """Whether a trace with so many turns could be of this task."""
    return turns > len(task.conversation.turns) if task.conversation else turns == 1


def _holds(head: TrialInputs, condition: Condition) -> bool:
    steering = [file.name for file in condition.steering]
    return head.skills == sorted(condition.skill_names) and head.steering == steering


def _by_prompt(records: Iterable[Record[Prompted]]) -> dict[str, list[Record[Prompted]]]:
    """The records of each prompt, oldest first."""
    grouped: dict[str, list[Record[Prompted]]] = {}
    for record in sorted(records, key=lambda record: record.head.date):
        grouped.setdefault(plain(record.head.prompt), []).append(record)
    return grouped
