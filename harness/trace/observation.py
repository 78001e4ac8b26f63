"""The one extraction: what checks, judges and activation know of a trial, live or replayed."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from harness.trace.events import USAGE_FIELDS
from harness.trace.tree import Event, Tree

ROOT = "root"


class Call(NamedTuple):
    """One tool call, by the root agent or by a sub-agent."""

    name: str
    args: Any
    by: str  # "root", or the sub-agent's name
    run: str
    output: Any = None
    status: str | None = None  # "ok", "error", "denied", or None without a result
    gated: bool = False
    decision: str | None = None  # of the approval that names it


class Usage(NamedTuple):
    """Totals over all runs. None is unknown, which is not zero."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


@dataclass(frozen=True)
class Observation:
    """What one trace shows."""

    prompt: str | None
    answer: str  # the root's last message
    calls: tuple[Call, ...]
    skills: tuple[str, ...]  # loaded, in order
    agents: dict[str, str]  # each run's agent
    usage: Usage
    model: str | None  # as the tool reported it
    error: str | None
    missing: tuple[str, ...]  # children that were delegated to but are not in the trace
    tree: Tree

    @property
    def events(self) -> list[Event]:
        """The flat stream. Each event says `by` whom."""
        return [{**event, "run": run, "by": self.agents[run]} for run, event in self.tree.walk()]

    @property
    def crew(self) -> bool:
        return len(self.agents) > 1


def observe(tree: Tree) -> Observation:
    agents = {tree.root: ROOT}
    made: list[tuple[str, Event]] = []  # each call's run and event
    positions: dict[tuple[str, Any], int] = {}  # in `made`, by run and id
    results: dict[int, Event] = {}
    approvals: list[tuple[str, Event]] = []
    skills: list[str] = []
    totals: dict[str, Any] = {}
    prompt = model = None
    answer = ""
    for run, event in tree.walk():
        kind = event["type"]
        if kind == "tool_call":
            positions[run, event.get("id")] = len(made)
            made.append((run, event))
        elif kind == "tool_result":
            if (position := positions.get((run, event.get("call")))) is not None:
                results[position] = event
        elif kind == "approval":
            approvals.append((run, event))
        elif kind == "delegate":
            agents.setdefault(event["child"], str(event.get("agent") or event["child"]))
        elif kind == "skill_load":
            skills.append(event["skill"])
        else:
            if kind == "usage":
                for key in USAGE_FIELDS:
                    if event.get(key) is not None:
                        totals[key] = totals.get(key, 0) + event[key]
            if run == tree.root:
                if kind == "message":
                    answer = event["text"]
                elif kind == "prompt" and prompt is None:
                    prompt = event["text"]
                if isinstance(event.get("model"), str):
                    model = event["model"]
    decisions = {  # last, since an approval may come before the calls that it names
        positions.get((run, str(call))): event.get("decision")
        for run, event in approvals
        for call in event.get("calls", ())
    }
    calls = []
    for position, (run, event) in enumerate(made):
        output = status = None
        if result := results.get(position):
            output, status = result.get("output"), (result.get("status") or "ok").lower()
        args, gated = event.get("args") or {}, status == "denied" or position in decisions
        calls.append(
            Call(event["name"], args, agents[run], run, output, status, gated, decisions.get(position))
        )
    # Usage is bookkeeping that tools print even after they fail.
    last = next((event for event in reversed(tree.runs[tree.root]) if event["type"] != "usage"), {})
    return Observation(
        prompt=prompt,
        answer=answer,
        calls=tuple(calls),
        skills=tuple(skills),
        agents=agents,
        usage=Usage(**totals),
        model=model,
        error=str(last.get("message") or "unknown error") if last.get("type") == "error" else None,
        missing=tuple(run for run in agents if run not in tree.runs),
        tree=tree,
    )


def unusable(observation: Observation) -> str | None:
    """Why a trace that was recorded elsewhere would have been no data in a live run, or is incomplete."""
    if observation.error:
        return f"it ends in an error: {observation.error}"
    if observation.missing:
        return lacking(observation)
    if all(event["type"] in ("prompt", "usage") for event in observation.tree.runs[observation.tree.root]):
        return "it holds no answer or any other activity"
    return None


def lacking(observation: Observation) -> str:
    return f'the trace is incomplete: the sub-agent run "{observation.missing[0]}" is missing'
