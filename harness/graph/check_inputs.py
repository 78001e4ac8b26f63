"""What a row says of the project's files that its checks could read."""

from collections.abc import Mapping

from harness.graph.plan import Plan, missing
from harness.hashing import short
from harness.suite.model import Definition

GROUP = "checks"
_ALL = "(all)"  # the digest of every file in reach, the suite's own included. It is no drift.

Parts = Mapping[str, str]


def check_inputs(definition: Definition) -> dict[str, dict[str, str]]:
    """The group of a row's inputs for its `run` checks and those in Python that open files, if it has any."""
    checks = [
        check for task in definition.tasks for check in task.checks if check.reach or check.kind == "run"
    ]
    reaches = dict.fromkeys(check.reach for check in checks if check.reach)
    parts = {name: value for reach in reaches for name, value in reach.parts().items()}
    return {GROUP: parts | {_ALL: short([reach.digest() for reach in reaches])}} if checks else {}


def comparable(before: Parts, after: Parts) -> tuple[dict[str, str], dict[str, str]]:
    """The parts that can drift. A row from before they were recorded shows no drift in them."""
    if not (before and after):
        return {}, {}
    return {**before, _ALL: ""}, {**after, _ALL: ""}


def reason_to_check_again(plan: Plan, inputs: Mapping[str, Parts]) -> str | None:
    """Why a row without drift is not carried: its checks might come out otherwise, and asking them is free."""
    if inputs.get(GROUP) == check_inputs(plan.definition).get(GROUP) or missing(plan.upto(plan.trials)):
        return None
    return "what its checks read may have changed"


def notes_on_checks(definition: Definition, inputs: Mapping[str, Parts]) -> list[str]:
    """What `list` says of a definition that needs no call, if its last verdict rested on other files."""
    if not (before := inputs.get(GROUP)):
        return []
    before, after = comparable(before, check_inputs(definition).get(GROUP, {}))
    changed = sorted(name for name in {*before, *after} if before.get(name) != after.get(name))
    return (
        [f"its verdict is open: {', '.join(changed[:3])} changed, and its checks run again"]
        if changed
        else []
    )
