"""Reading what an earlier release recorded of a row, so that the upgrade alone is no drift."""

from collections.abc import Mapping

from harness.graph.identity import invocation_hash
from harness.graph.plan import Plan, nodes_of

Recorded = Mapping[str, Mapping[str, str]]


def with_todays_names(plan: Plan, recorded: Recorded) -> Recorded:
    """A row's recorded inputs, with today's hash in place of each that the same tool or judge used to have."""
    project, definition = plan.project, plan.definition
    tool = project.endpoint(*definition.treatment.agent).tool
    today = {
        ("adapter", invocation_hash(old)): invocation_hash(tool.identity) for old in tool.former_identities
    }
    for judge in project.judges_for(definition):
        today |= {(f"judge {judge.name}", old[:12]): judge.digest[:12] for old in judge.former_digests}
    env = {part: today.get((part, value), value) for part, value in recorded.get("env", {}).items()}
    return {**recorded, "env": env}


def known_faults(plan: Plan, recorded: Recorded) -> list[str]:
    """Why stored work behind a row of an earlier release does not count. A row of today's costs no look-up."""
    if with_todays_names(plan, recorded)["env"] == recorded.get("env", {}):
        return []
    lacking = (node for node in nodes_of(plan.slots) if not node.is_stored())
    return list(dict.fromkeys(node.passed_over for node in lacking if node.passed_over))
