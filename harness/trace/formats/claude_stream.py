"""What `claude -p --output-format stream-json --verbose` prints."""

from harness.trace.fields import Record, table, tables, text, texts
from harness.trace.formats.claude_messages import ClaudeTranscript
from harness.trace.transcript import Transcript, failure
from harness.trace.tree import UNNAMED, Event, TraceError

QUESTION_TOOL = "AskUserQuestion"
_KINDS = ("system", "assistant", "user", "result")


def recognises(records: list[Record]) -> bool:
    return any(
        (record.get("type") == "system" and record.get("subtype") == "init")
        or (record.get("type") in _KINDS and "session_id" in record)
        or (record.get("type") == "result" and "is_error" in record and "subtype" in record)
        for record in records
    )


def to_events(records: list[Record]) -> list[Event]:
    return read(records).whole("Claude Code's stream")


def read(records: list[Record]) -> Transcript:
    transcript = ClaudeTranscript()
    results = [record for record in records if record.get("type") == "result"]
    denials = [denial for result in results for denial in tables(result, "permission_denials")]
    transcript.denied |= {text(denial, "tool_use_id") for denial in denials}
    is_unanswered = stopped_at_question(records)
    asked = [at for at, record in enumerate(records) if record.get("type") == "control_request"]
    for record in records[: asked[-1]] if is_unanswered and asked else records:
        kind = record.get("type")
        if kind == "system":
            _system(transcript, record)
        elif kind in ("assistant", "user"):
            if run := text(record, "parent_tool_use_id"):
                transcript.begin_child(run, text(record, "subagent_type"))
            if kind == "user":
                transcript.user(run, record)
            else:
                transcript.assistant(run, record)
                transcript.retrying = None
    if is_unanswered:
        transcript.complete, transcript.retrying = True, None
    elif results and not _ends_within_a_turn(records):
        _close(transcript, results[-1])
    if results and "modelUsage" in results[-1]:
        transcript.add_usage(table(results[-1], "modelUsage"), results[-1].get("total_cost_usd"))
    else:
        transcript.add_message_usage(output=False)
    return transcript


def stopped_at_question(records: list[Record]) -> bool:
    """Whether it was stopped at a question that nobody answered, which it reports as an error."""
    result = next((record for record in reversed(records) if record.get("type") == "result"), {})
    last = [text(denial, "tool_name") for denial in tables(result, "permission_denials")]
    return result.get("subtype") == "error_during_execution" and QUESTION_TOOL in last


def _ends_within_a_turn(records: list[Record]) -> bool:
    """Whether the user said something more after the last result."""
    marks = (
        record for record in reversed(records) if record.get("type") == "result" or record.get("isReplay")
    )
    return next(marks).get("type") == "user"


def _system(transcript: ClaudeTranscript, record: Record) -> None:
    subtype = record.get("subtype")
    if subtype == "init" and isinstance(record.get("skills"), list):
        transcript.offered = tuple(texts(record["skills"]))
    elif subtype == "permission_denied":
        transcript.denied.add(text(record, "tool_use_id"))
    elif subtype == "api_retry":
        transcript.retrying = failure(text(record, "error"), record.get("error_status"))


def _close(transcript: ClaudeTranscript, result: Record) -> None:
    transcript.complete, transcript.retrying = True, None
    if not isinstance(result.get("is_error"), bool):
        raise TraceError('the result has no "is_error"')
    own = [event for event in transcript.events if "run" not in event]
    words = text(result, "result")
    # An API failure's subtype is "success".
    if result["is_error"] or result.get("subtype", "success") != "success":
        if own and own[-1]["type"] == "message" and own[-1]["text"] == words:
            transcript.retract(own[-1])
        if not own or own[-1]["type"] != "error":
            cause = words or "; ".join(texts(result, "errors")) or text(result, "subtype")
            transcript.fail(UNNAMED, cause, result.get("api_error_status"))
    else:
        transcript.conclude(words)
