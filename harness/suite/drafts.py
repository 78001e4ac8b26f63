"""Telling a draft that `init` wrote, and that nobody has filled in."""

from harness.suite.model import Definition, Entry


def says_todo(prompt: str, criteria: str) -> bool:
    """Whether a task still has a placeholder of `init`'s. A task that is about a TODO has none."""
    return prompt.startswith(("TODO: a request", "TODO: a near miss")) or ": TODO: what " in criteria


def draft_reason(entry: Entry) -> str | None:
    """Why no call is made for this definition, if it is still a draft."""
    if isinstance(entry, Definition) and any(says_todo(task.prompt, task.criteria) for task in entry.tasks):
        return f"is still a draft; replace each TODO in {entry.file}"
    return None
