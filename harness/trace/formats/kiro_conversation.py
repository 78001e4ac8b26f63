"""A conversation of kiro-cli's older engine, as its session database and `/chat save` hold it."""

import json

from harness.trace.fields import Record, need, table, tables, text
from harness.trace.transcript import Transcript
from harness.trace.tree import UNNAMED, TraceError

DELEGATING_TOOLS = ("subagent", "use_subagent", "agent_crew", "delegate", "invoke_sub_agent")


def recognises(records: list[Record]) -> bool:
    return len(records) == 1 and "conversation_id" in records[0] and "history" in records[0]


def delegates(tool: str, args: Record) -> bool:
    only_asks = args.get("command") == "ListAgents" or args.get("operation") in ("list", "status")
    return tool in DELEGATING_TOOLS and not only_asks


def output_text(blocks: object) -> str:
    """A tool's output, which is a list of {"Text": ...} and {"Json": ...}."""
    return "\n".join(
        text(block, "Text") or text(block, "Json", "stdout") or json.dumps(block) for block in tables(blocks)
    )


def read(conversation: Record, folder: str = "skills") -> Transcript:
    """The transcript of a conversation. It has no usage: its sizes are bytes, and its cost is credits."""
    if not isinstance(conversation.get("history"), list):
        raise TraceError('the conversation has no "history"')
    transcript, model = Transcript(folder), text(conversation, "model_info", "model_id")
    for entry in conversation["history"]:
        if isinstance(entry, list):  # the oldest versions store pairs
            entry = dict(zip(("user", "assistant"), entry, strict=False))
        _user(transcript, table(entry, "user", "content"))
        assistant = table(entry, "assistant")
        if not assistant.keys() & {"Response", "ToolUse"}:
            raise TraceError("a turn of the conversation has neither a response nor a tool use")
        turn = table(assistant, "Response") or table(assistant, "ToolUse")
        transcript.say(UNNAMED, text(turn, "content"))
        for use in tables(turn, "tool_uses"):
            call, name = need(use, "id", "a tool use"), need(use, "name", "a tool use")
            transcript.call(UNNAMED, call, name, table(use, "args"))
            if delegates(name, table(use, "args")):  # what the sub-agent did is not stored
                transcript.add(UNNAMED, "delegate", child=f"subagent-{call}")
        transcript.complete = "Response" in assistant
        model = text(entry, "request_metadata", "model_id") or model
    _user(transcript, table(conversation, "next_message", "content"))
    if transcript.events:
        transcript.usage(UNNAMED, model)
    return transcript


def _user(transcript: Transcript, content: Record) -> None:
    if prompt := text(content, "Prompt", "prompt"):
        transcript.add(UNNAMED, "prompt", text=prompt)
    for kind in ("ToolUseResults", "CancelledToolUses"):
        for result in tables(content, kind, "tool_use_results"):
            call, output = need(result, "tool_use_id", "a tool result"), output_text(result.get("content"))
            failed = text(result, "status").lower() == "error"
            status = "denied" if kind == "CancelledToolUses" else "error" if failed else "ok"
            transcript.result_with_loads(UNNAMED, call, output, status)
