"""Activation with all the suite's skills installed together: which skill takes whose prompts."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from harness.graph.results import Result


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
