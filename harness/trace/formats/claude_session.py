"""A session that Claude Code saved under `~/.claude/projects`, with its sub-agents' files appended."""

import re
from pathlib import Path

from harness.trace.fields import Record, content_text, decoded, table, tables, text
from harness.trace.formats.claude_messages import DELEGATING_TOOLS, ClaudeTranscript
from harness.trace.tree import UNNAMED, Event, TraceError

_AGENT_ID = re.compile(r"^agentId: (\w+)", re.M)
_EDITOR_CONTEXT = re.compile(r"\A(?:<(ide_\w+)>.*?</\1>\s*)+(?=\S)", re.S)


def recognises(records: list[Record]) -> bool:
    return any(_is_message(record) and "sessionId" in record for record in records)


def companions(path: Path) -> list[Path]:
    """The files of its sub-agents. Claude Code 2.0 put those of all sessions beside the sessions' own."""
    below = sorted((path.with_suffix("") / "subagents").rglob("agent-*.jsonl"))
    if path.name.startswith("agent-") or not (beside := sorted(path.parent.glob("agent-*.jsonl"))):
        return below
    session = _session_in(path)
    return below + [other for other in beside if session and _session_in(other) == session]


def _session_in(path: Path) -> str:
    try:
        with path.open(encoding="utf-8", errors="replace") as file:
            return next(filter(None, (text(decoded(line), "sessionId") for line in file)), "")
    except OSError:
        return ""


def to_events(records: list[Record]) -> list[Event]:
    agents = _by_agent(records)
    if UNNAMED not in agents:
        raise TraceError("this is a sub-agent's part of a Claude Code session; give the session's own file")
    started = _started(agents)
    transcript = ClaudeTranscript()
    stack = [(UNNAMED, iter(agents.pop(UNNAMED)))]
    while stack:
        run, rest = stack[-1]
        if (message := next(rest, None)) is None:
            stack.pop()
        elif message["type"] == "user":
            transcript.user(run, message)
        else:
            transcript.assistant(run, message)
            children = [call for call in _calls(message) if started.get(call) in agents]
            for call in children:
                transcript.begin_child(call)
            stack += [(call, iter(agents.pop(started[call], []))) for call in reversed(children)]
    if totals := [record for record in records if record.get("type") == "cost-state"]:
        transcript.add_usage(table(totals[-1], "modelUsage"), totals[-1].get("totalCostUSD"))
    else:
        transcript.add_message_usage(output=True)
    events = _as_asked(transcript.checked())
    if all(event["type"] in ("prompt", "usage") for event in events):
        raise TraceError("the Claude Code session ends before the first reply")
    return events


def _by_agent(records: list[Record]) -> dict[str, list[Record]]:
    """Each agent's messages. Claude Code 1.0 names no sub-agent, so each is a chain of records from a prompt."""
    agents: dict[str, list[Record]] = {}
    chains: dict[str, str] = {}  # the agent of each record of a chain
    chain = "chain"
    for position, record in enumerate(records):
        agent = text(record, "agentId") if record.get("isSidechain") else UNNAMED
        if record.get("isSidechain") and not agent:
            parent = text(record, "parentUuid") or text(record, "logicalParentUuid")
            if not parent and record.get("type") == "user" and not _blocks(record, "tool_result"):
                chain = f"chain {position}"
            agent = chain = chains.get(parent, chain) if parent else chain
            chains[text(record, "uuid")] = agent
        if _is_message(record):
            agents.setdefault(agent, []).append(record)
    return agents


def _as_asked(events: list[Event]) -> list[Event]:
    """The events without what an editor put before a prompt, and without commands that no model answered."""
    kept = []
    for event, following in zip(events, [*events[1:], {"type": "usage"}], strict=False):
        if event["type"] == "prompt" and "run" not in event:
            if following["type"] in ("prompt", "usage") and event["text"].startswith(("/", "<bash-")):
                continue
            event["text"] = _EDITOR_CONTEXT.sub("", event["text"])
        kept.append(event)
    return kept


def _is_message(record: Record) -> bool:
    return record.get("type") in ("user", "assistant")


def _blocks(record: Record, kind: str) -> list[Record]:
    return [block for block in tables(record, "message", "content") if block.get("type") == kind]


def _calls(record: Record) -> dict[str, Record]:
    return {text(block, "id"): block for block in _blocks(record, "tool_use")}


def _started(agents: dict[str, list[Record]]) -> dict[str, str]:
    """The sub-agent that each call started: the one its result names, or else the one with its prompt."""
    messages = [record for records in agents.values() for record in records]
    calls = {call: block for record in messages for call, block in _calls(record).items()}
    delegating = {call: block for call, block in calls.items() if block.get("name") in DELEGATING_TOOLS}
    started: dict[str, str] = {}
    failed = set()
    for record in messages:
        for block in _blocks(record, "tool_result"):
            call = text(block, "tool_use_id")
            named = _AGENT_ID.findall(content_text(block, "content")) if call in delegating else []
            if agent := text(record, "toolUseResult", "agentId") or "".join(named[-1:]):
                started[call] = agent
            if block.get("is_error"):
                failed.add(call)
    for agent, records in agents.items():
        if agent and agent not in started.values():
            prompt = content_text(records[0], "message", "content")
            for call, block in sorted(delegating.items(), key=lambda item: item[0] in failed):
                if call not in started and table(block, "input").get("prompt") == prompt:
                    started[call] = agent
                    break
    return started
