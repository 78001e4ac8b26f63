"""How Claude Code is given a task's session options."""

from harness.adapters import Request
from harness.files import encode, write_atomic
from harness.trace.fields import Record

_AT_LIMIT = "error_max_turns"


def session_args(request: Request) -> list[str]:
    if not (session := request.session):
        return []
    args = ["--tools", ",".join(session.tools)] if session.tools else []
    args += ["--disallowedTools", ",".join(session.denied_tools)] if session.denied_tools else []
    args += ["--max-turns", str(session.max_steps)] if session.max_steps else []
    files = {"--append-system-prompt-file": "system-prompt.md", "--resume": "history.jsonl"}
    for (flag, name), content in zip(files.items(), (session.system_prompt, session.history), strict=True):
        if content:
            write_atomic(request.scratch / name, encode(content))
            args += [flag, str(request.scratch / name)]
    return args


def stopped_at_limit(output: bytes) -> bool:
    """Whether it ended at its limit of steps, for which it exits with an error."""
    return f'"subtype":"{_AT_LIMIT}"'.encode() in output


def with_limit_as_ending(request: Request, records: list[Record]) -> tuple[list[Record], bool]:
    """The records with an error for the task's own limit made an ordinary result, and whether there was one."""
    if not (request.session and request.session.max_steps):
        return records, False
    ended = {"subtype": "success", "is_error": False, "result": ""}
    mended = [record | ended if record.get("subtype") == _AT_LIMIT else record for record in records]
    return mended, mended != records
