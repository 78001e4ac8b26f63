"""Activation definitions with all the suite's skills installed together, as `collisions` runs them."""

from collections.abc import Iterable

from harness.suite.loading import Suite
from harness.suite.model import Definition, Entry
from harness.suite.skills import Skill


def all_skills(suite: Suite) -> tuple[Skill, ...]:
    """A skill without a definition can take a prompt as well as one with."""
    definitions = [entry for entry in suite.entries if isinstance(entry, Definition) and not entry.retired]
    named = [skill for entry in definitions for condition in entry.conditions for skill in condition.skills]
    return tuple({skill.name: skill for skill in (*suite.library.skills.all(), *named)}.values())


def crowded(suite: Suite, entries: Iterable[Entry]) -> list[Entry]:
    """Each activation definition's positive prompts, with every skill beside its own.

    A trial still ends only when the prompt's own skill loads: one that loads after another was not taken.
    """
    skills = all_skills(suite)
    found: list[Entry] = []
    for entry in entries:
        if entry.kind == "activation" and not isinstance(entry, Definition):
            found.append(entry)
        elif isinstance(entry, Definition) and (
            tasks := tuple(t for t in entry.tasks if t.expect_activation)
        ):
            together = entry.treatment._replace(name="together", skills=skills)
            found.append(entry._replace(id=f"collisions.{entry.id}", conditions=(together,), tasks=tasks))
    return found
