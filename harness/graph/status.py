"""Where a definition stands before a run: current, or what is missing and why."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.graph.identity import HASH_NAMES, Drift, drift, drift_kinds, identity_fields, inputs_of
from harness.graph.plan import Plan, missing, specs_of
from harness.graph.project import Project
from harness.graph.rounds import Evidence
from harness.graph.specs import JudgmentSpec, Spec, TrialSpec
from harness.graph.work import HUNG
from harness.store import trials
from harness.store.facts import last_note

_NOT_MADE = "it has not been made yet"


class Standing(NamedTuple):
    plan: Plan
    states: list[str]  # CURRENT, NEW, INCOMPLETE, SKIP or ERROR, or kinds of drift
    reasons: Sequence[str] = ()
    calls: Sequence[Spec] = ()  # what a run would try; for an adaptive one, at most
    stored: int = 0  # trials and judgments


def standing(project: Project, evidence: Evidence, plan: Plan, *, retry_errors: bool = False) -> Standing:
    if not plan.runs:
        return Standing(plan, ["SKIP" if plan.skip else "ERROR"], [plan.skip or plan.error or ""])
    note = last_note(project.store, plan.entry.id, project.settings.adapter) or {}
    silent = note.get("silent", ()) if note.get("status") in ("PASS", "FAIL") else ()

    def excused(spec: Spec) -> bool:
        """A judge that was dead last time leaves a verdict all the same, if another scored the trial."""
        if not isinstance(spec, JudgmentSpec) or not (
            spec.seat.name in silent or spec.seat.endpoint.tool.absent()
        ):
            return False
        return any(other.find() for other in spec.trial.judgments.values() if other.rubric is spec.rubric)

    reach = evidence.reach(plan, excused)
    slots = plan.upto(reach.rounds) if reach.stopped else plan.slots
    lacking = missing(slots)
    stored = len(set(specs_of(slots))) - len(lacking)
    waiting = set() if retry_errors else {spec for spec in lacking if _hung(spec)}
    calls = [spec for spec in lacking if (spec if isinstance(spec, TrialSpec) else spec.trial) not in waiting]
    reasons = [f"{len(waiting)} trial(s) not counted: {HUNG}"] if waiting else []
    if blocked := list(dict.fromkeys(slot.blocked for slot in slots if slot.blocked)):
        return Standing(plan, ["ERROR"], blocked, calls, stored)
    if all(map(excused, lacking)):
        if note.get("reason") and not lacking and not drifts_since_last(project, plan):
            return Standing(plan, ["ERROR"], [f"no call would mend it: {note['reason']}"], calls, stored)
        names = sorted({spec.seat.name for spec in lacking if isinstance(spec, JudgmentSpec)})
        owed = [f"{len(lacking)} judgments owed by {', '.join(names)}"] if names else []
        return Standing(plan, ["CURRENT"], owed, calls, stored)
    if drifts := [change for change in drifts_since_last(project, plan) if change.group != "sample"]:
        return Standing(plan, drift_kinds(drifts), [*map(str, drifts), *reasons], calls, stored)
    if failure := next(filter(None, (last_failure(spec) for spec in lacking if stored or note)), None):
        reasons.append(f"last failure: {failure}")
    elif note.get("reason") and not waiting:
        reasons.append(f"last time: {note['reason']}")
    began = note or any(
        slot.trial.found.head["origin"]["definition"] == plan.entry.id
        for slot in slots
        if slot.trial and slot.trial.found
    )
    return Standing(plan, ["INCOMPLETE" if began else "NEW"], reasons, calls, stored)


def _hung(spec: Spec) -> bool:
    return isinstance(spec, TrialSpec) and trials.hung_twice(spec.store, spec.key, spec.timeout)


def last_failure(spec: Spec) -> str | None:
    store = spec.store if isinstance(spec, TrialSpec) else spec.trial.store
    return next((str(record.head["cause"]) for record in reversed(trials.failures(store, spec.key))), None)


def drifts_since_last(project: Project, plan: Plan) -> list[Drift]:
    note = last_note(project.store, plan.entry.id, project.settings.adapter)
    return drift(note["inputs"], inputs_of(project, plan), project.settings.tool_version) if note else []


def why_missing(project: Project, plan: Plan | None, spec: Spec | None) -> str:
    """For `doit info`: the hashes that changed since the definition's last verdict, and which parts."""
    if plan is None:
        return _NOT_MADE
    drifts = [change for change in drifts_since_last(project, plan) if change.group in HASH_NAMES]
    now = identity_fields(project, inputs_of(project, plan))
    reasons = []
    for group, name in HASH_NAMES.items():
        if parts := [str(change) for change in drifts if change.group == group]:
            reasons.append(f"{name} changed, to {now[name]}: {', '.join(parts)}")
    if failure := spec and last_failure(spec):
        reasons.append(f"the last attempt failed: {failure}")
    return "; ".join(reasons) or _NOT_MADE
