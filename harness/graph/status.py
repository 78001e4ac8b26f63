"""Where a definition stands before a run: current, or what is missing and why."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.graph.check_inputs import notes_on_checks
from harness.graph.identity import HASH_NAMES, Drift, drift, identity_fields, inputs_of
from harness.graph.nodes.judgment import JudgmentNode
from harness.graph.nodes.node import Node
from harness.graph.plan import Plan, Rounds, Slot, missing, nodes_of
from harness.graph.upgrades import with_todays_names
from harness.store.failures import find_failures
from harness.store.last_verdict import LastVerdict, find_last_verdict

_NOT_MADE = "it has not been made yet"
_CAUSES_NAMED = 2


class PlanStatus(NamedTuple):
    states: list[str]  # CURRENT, NEW, INCOMPLETE, SKIP or ERROR, or kinds of drift
    reasons: Sequence[str] = ()
    calls: Sequence[Node] = ()  # what a run would try; for an adaptive one, at most
    stored: int = 0  # nodes


def status_of(rounds: Rounds, plan: Plan, *, retry_errors: bool = False) -> PlanStatus:
    if not plan.runs:
        return PlanStatus(["SKIP" if plan.skip else "ERROR"], [plan.skip or plan.error or ""])
    last = _last_verdict(plan)
    excused = _excused(plan, last)
    progress = rounds.progress(plan, excused.__contains__)
    slots = plan.upto(progress.rounds) if progress.stopped else plan.slots
    lacking = missing(slots)
    waiting = {} if retry_errors else {node: cause for node in lacking if (cause := node.held_back())}
    calls = [node for node in lacking if waiting.keys().isdisjoint((node, *node.needs))]
    stored = len(nodes_of(slots)) - len(lacking)
    reasons = [f"{len(waiting)} trial(s) not counted: {next(iter(waiting.values()))}"] if waiting else []
    reasons += _passed_over(lacking)
    error = last.reason if last else None

    if blocked := list(dict.fromkeys(slot.blocked for slot in slots if slot.blocked)):
        return PlanStatus(["ERROR"], blocked, calls, stored)
    if excused.keys() >= set(lacking):
        if error and not lacking and not _drifts(plan, last):
            return PlanStatus(["ERROR"], [f"no call would mend it: {error}"], calls, stored)
        judges = ", ".join(sorted({excused[node] for node in lacking}))
        owed = [f"{len(lacking)} judgments owed by {judges}"] if judges else []
        owed += notes_on_checks(plan.definition, last.inputs) if last else []
        return PlanStatus(["CURRENT"], owed, calls, stored)
    if drifts := [change for change in _drifts(plan, last) if change.group != "sample"]:
        kinds = list(dict.fromkeys(change.kind for change in drifts))
        return PlanStatus(kinds, [*map(str, drifts), *reasons], calls, stored)
    if failure := next(filter(None, (_last_failure(node) for node in lacking if stored or last)), None):
        reasons.append(f"last failure: {failure}")
    elif error and not waiting:
        reasons.append(f"last time: {error}")
    return PlanStatus(["INCOMPLETE" if last or _has_begun(plan, slots) else "NEW"], reasons, calls, stored)


def _passed_over(lacking: Sequence[Node]) -> list[str]:
    """For each kind of work, how many stored records do not count, and the first reasons."""
    lines = []
    for kind in dict.fromkeys(node.kind for node in lacking):
        if causes := [node.passed_over for node in lacking if node.kind == kind and node.passed_over]:
            named = "; ".join(list(dict.fromkeys(causes))[:_CAUSES_NAMED])
            lines.append(f"{len(causes)} stored {kind}(s) not counted: {named}")
    return lines


def _excused(plan: Plan, last: LastVerdict | None) -> dict[Node, str]:
    """The missing judgments that a verdict can do without, with their judges' names.

    A judge that is absent, or was dead last time, leaves a verdict all the same if another scored the trial.
    """
    silent = last.silent if last and last.status in ("PASS", "FAIL") else ()
    excused: dict[Node, str] = {}
    for slot in (slot for slot in plan.slots if slot.trial and slot.trial.is_stored()):
        judgments = [node for node in slot.readers if isinstance(node, JudgmentNode)]
        lacking = [node for node in judgments if not node.is_stored()]
        if len(lacking) < len(judgments):
            excused |= {n: n.label for n in lacking if n.label in silent or n.endpoint.tool.absent()}
    return excused


def _has_begun(plan: Plan, slots: Sequence[Slot]) -> bool:
    """Whether any stored trial was made for this definition, and is not merely shared with another."""
    records = (slot.trial.record for slot in slots if slot.trial)
    return any(record and record.head.origin.definition == plan.entry.id for record in records)


def _last_verdict(plan: Plan) -> LastVerdict | None:
    return find_last_verdict(plan.project.store, plan.entry.id, plan.project.settings.adapter)


def _last_failure(node: Node) -> str | None:
    return next((record.head.cause for record in reversed(find_failures(node.project.store, node.key))), None)


def _drifts(plan: Plan, last: LastVerdict | None) -> list[Drift]:
    project = plan.project
    if not last:
        return []
    return drift(
        with_todays_names(plan, last.inputs), inputs_of(project, plan), project.settings.tool_version
    )


def why_missing(plan: Plan, node: Node | None = None) -> str:
    """What `doit info` says of a task that must run: which hashes changed since the last verdict, and why."""
    if not plan.runs:
        return plan.skip or plan.error or _NOT_MADE
    drifts = _drifts(plan, _last_verdict(plan))
    now = identity_fields(plan.project, inputs_of(plan.project, plan))
    reasons = []
    for group, name in HASH_NAMES.items():
        if parts := [str(change) for change in drifts if change.group == group]:
            reasons.append(f"{name} changed, to {now[name]}: {', '.join(parts)}")
    if node and not node.is_stored() and node.passed_over:
        reasons.append(f"the stored one does not count: {node.passed_over}")
    if node and (failure := _last_failure(node)):
        reasons.append(f"the last attempt failed: {failure}")
    return "; ".join(reasons) or _NOT_MADE
