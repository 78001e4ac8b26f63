"""A row of either harness, read into one shape: what it measured, and under what."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from harness.graph.identity import VERSION
from harness.runs.folder import Row, RunFolder
from harness.runs.old_activation import summary_of
from harness.runs.recorded import agent_of, details_for, field, is_old, is_scored, recorded_rows
from harness.scoring.verdict import mean
from harness.suite.model import Definition, Entry, roles
from harness.suite.settings import ALIASES

Table = dict[int, list[int]]
"""For each task, its scores in trial order. In an old row, 0 stands for an unscored trial."""


class Outcome(NamedTuple):
    row: Row
    known_gap: str | None
    tables: dict[str, Table]  # by condition
    treatment: str | None
    baseline: str | None
    details: Row  # empty for an old row
    version: str | None
    model: str | None
    judges: dict[str, str | None] | None  # each one's model; None where the panel went unrecorded

    @property
    def id(self) -> str:
        return str(self.row["id"])

    @property
    def adapter(self) -> str:
        return str(self.row["adapter"])

    @property
    def status(self) -> str:
        return str(self.row["status"])

    @property
    def reason(self) -> str:
        return str(self.row["reason"])

    @property
    def measured(self) -> bool:
        return is_scored(self.row)

    @property
    def activation(self) -> bool:
        return self.row.get("kind") == "activation"

    @property
    def old(self) -> bool:
        return is_old(self.row)

    def cells(self, condition: str | None) -> list[list[int]]:
        """Unscored trials are left out."""
        table = self.tables.get(condition or "", {})
        return [list(filter(None, table[task])) for task in sorted(table)]

    def figures(self) -> dict[str, float | None]:
        """From the trials' scores, since the bash harness cuts its means short and counts its zeros."""
        if self.activation:
            return {name: self.row.get(name) for name in ("true_positive_rate", "false_positive_rate")}
        if not self.tables:
            score = self.row.get("score") or None
            return {"score": score, "delta": score and self.row.get("delta")}
        own, base = mean(self.cells(self.treatment)), mean(self.cells(self.baseline))
        return {"score": float(own) if own else None, "delta": float(own - base) if own and base else None}


def outcomes_of(run: RunFolder, entries: Sequence[Entry]) -> list[Outcome]:
    """Old rows hold no `known_gap`, so that comes from today's definitions."""
    definitions = [entry for entry in entries if isinstance(entry, Definition)]
    by_id = {d.id: d for d in definitions}
    by_skill = {d.skill: d for d in reversed(definitions) if d.kind == "activation"}
    return [
        _outcome(run, row, by_skill.get(row["skill"]) if row.get("synthesised") else by_id.get(row["id"]))
        for row in recorded_rows(run, entries, may_be_none=True)
    ]


def _outcome(run: RunFolder, row: Row, definition: Definition | None) -> Outcome:
    tables: dict[str, Table] = {}
    for cell in row.get("task_scores") or ():
        tables.setdefault(cell["condition"], {})[cell["task"]] = [int(s or 0) for s in cell["scores"]]
    treatment, baseline = roles(list(tables)) if tables else (None, None)
    if row.get("treatment"):
        treatment, baseline = row["treatment"], row.get("baseline")
    version, model = _agent(run, row)
    return Outcome(
        row=row,
        known_gap=row.get("known_gap", definition and definition.known_gap),
        tables=tables,
        treatment=treatment,
        baseline=baseline,
        details=details_for(run, row) or {},
        version=version or None,
        model=model or None,
        judges=_judges(run, row),
    )


def _agent(run: RunFolder, row: Row) -> tuple[str | None, str | None]:
    """The tool's version and the model."""
    if env := field(field(row, "inputs"), "env"):
        return env.get(VERSION), env.get("model")
    if row.get("env_id"):
        return agent_of(row)
    return (summary_of(run) if row.get("synthesised") else run.meta).get("tool_version"), None


def _judges(run: RunFolder, row: Row) -> dict[str, str | None] | None:
    if row.get("judges") is None or (is_old(row) and not row["judges"]):
        return None
    models = field(field(run.meta, "judges"), "models")
    seats = str(row.get("env_id")).partition(":judges=")[2]
    models = {**models, **dict(re.findall(r"([^+]+?)\((.*?)\)(?:\+|$)", seats))}
    return {ALIASES.get(name, name): models.get(name) for name in sorted(row["judges"])}
