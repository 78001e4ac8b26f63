"""The rows of Crush's `sessions` and `messages` tables. The program itself prints only the answer."""

import re

from harness.trace.fields import Record, decoded, need, table, tables, text, total
from harness.trace.transcript import Transcript
from harness.trace.tree import UNNAMED, TraceError

_EXIT = re.compile(r"^Exit code -?[1-9]\d*\s*(?:<cwd>.*)?\Z", re.M)
_REFUSAL = re.compile(r"^(?:command is not allowed for security reasons|User denied permission)", re.M)
_STATUSES = {
    "unauthorized": 401,
    "forbidden": 403,
    "too many requests": 429,
    "internal server error": 500,
    "bad gateway": 502,
    "service unavailable": 503,
}


def read(sessions: list[Record], messages: list[Record], folder: str = "skills") -> Transcript:
    """The transcript of one call. `folder` is the name of the folder that holds the skills."""
    transcript = Transcript(folder)
    root = next((session for session in sessions if not session.get("parent_session_id")), {})
    names = {text(session, "id") for session in sessions}
    for message in messages:
        session, role = need(message, "session_id", "a message"), message.get("role")
        run = UNNAMED if session == root.get("id") else session
        if not isinstance(parts := decoded(message.get("parts")), list):
            raise TraceError('the "parts" of a message are not a list')
        if not run:
            transcript.complete = False
            transcript.model = text(message, "model") or transcript.model
        for part in tables(parts):
            kind, data = part.get("type"), table(part, "data")
            if kind == "text" and role == "user":
                transcript.add(run, "prompt", text=text(data, "text"))
            elif kind == "text" and not message.get("is_summary_message"):
                transcript.say(run, text(data, "text"))
            elif kind == "tool_call":
                call, name = need(data, "id", "a tool call"), need(data, "name", "a tool call")
                transcript.call(run, call, name, decoded(data.get("input")))
                if (child := f"{message.get('id')}$${call}") in names:
                    transcript.delegate(run, child, name)
            elif kind == "tool_result":
                _result(transcript, run, data)
            elif kind == "finish" and role == "assistant":
                _finish(transcript, run, data)
    # The cost covers sub-agents, and is 0 for a model without a price. Tokens cover only the last request.
    transcript.usage(UNNAMED, transcript.model, cost=total(root.get("cost")) or None)
    return transcript


def _result(transcript: Transcript, run: str, data: Record) -> None:
    call, output = need(data, "tool_call_id", "a tool result"), text(data, "content")
    name, args = data.get("name"), table(transcript.calls.get((run, call)), "args")
    ok = not data.get("is_error") and not (name == "bash" and _EXIT.search(output))
    transcript.result(run, call, output, "ok" if ok else "denied" if _REFUSAL.search(output) else "error")
    if name == "bash":
        transcript.load_printed(run, text(args, "command"), output, ok, text(args, "working_dir"))
    elif ok and name == "view":
        transcript.load_file(run, text(args, "file_path"))


def _finish(transcript: Transcript, run: str, data: Record) -> None:
    reason, title = data.get("reason"), text(data, "message")
    if reason in ("error", "canceled"):
        words = ": ".join(filter(None, (title, text(data, "details"))))
        transcript.fail(run, words or str(reason), _STATUSES.get(title.lower()))
    elif reason == "max_tokens":
        transcript.truncate(run)
    if not run:
        transcript.complete = reason != "tool_use"
