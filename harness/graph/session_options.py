"""A task's session options, as one agent can be given them."""

from harness.adapters import Adapter
from harness.suite.model import Condition, Steering, Task
from harness.suite.session_options import SessionOptions, history_as_text

_QUOTED = "This is our conversation so far:\n\n<conversation>\n{}\n</conversation>\n\nMy next message:\n\n{}"


def as_given(adapter: Adapter, task: Task, condition: Condition) -> tuple[Task, Condition]:
    """An agent that lacks the options gets the system prompt as steering, and the history in its prompt."""
    if not (session := task.session) or adapter.takes_session_options:
        return task, condition
    if session.system_prompt:
        added = Steering("system-prompt.md", session.system_prompt)
        condition = condition._replace(steering=(*condition.steering, added))
    prompt = _QUOTED.format(history_as_text(session.history), task.prompt) if session.history else task.prompt
    return task._replace(prompt=prompt, session=SessionOptions(env=session.env)), condition
