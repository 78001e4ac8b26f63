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
    cause: str
    retry: bool = False  # within this run; the next run tries again in any case
    hung: bool = False


def interpret(job: Job, done: JobResult, prompt: str) -> Observation | Unusable:
    """`prompt` is the job's as it may be stored."""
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
        observation = observe(_with_prompt(_adopted(events) if cut else events, prompt))
    except TraceError as error:
        return Unusable(f"its events do not form a trace: {error}")
    return Unusable(observation.error, retry=not cut) if observation.error and not loaded else observation


def _is_activity(event: Event) -> bool:
    if event.get("type") == "message":
        return bool(str(event.get("text")).strip())
    return event.get("type") not in _BOOKKEEPING


def _is_work(change: FileChange) -> bool:
    """A CLI that only starts up may touch a repository's index or leave a cache. A commit is the agent's own."""
    return not is_byproduct(change.path) or ".git/refs/" in change.path


def _adopted(events: list[Event]) -> list[Event]:
    """A stream that was cut may hold a child's events without the delegation that was still to come."""
    roots = sorted(find_roots(group_runs(events)), key=lambda run: run != UNNAMED)
    return [*events, *({"type": "delegate", "run": roots[0], "child": run} for run in roots[1:])]


def _with_prompt(events: list[Event], prompt: str) -> Tree:
    tree = build_tree(events) if events else Tree(UNNAMED, {UNNAMED: []})
    own = tree.runs[tree.root]
    if not any(event["type"] == "prompt" for event in own):
        own.insert(0, {"type": "prompt", "text": prompt})
    return tree
