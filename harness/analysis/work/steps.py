"""A trace as the steps that a reader follows. A call and its result are one step."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from harness.adapters.program import plain_text
from harness.files import encode
from harness.trace.events import validate
from harness.trace.tree import UNNAMED, Event, TraceError, Tree, build_tree, find_roots, group_runs
from harness.wording import one_line

_TITLE_CHARS = 160
_CALLED_WRONGLY = "called wrongly"
Role = Literal["words", "work", "arguments", "output"]  # in the order in which they are worth their room


class LabelledText(NamedTuple):
    role: Role
    label: str
    text: str
    is_diff: bool = False


@dataclass
class Step:
    kind: str  # prompt, message, call, sub-agent, skill, error, or an event's own type
    name: str = ""  # of the tool or sub-agent
    title: str = ""  # one line
    status: str = ""
    depth: int = 0  # of the sub-agent that took it
    parts: list[LabelledText] = field(default_factory=list)


def plain(value: Any) -> str:
    """A value for reading: without a terminal's colour codes, and with no string escaped as in JSON."""
    if isinstance(value, str):
        return plain_text(encode(value)) if "\x1b" in value else value
    if isinstance(value, dict) and value:
        return "\n".join(_under(f"{name}:", item) for name, item in value.items())
    if isinstance(value, list) and value:
        return "\n".join("- " + plain(item).replace("\n", "\n  ") for item in value)
    return json.dumps(value, default=str)


def _under(head: str, value: Any) -> str:
    words = plain(value)
    is_block = "\n" in words or (isinstance(value, dict | list) and value)
    return f"{head}\n  " + words.replace("\n", "\n  ") if is_block else f"{head} {words}"


def title_of(words: str) -> str:
    """One short line. A long one loses its middle, since the end of a path says the most."""
    half = _TITLE_CHARS // 2
    ends = words if len(words) < 8 * half else f"{words[: 4 * half]} … {words[-4 * half :]}"
    line = one_line(ends)
    return line if len(line) <= _TITLE_CHARS else f"{line[:half]} … {line[-half:]}"


def steps_of(tree: Tree) -> list[Step]:
    steps, depths = [], {tree.root: 0}
    waiting: dict[tuple[str, str], Step] = {}
    last: Event = {}
    for run, event in tree.walk():
        kind, before, last = event["type"], last, event
        if kind == "usage":
            continue
        if kind == "mock_call":  # a mocked server's own account, which follows the agent's if there is one
            if before.get("type") != "tool_call" or before["name"] != event.get("name"):
                steps.append(_call_of_mock(event, depths[run]))
            if violation := event.get("violation"):
                steps[-1].status = _CALLED_WRONGLY
                steps[-1].parts.append(LabelledText("words", "what the mock expected", plain(violation)))
            continue
        if kind == "tool_result" and (call := waiting.pop((run, str(event.get("call"))), None)):
            if call.status != _CALLED_WRONGLY:
                call.status = title_of(plain(event.get("status") or "ok"))
            call.parts.append(LabelledText("output", "result", plain(event.get("output") or "")))
            continue
        step = _step(event)
        step.depth = depths[run]
        if kind == "tool_call":
            waiting[run, str(event.get("id"))] = step
        elif kind == "delegate":
            depths.setdefault(event["child"], step.depth + 1)
            step.status = "" if event["child"] in tree.runs else "missing from the trace"
        steps.append(step)
    return steps


def steps_until_failure(events: list[Any]) -> list[Step]:
    """The steps of an attempt that broke off, whose sub-agents may lack the events that started them."""
    try:
        valid = [validate(event) for event in events]
        first, *others = sorted(find_roots(group_runs(valid)), key=lambda run: run != UNNAMED) or [UNNAMED]
        starts = ({"type": "delegate", "run": first, "child": run} for run in others)
        return steps_of(build_tree([*valid, *starts]))
    except TraceError:
        return []


def _call_of_mock(event: Event, depth: int) -> Step:
    step = _step(event | {"type": "tool_call", "name": plain(event.get("name"))})
    step.status, step.depth = "error" if event.get("error") else "ok", depth
    step.parts.append(LabelledText("output", "result", plain(event.get("output") or "")))
    return step


def _first_text(value: Any) -> str:
    """The first thing that nested arguments hold, such as the question in a list of questions."""
    while isinstance(value, dict | list) and value:
        value = next(iter(value.values() if isinstance(value, dict) else value))
    return "" if isinstance(value, dict | list) else plain(value)


def _step(event: Event) -> Step:
    kind = event["type"]
    if kind == "tool_call":
        args = event.get("args") or {}
        named = args.items() if isinstance(args, dict) else [("arguments", args)]
        parts = [LabelledText("arguments", str(name), plain(value)) for name, value in named]
        # What a call writes is long, and its path or command says more.
        brief = [part.text for part in parts if "\n" not in part.text] or [_first_text(args)]
        return Step("call", title_of(event["name"]), title_of(" · ".join(brief)), "no result", parts=parts)
    if kind == "delegate":
        return Step("sub-agent", title_of(plain(event.get("agent") or event["child"])))
    if kind == "skill_load":
        return Step("skill", title=title_of(event["skill"]))
    if kind in ("prompt", "message", "error"):
        words = plain(event.get("message" if kind == "error" else "text") or "")
        name = "simulated" if kind == "prompt" and event.get("source") == "user" else ""
        return Step(kind, name, title_of(words), parts=[LabelledText("words", "", words)])
    rest = {name: value for name, value in event.items() if name != "type"}
    words = plain(rest) if rest else ""
    return Step(
        title_of(kind), "", title_of(words), parts=[LabelledText("output", "", words)] if words else []
    )
