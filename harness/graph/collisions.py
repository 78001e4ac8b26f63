"""Activation with all the suite's skills installed together: which skill takes whose prompts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from harness.graph.results import Result
from harness.suite.loading import Suite
from harness.suite.model import Condition, Definition, Entry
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
            together = Condition("together", skills, entry.treatment.steering)
            found.append(entry._replace(id=f"collisions.{entry.id}", conditions=(together,), tasks=tasks))
    return found


def tabulate(results: Sequence[Result], skills: Sequence[str]) -> dict[str, Any]:
    counts: dict[str, Counter[tuple[str, str]]] = {}
    collisions, causes = [], []
    for result in results:
        if not result.decisions and result.row.get("skipped_for") != "adapter":
            causes.append(result.row["reason"])
        for decision in result.decisions:
            definition, trial = result.plan.definition, decision.sample.trial
            owner = definition.skill or ""
            others = [name for name in (trial.head["loaded"] if trial else ()) if name in skills]
            if decision.activated is None:
                outcome = "undecided", ""
                causes.append(decision.cause)
            elif decision.activated or others:
                outcome = "taken", owner if decision.activated else others[0]
            else:
                outcome = "none", ""
            counts.setdefault(owner, Counter())[outcome] += 1
            if outcome[1] not in ("", owner):
                prompt = definition.tasks[decision.sample.task].prompt
                collisions.append({"skill": owner, "taken_by": outcome[1], "input": prompt})
    rows = [
        {
            "skill": owner,
            "prompts": counted.total(),
            "taken_by": {name: number for (kind, name), number in counted.most_common() if kind == "taken"},
            "none": counted["none", ""],
            "undecided": counted["undecided", ""],
        }
        for owner, counted in counts.items()
    ]
    return {"rows": rows, "collisions": collisions, "causes": list(dict.fromkeys(causes))}
