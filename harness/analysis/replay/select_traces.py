"""Which stored traces stand for a task in a replay. Finding out calls nothing and needs no network."""

import contextlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from harness.analysis.replay.prompts import Prompts, plain
from harness.graph.plan import skip_reason, trials_for
from harness.graph.project import Project
from harness.graph.specs import trial_family, trial_key
from harness.graph.tools import Endpoint
from harness.store import facts
from harness.store.records import Damaged
from harness.store.store import Record
from harness.store.trials import Trial, find_trial
from harness.suite.model import Condition, Definition, Task
from harness.workspace.fixtures import is_commit
from harness.workspace.setup import Setup

_PROMPT = re.compile(rb'"prompt":("(?:[^"\\]|\\.)*")')
_INGESTED = "ingested"
Head = Mapping[str, Any]


class Choice(NamedTuple):
    trials: Sequence[Trial] = ()
    stale: str | None = None  # why they are not what a run would make today
    broken: str | None = None
    note: str | None = None
    nearest: str | None = None  # the stored prompt most like the task's, where none equals it


class Archive:
    """Every trial, ingested trace and failed attempt in the store, by prompt."""

    def __init__(self, project: Project) -> None:
        self._project, store = project, project.store
        self._trials, self._ingested = _by_prompt(store.scan("trials")), _by_prompt(store.scan("ingested"))
        self._failures = _by_prompt(record for record in store.scan("failures") if "prompt" in record.head)
        self._damaged = {where: self._legible_prompt(where) for where in store.damaged}
        self._prompts = Prompts([*self._trials, *self._ingested])
        self._fixtures: dict[str, set[str]] = defaultdict(set)  # the names that each prompt is used with
        for entry in project.suite.entries:
            for task in entry.tasks if isinstance(entry, Definition) else ():
                self._fixtures[task.prompt].add(task.fixture.name if task.fixture else "")
        self.traces = sum(len(found) for kind in (self._trials, self._ingested) for found in kind.values())
        self.damaged = list(store.damaged.values())
        self.empty = not (self.traces or self._failures or self._damaged)

    def choose(self, definition: Definition, task: Task) -> Choice:
        prompt = plain(self._project.redactor.text(task.prompt))
        stored = self._trials.get(prompt, [])
        tried = self._failures.get(prompt, [])
        families = self._families(definition, task) if stored or tried or self._damaged else {}
        current = self._current(definition, families, stored)
        failed = [record for record in tried if record.head["family"] in families]
        damage = self._damage(definition, families, prompt, anything=not current)
        if current:
            numbers = {record.head["number"] for record in failed} - {t.head["number"] for t in current}
            notes = [f"trial {', '.join(map(str, sorted(numbers)))} left no trace"] if numbers else []
            if prompt in self._ingested:
                notes.append("it has current trials, so no ingested trace was scored")
            return Choice(current, broken=damage, note="; ".join(notes) or None)
        older, why = self._older(definition, task, prompt)
        if damage:
            return Choice(broken=damage)
        since = max((trial.head["date"] for trial in older), default="")
        failed = failed or [r for r in self._treated(definition, task, tried) if r.head["date"] > since]
        if failed:
            rest = "only stale traces remain, and they were not scored" if older else "there is no other"
            return Choice(
                broken=f"its trials left no usable trace ({failed[-1].head['cause'][:300]}); {rest}"
            )
        if older:
            rivals = len(self._ingested[prompt]) if why == _INGESTED else 0
            note = f"only the newest of {rivals} ingested traces was scored" if rivals > 1 else None
            return Choice(older, stale=why, note=note)
        if None in self._damaged.values():
            return Choice(broken="it has no readable trace, and a damaged record may be its own")
        if stored:
            return Choice(note="the traces of this prompt are of a baseline or of another task")
        return Choice(note="no trace has this prompt", nearest=self._prompts.nearest(prompt))

    def _families(self, definition: Definition, task: Task) -> dict[str, Endpoint]:
        """Those that a run would fill: with today's agent, or with the ones that the definition asks for."""
        project, settings, fixture = self._project, self._project.settings, task.fixture
        if fixture and fixture.repo and not is_commit(fixture.commit):
            if not facts.find_pin(project.store, facts.pin_key(fixture.repo, fixture.commit)):
                return {}
            fixture = project.pinned(fixture)
        names = [settings.adapter]
        if skip_reason(definition, settings):
            names = [
                n for n, config in settings.adapters.items() if {n, config.type} & {*definition.adapters}
            ]
        agents = [project.endpoint(name, settings.model) for name in names]
        return {
            trial_family(settings, agent, task.prompt, fixture, definition.treatment, ()): agent
            for agent in agents
        }

    def _keys(self, family: str, agent: Endpoint, number: int) -> list[str]:
        versions = agent.tool.accepted(self._project.settings.tool_version)
        return [trial_key(family, number, version) for version in versions]

    def _current(
        self, definition: Definition, families: Mapping[str, Endpoint], stored: Sequence[Record]
    ) -> list[Trial]:
        places = sorted(
            {(r.head["family"], r.head["number"]) for r in stored if r.head["family"] in families}
        )
        found = (
            find_trial(self._project.store, self._keys(family, families[family], number), definition.timeout)
            for family, number in places
        )
        return [trial for trial in found if trial]

    def _older(self, definition: Definition, task: Task, prompt: str) -> tuple[list[Trial], str]:
        """The newest ingested trace, or every index of the newest family, whichever came last."""
        treated = self._treated(definition, task, self._trials.get(prompt, []))
        ingested = self._ingested.get(prompt, [])
        if ingested and not (treated and treated[-1].head["date"] > ingested[-1].head["date"]):
            return [Trial(ingested[-1])], _INGESTED
        family = [record for record in treated if record.head["family"] == treated[-1].head["family"]]
        newest = {record.head["number"]: record for record in family}
        return [Trial(newest[number]) for number in sorted(newest)], "predates the skill, fixture or agent"

    def _treated(self, definition: Definition, task: Task, records: Sequence[Record]) -> list[Record]:
        """Those of an earlier form of this task's treatment."""
        others = self._fixtures[task.prompt] - {task.fixture.name if task.fixture else ""}
        return [
            record
            for record in records
            if _is_treatment(record.head, definition)
            if not (others and self._fixture_of(record.head) in others)
        ]

    def _fixture_of(self, head: Head) -> str | None:
        with contextlib.suppress(Damaged):
            fixture = Setup.load(self._project.store, head["setup"]).fixture
            return fixture.name if fixture else ""
        return None

    def _damage(
        self, definition: Definition, families: Mapping[str, Endpoint], prompt: str, *, anything: bool
    ) -> str | None:
        """A damaged record under one of the task's keys; with `anything`, also one that shows its prompt."""
        if not self._damaged:
            return None
        settings = self._project.settings
        numbers = range(1, max(trials_for(definition, settings), settings.max_trials or 0) + 1)
        keys = {
            key for family in families for n in numbers for key in self._keys(family, families[family], n)
        }
        for where, legible in self._damaged.items():
            if where.rpartition("/")[2].partition(".")[0] in keys or (anything and legible == prompt):
                return self._project.store.damaged[where]
        return None

    def _legible_prompt(self, where: str) -> str | None:
        with contextlib.suppress(OSError, ValueError), open(self._project.store.path(where), "rb") as file:
            if found := _PROMPT.search(file.read(1 << 20)):
                return plain(json.loads(found[1]))
        return None


def _is_treatment(head: Head, definition: Definition) -> bool:
    """An activation trial was stopped early, and a baseline fails by design."""
    if head["stop_on"]:
        return False
    if _holds(head, definition.treatment):
        return True
    if any(_holds(head, condition) for condition in definition.conditions):
        return False
    return bool(head["origin"]["treatment"] and head["origin"]["definition"] == definition.id)


def _holds(head: Head, condition: Condition) -> bool:
    steering = [file.name for file in condition.steering]
    return bool(head["skills"] == sorted(condition.skill_names) and head["steering"] == steering)


def _by_prompt(records: Iterable[Record]) -> dict[str, list[Record]]:
    """Oldest first."""
    grouped: dict[str, list[Record]] = {}
    for record in sorted(records, key=lambda record: record.head["date"]):
        grouped.setdefault(plain(record.head["prompt"]), []).append(record)
    return grouped
