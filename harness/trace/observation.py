"""The one extraction: what checks, judges and activation know of a trial, live or replayed."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from harness.trace.events import USAGE_FIELDS
from harness.trace.skill_loads import SkillNames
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


# A call is a list until its result and approval have come, because replay makes so many.
_OUTPUT, _STATUS, _GATED, _DECISION = map(Call._fields.index, ("output", "status", "gated", "decision"))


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
    calls: list[list[Any]] = []  # the fields of Call, filled in as results and approvals arrive
    by_id: dict[tuple[str, Any], list[Any]] = {}
    approvals: list[tuple[str, Event]] = []
    skills: list[str] = []
    totals: dict[str, Any] = {}
    prompt = model = None
    answer = ""
    for run, event in tree.walk():
        kind = event["type"]
        if kind == "tool_call":
            call = [event["name"], event.get("args") or {}, agents[run], run, None, None, False, None]
            by_id[run, event.get("id")] = call
            calls.append(call)
        elif kind == "tool_result":
            if answered := by_id.get((run, event.get("call"))):
                answered[_OUTPUT] = event.get("output")
                answered[_STATUS] = (event.get("status") or "ok").lower()
                answered[_GATED] = answered[_STATUS] == "denied"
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
    for run, event in approvals:  # last, since an approval may come before the calls that it names
        for call_id in event.get("calls", ()):
            if gated := by_id.get((run, str(call_id))):
                gated[_GATED], gated[_DECISION] = True, event.get("decision")
    # Usage is bookkeeping that tools print even after they fail.
    last = next((event for event in reversed(tree.runs[tree.root]) if event["type"] != "usage"), {})
    return Observation(
        prompt=prompt,
        answer=answer,
        calls=tuple([tuple.__new__(Call, call) for call in calls]),
        skills=SkillNames(skills),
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
