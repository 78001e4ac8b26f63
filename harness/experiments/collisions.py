"""Activation with all the suite's skills installed together: which skill takes whose prompts."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from harness.graph.plan import Result
from harness.graph.project import Project
from harness.runs.writing.writer import write_json
from harness.store.store import now
from harness.suite.loading import all_skills


def record_collisions(project: Project, results: Sequence[Result]) -> dict[str, Any]:
    """The table of who took whose prompts. If any prompt was decided, it is also saved for the report."""
    digests = {skill.name: skill.digest for skill in all_skills(project.suite)}
    skills = sorted(digests)
    found = {
        "adapter": project.settings.adapter,
        "date": now(),
        "skills": skills,
        **_tabulate(results, skills),
    }
    if not found["rows"] and not found["causes"]:
        found["causes"].append(results[0].row.reason)
    if any(row["prompts"] > row["undecided"] for row in found["rows"]):
        write_json(project.settings.results / "collisions.json", found | {"inputs": digests})
    return found


def _tabulate(results: Sequence[Result], skills: Sequence[str]) -> dict[str, Any]:
    counts: dict[str, Counter[tuple[str, str]]] = {}
    collisions = []
    causes: list[str | None] = []
    for result in results:
        if not result.decisions and result.row.skipped_for != "adapter":
            causes.append(result.row.reason)
        for decision in result.decisions:
            definition, trial = result.plan.definition, decision.sample.trial
            owner = definition.skill or ""
            others = [name for name in (trial.head.loaded if trial else ()) if name in skills]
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
