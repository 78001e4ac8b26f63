"""A task's conversation as the graph needs it: its key, who plays its user, and what stands in its way."""

from collections.abc import Sequence
from typing import Any

from harness.adapters.conversation.simulated_user import Player
from harness.graph.project import Project
from harness.graph.tools import Tool
from harness.hashing import digest
from harness.scoring.samples import ScoredSample
from harness.suite.model import Definition, Task
from harness.wording import first_few


def conversation_key(project: Project, task: Task) -> dict[str, Any]:
    """The user's part of a trial's key: the script, and whoever plays a simulated user. Empty for one turn."""
    if not (conversation := task.conversation):
        return {}
    if not conversation.user:
        return conversation.script
    return conversation.script | {"writer": writer_key(project)}


def writer_key(project: Project) -> list[str | None]:
    return [project.writer.tool.digest, project.writer.model]


def script_digest(task: Task) -> str | None:
    """What tells a trial from those of other tasks that open with the same prompt."""
    return digest(task.conversation.script) if task.conversation else None


def player_of(project: Project, task: Task) -> Player | None:
    if not (task.conversation and task.conversation.user):
        return None
    (tool, model), waits = project.writer, project.waits
    return Player(tool.adapter, model, waits.judge_timeout, waits.backoff, task.prompt)


def cannot_converse(project: Project, task: Task, agent: Tool) -> str | None:
    """Why the task's conversation cannot be held, if that is known before any call."""
    if not task.conversation:
        return None
    if agent.adapter.conversations == "no":
        return f"the task is a conversation, and {agent.name} cannot go on after a first turn"
    if task.conversation.user and not project.writer.tool.adapter.can_judge:
        cure = 'Name another model with the writer setting, or script the user with "replies"'
        return f"{project.writer.tool.name} cannot play a simulated user. {cure}"
    return None


def unanswered_questions(definition: Definition, scored: Sequence[ScoredSample]) -> list[str]:
    """A suggestion for the tasks on which the agent fell short after a question that nobody could answer."""
    asking = {
        entry.sample.task: None
        for entry in scored
        if entry.sample.trial and entry.sample.trial.head.ends_on_question
        if entry.sample.trial.head.ending != "max_turns"
        if entry.score and entry.score < definition.threshold
    }
    how = '"replies" or a "user"' if definition.owner is None else '"replies" or "turns"'
    cures = {
        False: f"give the task {how}, so that it gets an answer",
        True: 'add a reply whose "when" matches that question, since no unused one did',
    }
    found = []
    for is_scripted, cure in cures.items():
        if tasks := [str(n) for n in asking if bool(definition.tasks[n].conversation) == is_scripted]:
            what = f"on task {first_few(tasks)} the agent ended on a question and changed nothing"
            found.append(f"{what}. If it was right to ask, {cure}")
    return found
