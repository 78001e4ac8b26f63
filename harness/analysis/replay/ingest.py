"""Filing traces that were recorded elsewhere. They lie apart from trials, so no verdict can rest on one."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from harness.analysis.replay.prompts import Prompts, plain
from harness.errors import UsageError, suggest
from harness.graph.project import Project
from harness.hashing import digest
from harness.store.locks import locked
from harness.store.trials import IngestedHead, save_ingested
from harness.suite.model import Definition
from harness.trace.observation import Observation, observe, unusable
from harness.trace.recordings import EVENTS, Recording
from harness.trace.salvage import FoundTrace
from harness.trace.tree import TraceError, Tree
from harness.trace.turns import joined

# These CLIs load a skill that the prompt names without a sign of it in their stream.
_MENTIONS = {"codex-stream": r"\$([\w-]+)", "claude-code-stream": r"\A/([\w-]+)"}


class Filed(NamedTuple):
    """An ingested trace, and the tasks that it matches."""

    key: str
    prompt: str
    new: bool
    tasks: list[str]  # those with this prompt, as ID:N
    nearest: dict[str, str] | None  # without any: the nearest task and its prompt
    broken: str | None  # why replay will count it as broken


class Ingester:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._definitions = {e.id: e for e in project.suite.entries if isinstance(e, Definition)}
        self._tasks: dict[str, list[str]] = defaultdict(list)
        self._openings: set[str] = set()  # the prompts of conversations
        for definition in self._definitions.values():
            for number, task in enumerate(() if definition.retired else definition.tasks):
                self._tasks[prompt := plain(project.redactor.text(task.prompt))].append(
                    f"{definition.id}:{number}"
                )
                self._openings.update([prompt] if task.conversation else [])
        self._prompts = Prompts(self._tasks)

    def prompt_of(self, reference: str) -> str:
        """The prompt of the task ID:N, where N is its number from 0 or its name."""
        name, _, which = reference.rpartition(":")
        name = name if name in self._definitions else name.removeprefix("eval:")
        if name not in self._definitions:
            hint = suggest(name or which, self._definitions)
            raise UsageError(f'--task takes ID:N, and "{reference}" names no readable definition.{hint}')
        tasks = self._definitions[name].tasks
        for number, task in enumerate(tasks):
            if which in (str(number), task.name):
                return task.prompt
        raise UsageError(f'--task: {name} has no task "{which}"; its tasks are 0 to {len(tasks) - 1}.')

    def conversations_joined(self, recording: Recording) -> list[FoundTrace]:
        """A recording's traces, where one that opens a task's conversation takes in the turns after it.

        A CLI's session is one conversation. In a file of events, it goes on until another task's prompt.
        """
        groups: list[list[FoundTrace]] = []
        for found in recording.traces:
            first = groups[-1][0] if groups else None
            if first and self._prompt_in(first.tree) in self._openings:
                is_next = (
                    first.tree.root == found.tree.root and self._prompt_in(found.tree) not in self._tasks
                )
                if is_next if recording.format == EVENTS else first.line == found.line:
                    groups[-1].append(found)
                    continue
            groups.append([found])
        sessions = Counter(found.line for found in recording.traces)
        return [
            FoundTrace(
                first.line,
                joined(
                    [first.tree, *(one.tree for one in rest)],
                    first.totals if sessions[first.line] == 1 + len(rest) else (),
                ),
            )
            if rest
            else first
            for first, *rest in groups
        ]

    def _prompt_in(self, tree: Tree) -> str:
        prompts = (event["text"] for event in tree.runs[tree.root] if event["type"] == "prompt")
        return plain(self._project.redactor.text(next(prompts, "")))

    def file(self, tree: Tree, source: str, prompt: str | None) -> Filed:
        """Store a trace and match it to tasks. `source` names its format; `prompt` serves one that has none."""
        observation = self._observe(tree, prompt)
        store, prompt = self._project.store, plain(observation.prompt or "")
        key = digest(["ingested", observation.tree.root, observation.tree.runs])
        with locked(store, key):
            if new := store.find(IngestedHead, key) is None:
                sees = self._sight(source, observation)
                save_ingested(store, key, prompt, observation, sees=sees, source=source)
        tasks = self._tasks.get(prompt, [])
        near = None if tasks else self._prompts.nearest(prompt)
        nearest = {"task": self._tasks[near][0], "prompt": near} if near else None
        return Filed(key, prompt, new, tasks, nearest, unusable(observation))

    def _observe(self, tree: Tree, prompt: str | None) -> Observation:
        own = tree.runs[tree.root]
        if not any(event["type"] == "prompt" for event in own):
            if prompt is None:
                raise TraceError("it does not hold its prompt. Give that with --prompt TEXT or --task ID:N")
            own = [{"type": "prompt", "text": prompt}, *own]
        redact = self._project.redactor.value
        return observe(Tree(redact(tree.root), redact(tree.runs | {tree.root: own})))

    def _sight(self, source: str, observation: Observation) -> list[str]:
        named = set(re.findall(_MENTIONS[source], observation.prompt or "")) if source in _MENTIONS else set()
        return ["calls"] if named - set(observation.skills) else ["calls", "skills"]
