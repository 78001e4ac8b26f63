"""What servers add to a trace: one name for each tool under every agent, and what each mock was asked."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from harness.adapters.protocol import Adapter
from harness.suite.mcp.mocks import MockAnswer
from harness.suite.mcp.servers import tool_name
from harness.trace.tree import UNNAMED, Event, find_roots, group_runs


def mock_call(server: str, tool: str, arguments: Mapping[str, Any], given: MockAnswer) -> Event:
    event = {"type": "mock_call", "name": tool_name(server, tool), "args": dict(arguments)}
    violation = {"violation": given.violation} if given.violation else {}
    return event | {"output": given.text, "error": given.error} | violation


def with_common_names(events: list[Event], tools: Iterable[tuple[str, str]], adapter: Adapter) -> list[Event]:
    """The events with each of these tools, given with its server, called `mcp__SERVER__TOOL`."""
    spelled = {adapter.mcp_tool_names.format(server=s, tool=t): tool_name(s, t) for s, t in sorted(tools)}
    common = {_loosely(name): one for name, one in spelled.items()} | spelled
    # Gemini cuts the middle out of a long name.
    common = {_loosely(f"{name[:30]}...{name[-30:]}"): one for name, one in spelled.items()} | common

    def renamed(call: Event) -> Event:
        name = str(call.get("name"))
        found = common.get(name) or common.get(_loosely(name))
        return call | {"name": found} if found else call

    return [renamed(event) if event.get("type") == "tool_call" else event for event in events]


def _loosely(name: str) -> str:
    """A name without the signs that some CLIs replace."""
    return re.sub(r"[^A-Za-z0-9]", "_", name)


def with_mock_calls(events: list[Event], calls: list[Event]) -> list[Event]:
    """The events with each of the mocks' `calls` behind its `tool_call`, or else at the end."""
    pending, found = list(calls), []
    for event in events:
        found.append(event)
        if event.get("type") == "tool_call":
            made = event.get("name"), event.get("args") or {}
            if call := next((one for one in pending if (one["name"], one["args"]) == made), None):
                pending.remove(call)
                found.append(call | _run_of(event.get("run")))
    roots = find_roots(group_runs(events)) if pending else []
    root = UNNAMED if UNNAMED in roots else next(iter(roots), UNNAMED)
    return [*found, *(call | _run_of(root) for call in pending)]


def _run_of(run: str | None) -> Event:
    return {"run": run} if run else {}
