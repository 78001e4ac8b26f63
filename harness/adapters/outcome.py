"""Deciding whether a call gave data."""

from functools import partial
from typing import NamedTuple

from harness import limits
from harness.adapters.jobs import Job, JobResult
from harness.adapters.protocol import Reply
from harness.execution.exhaustion import giving_back
from harness.store.file_changes import FileChange
from harness.trace.events import validate
from harness.trace.observation import Observation, observe
from harness.trace.skill_loads import has_loaded
from harness.trace.tree import UNNAMED, Event, TraceError, Tree, build_tree, with_delegations
from harness.trace.turns import begins_later_turn
from harness.wording import cut_middle
from harness.workspace.changes import is_byproduct


class Unusable(NamedTuple):
    """Why a call gave no data."""

    cause: str
    retry: bool = False  # within this run; the next run tries again in any case
    hung: bool = False


def interpret(job: Job, done: JobResult, prompt: str) -> Observation | Unusable:
    """What a call showed, or why it is no data. `prompt` is the job's, redacted."""
    reply = done.reply
    cut = reply.ending != "finished"
    loaded = has_loaded(reply.events, job.stop_on)
    if done.exchange.user_failure and not loaded:
        return Unusable(done.exchange.user_failure)
    if reply.error and not loaded:  # a load is all that an activation trial is for, whatever follows it
        return Unusable(reply.error, retry=not reply.permanent and not cut)
    if not any(map(is_work, done.changes)) and not any(map(_is_activity, reply.events)):
        if reply.ending == "timeout":
            return Unusable(f"timed out after {job.timeout:g} s with no activity", hung=True)
        return Unusable("it ended without an answer or any other activity", retry=not cut)
    try:
        observation = giving_back(partial(_observed, reply, prompt))
    except TraceError as error:
        return Unusable(f"its events do not form a trace: {error}")
    return Unusable(observation.error, retry=not cut) if observation.error and not loaded else observation


def _observed(reply: Reply, prompt: str) -> Observation:
    events = [validate(event) for event in reply.events]
    if reply.ending == "flooded":
        for message in (event for event in events if event["type"] == "message"):
            message["text"] = cut_middle(message["text"], limits.MB)
    return observe(_with_prompt(events if reply.ending == "finished" else with_delegations(events), prompt))


def _is_activity(event: Event) -> bool:
    if event.get("type") == "message":
        return bool(str(event.get("text")).strip())
    return event.get("type") not in ("prompt", "usage")


def is_work(change: FileChange) -> bool:
    """Whether a change shows activity. A commit does; an index or a cache that start-up touches does not."""
    return not is_byproduct(change.path) or ".git/refs/" in change.path


def _with_prompt(events: list[Event], prompt: str) -> Tree:
    tree = build_tree(events) if events else Tree(UNNAMED, {UNNAMED: []})
    own = tree.runs[tree.root]
    if not any(event["type"] == "prompt" and not begins_later_turn(event) for event in own):
        own.insert(0, {"type": "prompt", "text": prompt})
    return tree
