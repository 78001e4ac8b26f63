"""What `opencode run --format json` prints. It has neither the prompt, the model nor a sub-agent's own steps.

The adapter finds those in OpenCode's database, and passes them as records of the same shape.
"""

import re

from harness.trace.fields import Record, error_text, need, table, text, total
from harness.trace.skill_loads import skill_at
from harness.trace.transcript import Transcript
from harness.trace.tree import UNNAMED, Event

_KINDS = ("step_start", "step_finish", "tool_use", "text", "error")
_REFUSAL = re.compile(r"The user (?:rejected permission|has specified a rule)")


def recognises(records: list[Record]) -> bool:
    return any(
        record.get("type") in _KINDS and ("sessionID" in record or table(record, "part"))
        for record in records
    )


def to_events(records: list[Record]) -> list[Event]:
    # A file that marks its steps shows by an open one that it was cut.
    stepless = not any(record.get("type") in ("step_start", "step_finish") for record in records)
    return read(records, ended=stepless).whole("OpenCode's stream")


def read(records: list[Record], *, ended: bool = False) -> Transcript:
    """The transcript of a stream. With `ended` nothing was cut off, so closing text is the answer."""
    transcript = Transcript()
    root = ""
    refused = False
    for record in (record for record in records if record.get("type") in _KINDS):
        kind, part = record["type"], table(record, "part")
        session = text(record, "sessionID")
        root = root or session
        run = UNNAMED if session in (root, "") else session
        if kind == "text":
            transcript.say(run, need(part, "text", "a text record"))
        elif kind == "tool_use":
            refused = _tool(transcript, run, part) == "denied"
        elif kind == "step_finish":
            _usage(transcript, run, part, text(record, "model"))
            if part.get("reason") == "length":
                transcript.truncate(run)
        elif kind == "error":
            error, data = table(record, "error"), table(record, "error", "data")
            status = 401 if error.get("name") == "ProviderAuthError" else data.get("statusCode")
            transcript.fail(run, text(data, "message") or error_text(record) or text(error, "name"), status)
        if not run:  # nothing closes a good run but a step that asks for no more, or a refusal
            last_step = kind == "step_finish" and (part.get("reason") != "tool-calls" or refused)
            transcript.complete = kind == "error" or last_step or (ended and kind == "text")
    return transcript


def _tool(transcript: Transcript, run: str, part: Record) -> str | None:
    """Add a call, and return its status if it has ended."""
    call, name = text(part, "callID"), need(part, "tool", "a tool call")
    state, args, facts = table(part, "state"), table(part, "state", "input"), table(part, "state", "metadata")
    if not call or (run, call) in transcript.calls:  # some providers number the calls of each step afresh
        call = text(part, "id") or f"at-{len(transcript.calls)}"
    transcript.call(run, call, name, args)
    unseen = f"subagent-{call}" if state.get("status") == "completed" else ""  # the trace must show the gap
    if name == "task" and (child := text(facts, "sessionId") or unseen):
        transcript.delegate(run, child, text(args, "subagent_type"))
    if need(state, "status", "a tool call") not in ("completed", "error"):
        return None
    output = text(state, "output") or text(state, "error")
    ok = state["status"] == "completed" and facts.get("exit") in (None, 0)
    status = "ok" if ok else "denied" if _REFUSAL.match(text(state, "error")) else "error"
    transcript.result(run, call, output, status)
    if name == "bash":
        transcript.load_printed(run, text(args, "command"), output, ok, text(args, "workdir"))
    elif ok and name == "read":
        transcript.load_file(run, text(args, "filePath"))
    elif ok and name == "skill":
        # It is asked for by the name in its front matter, which need not be its folder's.
        transcript.load(run, skill_at(f"{text(facts, 'dir')}/SKILL.md") or text(args, "name"))
    return status


def _usage(transcript: Transcript, run: str, part: Record, model: str) -> None:
    """Add a step's usage. OpenCode writes 0 for what was not counted, and for a model without a price."""
    tokens, cache = table(part, "tokens"), table(part, "tokens", "cache")
    given = total(tokens.get("input"), cache.get("read"), cache.get("write"))
    written = total(tokens.get("output"), tokens.get("reasoning"))
    transcript.usage(run, model, given or None, written or None, total(part.get("cost")) or None)
