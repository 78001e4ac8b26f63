"""The earliest sessions of Codex: a bare header, then the model's items with nothing around them."""

from harness.trace.fields import Record, content_text

_NOT_TYPED = ("<user_instructions>", "<environment_context>")


def recognises(records: list[Record]) -> bool:
    header = records[0] if records else {}
    is_header = "type" not in header and {"id", "timestamp"} <= header.keys()
    return is_header and any(record.get("type") == "message" and "role" in record for record in records)


def wrapped(records: list[Record]) -> list[Record]:
    """The records as later versions write them."""
    later: list[Record] = [{"type": "session_meta", "payload": records[0]}]
    for item in records[1:]:
        later.append({"type": "response_item", "payload": item})
        if item.get("role") == "user" and not (words := content_text(item, "content")).startswith(_NOT_TYPED):
            later.append({"type": "event_msg", "payload": {"type": "user_message", "message": words}})
    return later
