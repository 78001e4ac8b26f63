"""What `codex exec --json` prints. It has neither the prompt, the model nor a sub-agent's own steps."""

from harness.trace.formats import codex_items
from harness.trace.formats.fields import Record, need, require_one_run, table, text, total
from harness.trace.formats.transcript import Transcript, failure
from harness.trace.tree import UNNAMED, Event

_KINDS = ("thread.started", "turn.started", "item.completed", "turn.completed", "turn.failed")


def recognises(records: list[Record]) -> bool:
    return any(record.get("type") in _KINDS for record in records)


def to_events(records: list[Record]) -> list[Event]:
    require_one_run([record for record in records if record.get("type") == "thread.started"], "thread_id")
    return read(records).whole("Codex's stream")


def read(records: list[Record]) -> Transcript:
    transcript = Transcript()
    usage: Record = {}
    turn = 0
    for record in records:
        kind = record.get("type")
        if kind == "turn.started":
            transcript.complete, turn = False, turn + 1
        elif kind in ("item.started", "item.completed"):
            _item(transcript, table(record, "item"), turn, done=kind == "item.completed")
        elif kind == "error":  # only `turn.failed` is final
            transcript.retrying = failure(text(record.get("message")))
        elif kind in ("turn.completed", "turn.failed"):
            transcript.complete, transcript.retrying = True, None
            usage = table(record, "usage") or usage  # each is the total so far
            if kind == "turn.failed":
                transcript.fail(UNNAMED, text(table(record, "error").get("message")))
    transcript.usage(
        input_tokens=total(usage.get("input_tokens")), output_tokens=total(usage.get("output_tokens"))
    )
    return transcript


def _item(transcript: Transcript, item: Record, turn: int, *, done: bool) -> None:
    if need(item, "type", "an item") == "error":
        return  # a warning, such as one about its settings
    transcript.retrying = None
    if item["type"] == "agent_message" and done:
        transcript.say(UNNAMED, need(item, "text", "a message"))
    elif tool := codex_items.tool_of(item):
        if not (name := text(item.get("id"))) and not done:
            return  # nothing would match it to its end
        call = f"{turn}.{name or f'at-{len(transcript.calls)}'}"  # a resumed thread numbers its items afresh
        transcript.call(UNNAMED, call, *tool)
        if done:
            for child in codex_items.spawned(item):
                transcript.delegate(UNNAMED, child)
            codex_items.finish(transcript, UNNAMED, call, item)
