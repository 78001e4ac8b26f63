"""Which stored trials a run of the current tree could use. A trial that is in doubt is kept."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from itertools import chain

from harness.adapters.registry import AdapterError
from harness.errors import InputError
from harness.files import read_text
from harness.graph.nodes.cell import stop_on_of, trial_families
from harness.graph.project import Project
from harness.graph.tools import Endpoint, Tool
from harness.store.failures import FailureHead
from harness.store.trials import TrialHead, TrialInputs
from harness.suite.adapter_config import use_adapter
from harness.suite.edited import source_of
from harness.suite.loading import crowded, skills_of
from harness.suite.model import Definition, Entry
from harness.workspace.fixtures import prepared_names


class TreeNeeds:
    """The trials and fixtures that the current tree needs. Finding out fetches and calls nothing."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._families: dict[str, Tool] = {}
        self.fixtures: set[str] = set()  # the names of the prepared ones in use
        self.unknown: list[Entry] = []  # definitions whose keys cannot be worked out
        agents = list(self._agents())
        entries = list(project.suite.entries)
        self._known = {entry.id: entry for entry in entries}
        entries += crowded(project.suite, [entry for entry in entries if isinstance(entry, Definition)])
        for entry in entries:
            if not (isinstance(entry, Definition) and self._add(entry, agents)):
                self.unknown.append(entry)
        self._texts = [_letters(_text_of(entry)) for entry in self.unknown]

    def _agents(self) -> Iterator[Endpoint]:
        """Each adapter with each model that it has been run with, as flags can ask for any of them."""
        project = self._project
        newest: dict[tuple[str, str, str | None], TrialInputs] = {}
        for record in chain(project.store.scan(TrialHead), project.store.scan(FailureHead)):
            if isinstance(head := record.head, TrialInputs):
                alike = head.adapter, head.tool, head.model
                newest[alike] = max(head, newest.get(alike, head), key=lambda one: one.date)
        heads = newest.values()
        last = {head.adapter: head.tool for head in sorted(heads, key=lambda head: head.date)}
        for name in last:  # an installed adapter needs no table
            use_adapter(name, project.settings.adapters, project.settings.root)
        tools: dict[str, Tool] = {}
        for name, config in project.settings.adapters.items():
            if name in last:
                models = {None, *(head.model for head in heads if head.adapter == name)}
                tools |= {tool.digest: tool for tool in (project.tool(name, model) for model in models)}
                if last[name] not in tools:
                    # An adapter's identity can rest on variables that this shell lacks.
                    tools[last[name]] = Tool(project.tool(name).adapter, project.store, project.executor)
                    tools[last[name]].digest = last[name]
            elif name == project.settings.adapter or name != config.type:  # it may have been renamed
                with contextlib.suppress(AdapterError):
                    tools[project.tool(name).digest] = project.tool(name)
        for digest, model in {(head.tool, head.model) for head in heads}:
            if digest in tools:
                yield Endpoint(tools[digest], model)
            yield from (Endpoint(tool, model) for tool in tools.values() if digest in tool.former_digests)

    def _add(self, definition: Definition, agents: Sequence[Endpoint]) -> bool:
        """Note a definition's families and fixtures, and return whether all of them are known."""
        whole = True
        stop_on = stop_on_of(definition, definition.treatment)
        for task in definition.tasks:
            fixture = task.fixture and self._project.pinned_offline(task.fixture)
            if task.error or (task.fixture and not fixture):
                whole = False
                continue
            try:
                self.fixtures.update(prepared_names(fixture) if fixture else ())
                self._families |= {
                    family: agent.tool
                    for condition in definition.conditions
                    for agent in agents
                    for family in trial_families(self._project, agent, task, fixture, condition, stop_on)
                }
            except InputError:
                return False
        return whole

    def wants(self, head: TrialInputs) -> bool:
        if tool := self._families.get(head.family):
            # The newest recorded version stands in wherever the tool is not installed.
            versions = (*tool.accepted(self._project.settings.tool_version), *tool.recorded[:1])
            if head.tool_version in versions:
                return True
        return self._is_of_an_edit(head) or self._may_be_unknown(head)

    def _is_of_an_edit(self, head: TrialInputs) -> bool:
        """Whether an experiment made this trial with an edit of a skill that has not changed since."""
        if not (source := source_of(head.origin.definition)):
            return False
        digest, entry = source[0], self._known.get(source[1].removeprefix("collisions."))
        if entry is None or entry in self.unknown:
            return entry is not None
        return any(skill.digest.startswith(digest) for skill in skills_of(entry))

    def _may_be_unknown(self, head: TrialInputs) -> bool:
        """Whether this trial may belong to a definition whose keys cannot be worked out.

        A trial names only the first definition that asked for it, and a broken file may hide its id.
        """
        origin = head.origin.definition.removeprefix("collisions.")
        if any(origin == entry.id for entry in self.unknown):
            return True
        hidden = any(not (isinstance(entry, Definition) or entry.retired) for entry in self.unknown)
        prompt = _letters(head.prompt) if self._texts else ""
        return (hidden and origin not in self._known) or any(prompt in text for text in self._texts)


def _text_of(entry: Entry) -> str:
    if isinstance(entry, Definition):
        return " ".join(task.prompt for task in entry.tasks)
    try:
        return read_text(entry.path, entry.file)
    except InputError:
        return ""


def _letters(text: str) -> str:
    """The letters and digits, which are the same in a prompt and in its YAML or JSON, however that is quoted."""
    return re.sub(r"\\+(?:[nrt]|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2})|[^0-9A-Za-z]", "", text)
