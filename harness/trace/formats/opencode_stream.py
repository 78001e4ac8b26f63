"""What `opencode run --format json` prints. It has neither the prompt, the model nor a sub-agent's own steps.

The adapter finds those in OpenCode's database, and passes them as records of the same shape.
"""

import re

from harness.trace.formats.fields import Record, need, table, text, total
from harness.trace.formats.skill_reads import skill_at, skills_printed
from harness.trace.formats.transcript import Transcript
from harness.trace.tree import UNNAMED, Event

_KINDS = ("step_start", "step_finish", "tool_use", "text", "error")
_REFUSAL = re.compile(r"The user (?:rejected permission|has specified a rule)")


def recognises(records: list[Record]) -> bool:
    return any(record.get("type") in _KINDS and "sessionID" in record for record in records)


def to_events(records: list[Record]) -> list[Event]:
    return read(records).whole("OpenCode's stream")


def read(records: list[Record]) -> Transcript:
    transcript = Transcript()
    root = None
    refused = False
    for record in (record for record in records if record.get("type") in _KINDS):
        kind, part = record["type"], table(record, "part")
        session = need(record, "sessionID", f"a {kind} record")
        root = session if root is None else root
        run = UNNAMED if session == root else session
        if kind == "text":
            transcript.say(run, need(part, "text", "a text record"))
        elif kind == "tool_use":
            refused = _tool(transcript, run, part) == "denied"
        elif kind == "step_finish":
            _usage(transcript, run, part, text(record.get("model")))
        elif kind == "error":
            error, data = table(record, "error"), table(record, "error", "data")
            status = 401 if error.get("name") == "ProviderAuthError" else data.get("statusCode")
            transcript.fail(run, text(data.get("message")) or text(error.get("name")), status)
        if not run:  # nothing closes a good run but a step that asks for no more, or a refusal
            last_step = kind == "step_finish" and (part.get("reason") != "tool-calls" or refused)
            transcript.complete = kind == "error" or last_step
    return transcript


def _tool(transcript: Transcript, run: str, part: Record) -> str | None:
    """Add a call, and return its status if it has ended."""
    call, name = need(part, "callID", "a tool call"), need(part, "tool", "a tool call")
    state, args, facts = table(part, "state"), table(part, "state", "input"), table(part, "state", "metadata")
    if (run, call) in transcript.calls:  # some providers number the calls of each step afresh
        call = text(part.get("id"))
    transcript.call(run, call, name, args)
    if name == "task" and (child := text(facts.get("sessionId"))):
        transcript.delegate(run, child, text(args.get("subagent_type")))
    if need(state, "status", "a tool call") not in ("completed", "error"):
        return None
    output = text(state.get("output")) or text(state.get("error"))
    ok = state["status"] == "completed" and facts.get("exit") in (None, 0)
    status = "ok" if ok else "denied" if _REFUSAL.match(text(state.get("error"))) else "error"
    transcript.result(run, call, output, status)
    if name == "bash":
        transcript.load(
            run, *skills_printed(text(args.get("command")), output, ok, text(args.get("workdir")))
        )
    elif ok and name == "read":
        transcript.load(run, skill_at(text(args.get("filePath"))))
    elif ok and name == "skill":
        # It is asked for by the name in its front matter, which need not be its folder's.
        transcript.load(run, skill_at(f"{text(facts.get('dir'))}/SKILL.md") or text(args.get("name")))
    return status


def _usage(transcript: Transcript, run: str, part: Record, model: str) -> None:
    """OpenCode writes 0 for what the provider did not count, and for a model without a price."""
    tokens, cache = table(part, "tokens"), table(part, "tokens", "cache")
    transcript.usage(
        run,
        input_tokens=total(tokens.get("input"), cache.get("read"), cache.get("write")) or None,
        output_tokens=total(tokens.get("output"), tokens.get("reasoning")) or None,
        cost_usd=total(part.get("cost")) or None,
        model=model,
    )
