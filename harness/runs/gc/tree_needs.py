"""Which stored trials some run of the current tree could use. In doubt, one could."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from harness.errors import InputError
from harness.files import read_text
from harness.graph.project import Project
from harness.graph.specs import trial_family
from harness.graph.tools import Endpoint, Tool
from harness.store import facts
from harness.suite.model import Definition, Entry, Fixture
from harness.suite.together import crowded
from harness.workspace.fixtures import fixture_digest, is_commit

Head = Mapping[str, Any]


class TreeNeeds:
    """`heads` are those of the stored trials and of failed attempts at one. It fetches and calls nothing."""

    def __init__(self, project: Project, heads: Sequence[Head]) -> None:
        self._project = project
        self._families: dict[str, Tool] = {}
        self.fixtures: set[str] = set()  # the digests of those in use
        self.unknown: list[Entry] = []  # definitions whose keys cannot be worked out
        agents = list(self._agents(heads))
        entries = list(project.suite.entries)
        self._known = {entry.id for entry in entries}
        entries += crowded(project.suite, [entry for entry in entries if isinstance(entry, Definition)])
        for entry in entries:
            if not (isinstance(entry, Definition) and self._add(entry, agents)):
                self.unknown.append(entry)
        self._texts = [_letters(_text_of(entry)) for entry in self.unknown]

    def _agents(self, heads: Sequence[Head]) -> Iterator[Endpoint]:
        """Each adapter with each model that it has been run with, as flags can ask for any of them."""
        project = self._project
        last = {head["adapter"]: head["tool"] for head in sorted(heads, key=lambda head: head["date"])}
        tools = {}
        for name, config in project.settings.adapters.items():
            if name in last or name == project.settings.adapter or name != config.type:
                for model in {None, *(head["model"] for head in heads if head["adapter"] == name)}:
                    tool = project.tool(name, model)
                    tools[tool.digest] = tool
                if name in last and last[name] not in tools:
                    # An adapter's identity can rest on variables that this shell lacks.
                    tools[last[name]] = as_last_run = Tool(tool.adapter, project.store, project.executor)
                    as_last_run.digest = last[name]
        for digest, model in {(head["tool"], head["model"]) for head in heads}:
            if digest in tools:
                yield Endpoint(tools[digest], model)

    def _add(self, definition: Definition, agents: Sequence[Endpoint]) -> bool:
        """False if some of its keys are not known."""
        settings, whole = self._project.settings, True
        stop_on = (definition.skill or "",) if definition.kind == "activation" else ()
        for task in definition.tasks:
            fixture = task.fixture and self._pinned(task.fixture)
            if task.error or (task.fixture and not fixture):
                whole = False
                continue
            try:
                self.fixtures.update([fixture_digest(fixture)] if fixture else [])
                self._families |= {
                    trial_family(settings, agent, task.prompt, fixture, condition, stop_on): agent.tool
                    for condition in definition.conditions
                    for agent in agents
                }
            except InputError:
                return False
        return whole

    def _pinned(self, fixture: Fixture) -> Fixture | None:
        unpinned = fixture.repo and not is_commit(fixture.commit)
        if unpinned and not facts.find_pin(self._project.store, facts.pin_key(fixture.repo, fixture.commit)):
            return None
        return self._project.pinned(fixture)

    def wants(self, head: Head) -> bool:
        if tool := self._families.get(head["family"]):
            # The newest recorded version stands in wherever the tool is not installed.
            versions = (*tool.accepted(self._project.settings.tool_version), *tool.recorded[:1])
            if head["tool_version"] in versions:
                return True
        return self._may_be_unknown(head)

    def _may_be_unknown(self, head: Head) -> bool:
        """A trial names only the first definition that asked for it, and a broken file may hide its id."""
        origin = str(head["origin"]["definition"]).removeprefix("collisions.")
        if any(origin == entry.id for entry in self.unknown):
            return True
        hidden = any(not (isinstance(entry, Definition) or entry.retired) for entry in self.unknown)
        prompt = _letters(head["prompt"]) if self._texts else ""
        return (hidden and origin not in self._known) or any(prompt in text for text in self._texts)


def _text_of(entry: Entry) -> str:
    if isinstance(entry, Definition):
        return " ".join(task.prompt for task in entry.tasks)
    try:
        return read_text(entry.path, entry.file)
    except InputError:
        return ""


def _letters(text: str) -> str:
    """What is the same in a prompt and in its YAML or JSON, however that is quoted and folded."""
    return re.sub(r"\\+(?:[nrt]|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2})|[^0-9A-Za-z]", "", text)
