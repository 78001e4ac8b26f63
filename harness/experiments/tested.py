"""The definitions on which an experiment tries its edits of a skill."""

from collections.abc import Callable

from harness.graph.planner import skip_reason
from harness.suite.edited import holds
from harness.suite.loading import Suite
from harness.suite.model import Definition, Kind
from harness.suite.selection import Selection, select
from harness.suite.skills import Skill


def definitions_testing(
    suite: Suite, skill: Skill, kind: Kind, selection: Selection, warn: Callable[[str], None]
) -> list[Definition]:
    """The selected definitions of this kind that test the skill, and that the project's agent can run."""
    definitions = []
    for entry in select(suite, selection) if any(selection) else suite.entries:
        if entry.kind != kind or (entry.retired and not any(selection)):
            continue
        if not isinstance(entry, Definition):
            if selection.names or entry.owner == skill.path or skill.name in entry.id:
                warn(f"{entry.error} It is left out.")
        elif _tests(entry, skill) and (reason := skip_reason(entry, suite.library.settings)):
            warn(f"{entry.id} is left out: it {reason}.")
        elif _tests(entry, skill):
            definitions.append(entry)
    return definitions


def _tests(definition: Definition, skill: Skill) -> bool:
    """Whether the definition is about this skill, and does not merely have it installed beside another."""
    if not holds(definition.treatment, skill):
        return False
    if definition.kind == "activation":
        return definition.skill == skill.name
    return not (definition.baseline and holds(definition.baseline, skill))
