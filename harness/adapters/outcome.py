"""Whether a call gave data. Crashes, API errors, silent hangs and streams that form no trace do not."""

from typing import NamedTuple

from harness import limits
from harness.adapters.executor import Job, JobResult
from harness.store.trials import FileChange
from harness.trace.events import validate
from harness.trace.observation import Observation, observe
from harness.trace.tree import UNNAMED, Event, TraceError, Tree, build_tree, find_roots, group_runs
from harness.workspace.changes import cut_middle, is_byproduct

_BOOKKEEPING = ("prompt", "usage")


class Unusable(NamedTuple):
    """Why a call gave no data."""

    cause: str
    retry: bool = False  # within this run; the next run tries again in any case
    hung: bool = False


def interpret(job: Job, done: JobResult, prompt: str) -> Observation | Unusable:
    """What a call showed, or why it is no data. `prompt` is the job's, redacted."""
    reply = done.reply
    cut = reply.ending != "finished"
    loaded = any(e.get("type") == "skill_load" and e.get("skill") in job.stop_on for e in reply.events)
    if reply.error and not loaded:  # a load is all that an activation trial is for, whatever follows it
        return Unusable(reply.error, retry=not reply.permanent and not cut)
    if not any(map(_is_work, done.changes)) and not any(map(_is_activity, reply.events)):
        if reply.ending == "timeout":
            return Unusable(f"timed out after {job.timeout:g} s with no activity", hung=True)
        return Unusable("it ended without an answer or any other activity", retry=not cut)
    try:
        events = [validate(event) for event in reply.events]
        if reply.ending == "flooded":
            events = [
                e | {"text": cut_middle(e["text"], limits.MB)} if e["type"] == "message" else e
                for e in events
            ]
        observation = observe(_with_prompt(_with_delegations(events) if cut else events, prompt))
    except TraceError as error:
        return Unusable(f"its events do not form a trace: {error}")
    return Unusable(observation.error, retry=not cut) if observation.error and not loaded else observation


def _is_activity(event: Event) -> bool:
    if event.get("type") == "message":
        return bool(str(event.get("text")).strip())
    return event.get("type") not in _BOOKKEEPING


def _is_work(change: FileChange) -> bool:
    """Whether a change shows activity. A commit does; an index or a cache that start-up touches does not."""
    return not is_byproduct(change.path) or ".git/refs/" in change.path


def _with_delegations(events: list[Event]) -> list[Event]:
    """The events of a stream that was cut, with the delegations that were still to come."""
    roots = sorted(find_roots(group_runs(events)), key=lambda run: run != UNNAMED)
    return [*events, *({"type": "delegate", "run": roots[0], "child": run} for run in roots[1:])]


def _with_prompt(events: list[Event], prompt: str) -> Tree:
    tree = build_tree(events) if events else Tree(UNNAMED, {UNNAMED: []})
    own = tree.runs[tree.root]
    if not any(event["type"] == "prompt" for event in own):
        own.insert(0, {"type": "prompt", "text": prompt})
    return tree
