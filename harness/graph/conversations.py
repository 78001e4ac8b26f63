"""A task's conversation as the graph needs it."""

from typing import Any

from harness.graph.project import Project
from harness.suite.model import Task


def conversation_key(project: Project, task: Task) -> dict[str, Any]:
    """The user's part of a trial's key: the script, and whoever plays a simulated user. Empty for one turn."""
    if not (conversation := task.conversation):
        return {}
    if not conversation.user:
        return conversation.script
    return conversation.script | {"writer": [project.writer.tool.digest, project.writer.model]}
