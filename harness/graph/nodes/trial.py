"""A trial: one call of the agent, on one task in one condition. Its key is all that the agent can see."""

from functools import cached_property
from typing import Any, Self

from harness.adapters.executor import Job
from harness.graph.nodes.node import RAW_EXCERPT, Answer, Cause, Failure, Node
from harness.graph.project import Project
from harness.graph.tools import Endpoint
from harness.hashing import digest
from harness.store.failures import TrialFailure, hung_twice
from harness.store.store import Record, address
from harness.store.trials import Origin, Trial, TrialHead, TrialInputs, find_trial, save_trial, trial_key
from harness.store.versions import save_tool_version
from harness.suite.model import Condition, Definition, Fixture
from harness.suite.settings import Settings
from harness.workspace.fixtures import fixture_digest
from harness.workspace.setup import Setup

_HUNG = Cause("failed", "it hung silently twice, and waits for a longer timeout or --retry-errors")


def trial_family(
    settings: Settings,
    agent: Endpoint,
    prompt: str,
    fixture: Fixture | None,
    condition: Condition,
    stop_on: tuple[str, ...],
) -> str:
    """The digest of all that the agent can see. With a trial's index and the tool's version, it gives the key.

    What is empty stays out, so a part that is added later changes no key that does not use it.
    """
    named = agent.tool.adapter.shows_steering_names
    parts = {
        "prompt": prompt,
        "fixture": fixture and (fixture.repo or fixture.install or fixture.files) and fixture_digest(fixture),
        "skills": {skill.name: skill.digest for skill in condition.skills},
        "steering": [[name if named else "", text] for name, text in condition.steering],
        "adapter": agent.tool.digest,
        "model": agent.model,
        "epoch": settings.epoch,
        "sandbox": settings.sandbox != "none" and [settings.sandbox, settings.sandbox_network],
        "stop_on": sorted(stop_on),
    }
    return digest({name: part for name, part in parts.items() if part})


def stop_on_of(definition: Definition) -> tuple[str, ...]:
    """The skills whose loading ends a trial of this definition, since that is all that activation asks."""
    return (definition.skill or "",) if definition.kind == "activation" else ()


class Cell:
    """One task in one condition: all that its trials have in common, and so all that the agent is given."""

    def __init__(
        self,
        project: Project,
        definition: Definition,
        prompt: str,
        fixture: Fixture | None,
        condition: Condition,
    ) -> None:
        self.project, self.prompt, self.fixture, self.condition = project, prompt, fixture, condition
        self.agent, self.stop_on = project.endpoint(*condition.agent), stop_on_of(definition)
        self.family = trial_family(project.settings, self.agent, prompt, fixture, condition, self.stop_on)
        self.versions = self.agent.tool.accepted(project.settings.tool_version)
        is_treatment = condition == definition.treatment
        self.origin = Origin(definition=definition.id, condition=condition.name, treatment=is_treatment)

    @cached_property
    def setup(self) -> Setup:
        return self.agent.tool.adapter.setup(self.condition, self.fixture)

    @cached_property
    def saved_setup(self) -> str:
        """The digest of the setup, which is filed, with the tool's version, on first use."""
        tool, store = self.agent.tool, self.project.store
        save_tool_version(store, tool.digest, tool.installed or "")
        return self.setup.save(store)


class TrialNode(Node):
    """The trial of a cell with this index. One that an earlier run recorded has no cell, and is never made."""

    kind = "trial"
    role = "agent"
    head = TrialHead
    cell: Cell
    number = 0
    timeout = 0.0  # the longest among the definitions that share it

    @classmethod
    def of_cell(cls, cell: Cell, number: int, name: str) -> Self:
        node = cls(cell.project, name, cell.origin.definition)
        node.cell, node.number, node.endpoint, node.prompt = cell, number, cell.agent, cell.prompt
        return node

    @property
    def trial(self) -> Trial | None:
        return Trial(self.record) if self.is_stored() and self.record else None

    @cached_property
    def _keys(self) -> list[str]:
        """A key for each version of the tool that counts. A new trial goes under the first."""
        return [trial_key(self.cell.family, self.number, version) for version in self.cell.versions]

    @property
    def key(self) -> str:
        return self.record.head.key if self.record else self._keys[0]

    def find(self) -> Record[Any] | None:
        trial = find_trial(self.project.store, self._keys, self.timeout)
        return trial.record if trial else None

    def address(self) -> str:
        return address(self.head.kind, self.key)

    def held_back(self) -> Cause | None:
        return _HUNG if hung_twice(self.project.store, self.key, self.timeout) else None

    def job(self) -> Job:
        cell = self.cell
        self._inputs = self._describe()  # this files the setup, so a full disk is met before paying
        return Job(
            self.role,
            cell.prompt,
            cell.agent.model,
            self.timeout,
            number=self.number,
            skills=cell.condition.skill_names,
            stop_on=cell.stop_on,
            setup=cell.setup,
        )

    def save(self, answer: Answer) -> Record[Any]:
        reply = answer.result.reply
        raw = reply.raw[:RAW_EXCERPT] if reply.ending == "flooded" else reply.raw
        return save_trial(
            self.project.store,
            self._inputs,
            answer.observation,
            answer.result.changes,
            ending=reply.ending,
            seconds=answer.result.seconds,
            sees=self.endpoint.tool.adapter.capabilities - {"cost", *reply.blind},
            offered=reply.offered,
            raw=raw.decode("utf-8", "surrogateescape"),
        ).record

    def failure_head(self, failure: Failure) -> TrialFailure:
        return TrialFailure(**dict(self._inputs), cause=failure.cause.detail, hung=failure.hung)

    def _describe(self) -> TrialInputs:
        cell, (tool, model) = self.cell, self.endpoint
        return TrialInputs(
            key=self.key,
            family=cell.family,
            number=self.number,
            prompt=self.project.redactor.text(cell.prompt),
            skills=sorted(cell.condition.skill_names),
            steering=[file.name for file in cell.condition.steering],
            stop_on=list(cell.stop_on),
            adapter=tool.name,
            tool=tool.digest,
            tool_version=tool.installed,
            model=model,
            epoch=self.project.settings.epoch,
            timeout=self.timeout,
            origin=cell.origin,
            setup=cell.saved_setup,
        )
