"""Activation with all the suite's skills installed together: which skill takes whose prompts."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from harness.graph.plan import Result
from harness.graph.project import Project
from harness.runs.writing.writer import write_json
from harness.store.store import now
from harness.suite.loading import all_skills
from harness.trace.skill_loads import names_skill


def record_collisions(project: Project, results: Sequence[Result]) -> dict[str, Any]:
    """The table of who took whose prompts. If any prompt was decided, it is also saved for the report."""
    digests = {skill.name: skill.digest for skill in all_skills(project.suite)}
    rows: dict[str, dict[str, Any]] = {}  # by the skill that the prompts are for
    collisions = []
    causes: list[str | None] = []
    for result in results:
        if not result.decisions and result.row.skipped_for not in ("adapter", "draft"):
            causes.append(result.row.reason)
        for decision in result.decisions:
            definition, sample = result.plan.definition, decision.sample
            owner = definition.skill or ""
            empty = {"skill": owner, "prompts": 0, "taken_by": Counter(), "none": 0, "undecided": 0}
            row = rows.setdefault(owner, empty)
            row["prompts"] += 1
            loaded = _among(digests, sample.trial.head.loaded) if sample.trial else []
            if decision.activated is None:
                row["undecided"] += 1
                causes.append(decision.cause)
            elif decision.activated or loaded:
                taker = owner if decision.activated else loaded[0]
                row["taken_by"][taker] += 1
                if taker != owner:
                    prompt = definition.tasks[sample.task].prompt
                    collisions.append({"skill": owner, "taken_by": taker, "input": prompt})
            else:
                row["none"] += 1
    found = {
        "adapter": project.settings.adapter,
        "date": now(),
        "skills": sorted(digests),
        "rows": [row | {"taken_by": dict(row["taken_by"].most_common())} for row in rows.values()],
        "collisions": collisions,
        "causes": list(dict.fromkeys(causes)) if rows or causes else [results[0].row.reason],
    }
    if any(row["prompts"] > row["undecided"] for row in rows.values()):
        write_json(project.settings.results / "collisions.json", found | {"inputs": digests})
    return found


def _among(skills: Collection[str], loads: Sequence[str]) -> list[str]:
    """The skills that these loads name, in their order. An agent may say `plugin:skill`."""
    return [skill for name in loads for skill in skills if names_skill([name], skill)]
