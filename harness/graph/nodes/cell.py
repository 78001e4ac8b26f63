"""A cell: one task in one condition. Its family is the digest of all that the agent can see."""

from collections.abc import Iterator
from functools import cached_property

from harness.adapters.jobs import Job
from harness.graph.conversations import conversation_key
from harness.graph.project import Project
from harness.graph.session_options import as_given
from harness.graph.tools import Endpoint
from harness.hashing import digest
from harness.store.trials import Origin
from harness.store.versions import save_tool_version
from harness.suite.mcp.servers import servers_key
from harness.suite.model import Condition, Definition, Fixture, Task
from harness.workspace.fixtures import fixture_digest
from harness.workspace.setup import Setup


def trial_families(
    project: Project,
    agent: Endpoint,
    task: Task,
    fixture: Fixture | None,
    condition: Condition,
    stop_on: tuple[str, ...],
) -> Iterator[str]:
    """The digest of all that the agent can see, and then any that an earlier release gave the same.

    With a trial's index and the tool's version, it gives the key. What is empty stays out, so a part that is
    added later changes no key that does not use it.
    """
    settings, adapter = project.settings, agent.tool.adapter
    task, condition = as_given(adapter, task, condition.on(task))
    layout = adapter.layout(condition)
    parts = {
        "prompt": adapter.prompt_for(task.prompt, condition, unprompted=bool(stop_on)),
        "conversation": conversation_key(project, task),
        "session": task.session and task.session.key,
        "fixture": fixture and (fixture.repo or fixture.install or fixture.files) and fixture_digest(fixture),
        **layout.key,
        "mcp": servers_key(condition.servers),
        "adapter": agent.tool.digest,
        "model": agent.model,
        "epoch": settings.epoch,
        "sandbox": settings.sandbox != "none" and [settings.sandbox, settings.sandbox_network],
        "stop_on": sorted(stop_on),
    }
    parts = {name: part for name, part in parts.items() if part}
    yield digest(parts)
    if layout.former_key:
        yield digest(parts := parts | layout.former_key)
    yield from (digest(parts | {"adapter": former}) for former in agent.tool.former_digests)


def stop_on_of(definition: Definition, condition: Condition) -> tuple[str, ...]:
    """The skills whose loading ends a trial of this definition, since that is all that activation asks."""
    return (condition.known_as or definition.skill or "",) if definition.kind == "activation" else ()


class Cell:
    """One task in one condition: all that its trials have in common, and so all that the agent is given."""

    def __init__(
        self,
        project: Project,
        definition: Definition,
        task: Task,
        fixture: Fixture | None,
        condition: Condition,
    ) -> None:
        self.project, self.task, self.fixture, self.condition = project, task, fixture, condition.on(task)
        self.prompt = task.prompt
        self.agent, self.stop_on = project.endpoint(*condition.agent), stop_on_of(definition, condition)
        given = project, self.agent, task, fixture, condition, self.stop_on
        self.family, *self.former_families = trial_families(*given)
        self.versions = self.agent.tool.accepted(project.settings.tool_version)
        self.has_servers = definition.has_servers(task)  # or its rivals have
        is_treatment = condition == definition.treatment
        self.origin = Origin(definition=definition.id, condition=condition.name, treatment=is_treatment)

    def job(self, number: int, timeout: float) -> Job:
        """The call that makes the trial with this index."""
        task, condition = as_given(self.agent.tool.adapter, self.task, self.condition)
        return Job(
            "agent",
            self.agent.tool.adapter.prompt_for(task.prompt, condition, unprompted=bool(self.stop_on)),
            self.agent.model,
            timeout,
            number=number,
            skills=self.condition.skill_names,
            stop_on=self.stop_on,
            setup=self.setup,
            session=task.session,
            servers=self.condition.servers,
        )

    @cached_property
    def setup(self) -> Setup:
        adapter = self.agent.tool.adapter
        return adapter.setup(as_given(adapter, self.task, self.condition)[1], self.fixture)

    @cached_property
    def saved_setup(self) -> str:
        """The digest of the setup, which is filed, with the tool's version, on first use."""
        tool, store = self.agent.tool, self.project.store
        save_tool_version(store, tool.digest, tool.installed or "")
        return self.setup.save(store)
