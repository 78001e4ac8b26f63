"""What `claude -p --output-format stream-json --verbose` prints."""

from harness.trace.formats.claude_messages import Conversation
from harness.trace.formats.fields import Record, require_one_run, table, tables, text, texts
from harness.trace.formats.transcript import Transcript, failure
from harness.trace.tree import UNNAMED, Event, TraceError

_KINDS = ("system", "assistant", "user", "result")


def recognises(records: list[Record]) -> bool:
    return any(
        _opens(record)
        or (record.get("type") in _KINDS and "session_id" in record)
        or (record.get("type") == "result" and "is_error" in record and "subtype" in record)
        for record in records
    )


def _opens(record: Record) -> bool:
    return record.get("type") == "system" and record.get("subtype") == "init"


def to_events(records: list[Record]) -> list[Event]:
    require_one_run(list(filter(_opens, records)), "session_id")
    return read(records).whole("Claude Code's stream")


def read(records: list[Record]) -> Transcript:
    conversation = Conversation()
    transcript = conversation.transcript
    results = [record for record in records if record.get("type") == "result"]
    denials = [denial for result in results for denial in tables(result.get("permission_denials"))]
    conversation.denied |= {text(denial.get("tool_use_id")) for denial in denials}
    for record in records:
        kind = record.get("type")
        if kind == "system":
            _system(conversation, record)
        elif kind in ("assistant", "user"):
            if run := text(record.get("parent_tool_use_id")):
                conversation.delegate(run, text(record.get("subagent_type")))
            if kind == "user":
                conversation.user(run, record)
            else:
                conversation.assistant(run, record)
                transcript.retrying = None
    if results:
        _close(conversation, results[-1])
    else:
        conversation.add_message_usage(output=False)
    return transcript


def _system(conversation: Conversation, record: Record) -> None:
    subtype = record.get("subtype")
    if subtype == "init" and isinstance(record.get("skills"), list):
        conversation.transcript.offered = tuple(texts(record["skills"]))
    elif subtype == "permission_denied":
        conversation.denied.add(text(record.get("tool_use_id")))
    elif subtype == "api_retry":
        conversation.transcript.retrying = failure(text(record.get("error")), record.get("error_status"))


def _close(conversation: Conversation, result: Record) -> None:
    transcript = conversation.transcript
    transcript.complete, transcript.retrying = True, None
    if not isinstance(result.get("is_error"), bool):
        raise TraceError('the result has no "is_error"')
    own = [event for event in transcript.events if "run" not in event]
    words = text(result.get("result"))
    # An API failure's subtype is "success".
    if result["is_error"] or result.get("subtype", "success") != "success":
        if own and own[-1]["type"] == "message" and own[-1]["text"] == words:
            transcript.retract(own[-1])
        if not own or own[-1]["type"] != "error":
            cause = words or "; ".join(texts(result.get("errors"))) or text(result.get("subtype"))
            transcript.fail(UNNAMED, cause, result.get("api_error_status"))
    else:
        transcript.conclude(words)
    if "modelUsage" in result:
        conversation.add_usage(table(result, "modelUsage"), result.get("total_cost_usd"))
    else:
        conversation.add_message_usage(output=False)
