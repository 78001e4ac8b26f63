"""A row of either harness, read into one shape: what it measured, and under what."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from harness.errors import UsageError
from harness.graph.identity import VERSION
from harness.hashing import ALGORITHM
from harness.runs.folder import Row, Run, join_key
from harness.runs.old_activation import rows_of, summary_of
from harness.scoring.verdict import exact, mean
from harness.suite.model import Definition, Entry, roles
from harness.suite.settings import ALIASES

Table = dict[int, list[int]]
"""For each task, its scores in trial order. In an old row, 0 stands for an unscored trial."""

_GATE = re.compile(r"< (threshold|delta_threshold) (-?\d*\.?\d+)")


class Outcome(NamedTuple):
    row: Row
    id: str
    adapter: str
    status: str
    reason: str
    known_gap: str | None
    tables: dict[str, Table]  # by condition
    treatment: str | None
    baseline: str | None
    details: Row  # empty for an old row
    version: str | None
    model: str | None
    judges: dict[str, str | None] | None  # each one's model; None where the panel went unrecorded

    @property
    def measured(self) -> bool:
        return self.status in ("PASS", "FAIL")

    @property
    def activation(self) -> bool:
        return self.row.get("kind") == "activation"

    @property
    def old(self) -> bool:
        return self.row.get("hash_algorithm") != ALGORITHM

    def cells(self, condition: str | None, fill: int = 0) -> list[list[int]]:
        """Unscored trials are left out, or in an old row count as `fill`."""
        table = self.tables.get(condition or "", {})
        return [[score or fill for score in table[task] if score or fill] for task in sorted(table)]

    def figures(self) -> dict[str, float | None]:
        """From the trials' scores, since the bash harness cuts its means short and counts its zeros."""
        if self.activation:
            return {
                name: _number(self.row.get(name)) for name in ("true_positive_rate", "false_positive_rate")
            }
        if not self.tables:
            score = _number(self.row.get("score")) or None
            return {"score": score, "delta": score and _number(self.row.get("delta"))}
        own, base = mean(self.cells(self.treatment)), mean(self.cells(self.baseline))
        return {"score": float(own) if own else None, "delta": float(own - base) if own and base else None}


def outcomes_of(run: Run, entries: Iterable[Entry]) -> list[Outcome]:
    """Old rows hold neither `known_gap` nor their gates, so those come from today's definitions."""
    definitions = [entry for entry in entries if isinstance(entry, Definition)]
    by_name = {d.name: d for d in definitions} | {d.id: d for d in definitions}
    by_skill = {d.skill: d for d in reversed(definitions) if d.kind == "activation"}
    found = []
    for row in rows_of(run):
        name = join_key(row)[0]
        definition = by_name.get(name) or (by_skill.get(row["skill"]) if row.get("synthesised") else None)
        try:
            found.append(_outcome(run, row, definition))
        except (TypeError, ValueError, LookupError, AttributeError) as error:
            raise UsageError(f"{run.path}: the row of {name} is malformed ({error!r}).") from None
    return found


def _outcome(run: Run, row: Row, definition: Definition | None) -> Outcome:
    tables: dict[str, Table] = {}
    for cell in row.get("task_scores") or ():
        scores = [int(score or 0) for score in cell["scores"]]
        tables.setdefault(str(cell["condition"]), {})[int(cell["task"])] = scores
    treatment, baseline = roles(list(tables)) if tables else (None, None)
    if row.get("treatment"):
        treatment, baseline = row["treatment"], row.get("baseline")
    adapter = str(row.get("adapter") or run.meta.get("tool") or "unknown")
    version, model = _agent(run, row)
    outcome = Outcome(
        row=row,
        id=join_key(row)[0],
        adapter=ALIASES.get(adapter, adapter),
        status=str(row.get("status") or "ERROR"),
        reason=str(row.get("reason") or ""),
        known_gap=row.get("known_gap", definition and definition.known_gap),
        tables=tables,
        treatment=treatment,
        baseline=baseline,
        details=run.details.get(join_key(row), {}),
        version=version,
        model=model,
        judges=_judges(run, row),
    )
    return _without_zeros(outcome, definition) if outcome.measured else outcome


def _without_zeros(outcome: Outcome, definition: Definition | None) -> Outcome:
    """The bash harness counted an unscored trial as 0. Its verdict stands if no score there could change it."""
    own, others = outcome.treatment, outcome.baseline
    scores = [
        s for name in (own, others) for cell in outcome.tables.get(name or "", {}).values() for s in cell
    ]
    if not outcome.tables and outcome.row.get("score") == 0:
        return outcome._replace(status="ERROR", reason="no trial was scored")
    if 0 not in scores:
        return outcome
    gates = {
        name: exact(getattr(definition, name)) for name in ("threshold", "delta_threshold") if definition
    }
    gates |= {name: Fraction(gate) for name, gate in _GATE.findall(outcome.reason)}
    failed = outcome.status == "FAIL"
    score, base = (
        mean(outcome.cells(own, 5 if failed else 1)),
        mean(outcome.cells(others, 1 if failed else 5)),
    )
    if score is None or not any(outcome.cells(own)):
        stands = False
    elif failed:
        figures = {"threshold": score} | ({"delta_threshold": score - base} if base else {})
        stands = any(figures[name] < gates[name] for name in figures.keys() & gates.keys())
    else:  # its zeros counted against the treatment already, but flattered the delta in the baseline
        flattered = outcome.cells(others) != outcome.cells(others, 1)
        stands = not (base and flattered) or (
            "delta_threshold" in gates and score - base >= gates["delta_threshold"]
        )
    note = f"{scores.count(0)} of {len(scores)} trials unscored"
    if stands:
        return outcome._replace(reason=f"{outcome.reason}; {note}, which could not change it")
    return outcome._replace(status="ERROR", reason=f"{note}; its {outcome.status} counted them as 0")


def _agent(run: Run, row: Row) -> tuple[str | None, str | None]:
    """The tool's version and the model."""
    if env := (row.get("inputs") or {}).get("env"):
        return env.get(VERSION) or None, env.get("model")
    parts = str(row.get("env_id") or "").partition(":judges=")[0].split(":", 2)
    if len(parts) == 3:
        return (None if parts[1] == "unknown" else parts[1]), parts[2]
    return (summary_of(run) if row.get("synthesised") else run.meta).get("tool_version"), None


def _judges(run: Run, row: Row) -> dict[str, str | None] | None:
    if "judges" not in row or (row.get("hash_algorithm") != ALGORITHM and not row["judges"]):
        return None
    models: Mapping[str, Any] = {}
    with contextlib.suppress(TypeError, KeyError):
        models = dict(run.meta["judges"]["models"])
    seats = str(row.get("env_id")).partition(":judges=")[2]
    models = {**models, **dict(re.findall(r"([^+]+?)\((.*?)\)(?:\+|$)", seats))}
    return {ALIASES.get(name, name): models.get(name) for name in sorted(row["judges"])}


def _number(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and abs(value) < float("inf") else None
