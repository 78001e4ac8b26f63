"""Rows of the bash harness as today's, and the facts that earlier folders hold only as wording.

It scored a trial 0 when it had no data, and counted that in its means and verdicts.
"""

import re
from collections.abc import Iterator, Mapping
from fractions import Fraction

from harness.runs.details import Adaptive, RecordedTrial, TrialPlace, output_name
from harness.runs.meta import Meta
from harness.scoring.row import Fields, Row
from harness.scoring.verdict import exact, mean
from harness.suite.model import Definition
from harness.suite.settings import ALIASES

OLD_ALGORITHM = "v1-sha256-12"


def completed(given: Fields, meta: Meta, ids: Mapping[str, str]) -> Fields:
    """A row's fields, with those that the earliest rows lack. `ids` has today's id for each name."""
    name = given.get("name") or given.get("id")
    adapter = given.get("adapter") or meta.tool or "unknown"
    fields = given | {
        "id": given.get("id") or ids.get(str(name), name),
        "name": name,
        "adapter": adapter if "hash_algorithm" in given else ALIASES.get(str(adapter), adapter),
        "kind": given.get("kind") or "eval",
        "reason": given.get("reason") or "",
        "hash_algorithm": given.get("hash_algorithm") or meta.identity.algorithm or OLD_ALGORITHM,
    }
    return fields if given.get("id") or str(name) in ids else fields | {"without_id": True}


def without_zeros(row: Row, definition: Definition | None) -> Row:
    """The row with its zeros counted as unscored. Its verdict stands if no score in their place could change it.

    Otherwise it becomes an ERROR that keeps its `recorded_status`. Old rows hold no gates, so those come from
    the reason or from today's definition.
    """
    if not row.is_scored or row.unscored:  # a carried row has been through here
        return row
    void = {"status": "ERROR", "recorded_status": row.status}
    if not row.task_scores:
        return row.updated(**void, reason="no trial was scored") if row.score == 0 else row
    own, others = (_scores(row, condition) for condition in row.roles)
    if not (zeros := [*own, *others].count(0)):
        return row
    gates = gates_missed(row)
    if definition:
        gates.setdefault("threshold", exact(definition.threshold))
        gates.setdefault("delta_threshold", exact(definition.delta_threshold))
    note = f"{zeros} of {len(own) + len(others)} trials unscored"
    if _stands(row.status == "FAIL", own, others, gates):
        return row.updated(unscored=zeros, reason=f"{row.reason}; {note}, which could not change it")
    return row.updated(unscored=zeros, **void, reason=f"{note}; its {row.status} counted them as 0")


def _scores(row: Row, condition: str | None) -> list[int]:
    return [int(x or 0) for cell in row.task_scores if cell.condition == condition for x in cell.scores]


def _stands(failed: bool, own: list[int], others: list[int], gates: dict[str, Fraction]) -> bool:
    score = mean([[score or (5 if failed else 1) for score in own]])
    base = mean([[score or (1 if failed else 5) for score in others]])
    if score is None or not any(own):
        return False
    if failed:
        figures = {"threshold": score} | ({"delta_threshold": score - base} if base else {})
        return any(figures[name] < gates[name] for name in figures.keys() & gates.keys())
    # Its zeros counted against the treatment already, but in the baseline they flattered the delta.
    if not base or all(others):
        return True
    return "delta_threshold" in gates and score - base >= gates["delta_threshold"]


def annotated(row: Row, recorded: Row) -> Row:
    """The row as a report shows it: with a warning of its zeros, and no figure that rests on zeros alone.

    Its status stays as it is. `recorded` is the row from before `without_zeros`.
    """
    zeros = sum(not score for cell in row.task_scores for score in cell.scores)
    fields: Fields = {"no_interval": "the bash harness recorded none", "unscored": zeros}
    if zeros:
        counted = f"{zeros} {'trial' if zeros == 1 else 'trials'} unscored, usually after a timeout."
        doubt = "The bash harness wrote 0 for each, and its means and verdict may rest on that"
        fields["warnings"] = [*row.warnings, f"{counted} {doubt}"]
    for condition, figures in zip(row.roles, (["score", "with_score"], ["without_score"]), strict=True):
        if (scores := _scores(row, condition)) and not any(scores):
            fields |= dict.fromkeys(["delta", *figures])
            if row.status != recorded.status:
                was = f"recorded as {recorded.status}: {recorded.reason}"
                fields["reason"] = f"no trial of {condition} was scored ({was})"
    return row.updated(**fields)


def trials(row: Row) -> Iterator[RecordedTrial]:
    """The trials that a row lists. One that the bash harness scored 0 has neither a score nor a cause."""
    for cell in row.task_scores:
        causes, scores = {one.trial: one.cause for one in cell.causes}, iter(cell.scores)
        for number in range(1, len(cell.scores) + len(causes) + 1):
            yield RecordedTrial(
                task=cell.task,
                condition=cell.condition,
                trial=number,
                score=None if number in causes else next(scores, None) or None,
                cause=causes.get(number),
                output=output_name(row.name, TrialPlace(cell.task, cell.condition, number)),
            )


def gates_missed(row: Row) -> dict[str, Fraction]:
    """The gates that a FAIL of the bash harness names in its reason."""
    found = re.findall(r"< (threshold|delta_threshold) (-?\d*\.?\d+)", row.reason)
    return {name: Fraction(gate) for name, gate in found}


def needed_adapters(row: Row) -> list[str]:
    before, _, names = row.reason.partition("needs adapter:")
    return [] if before else adapter_names(names)


def adapter_names(text: str) -> list[str]:
    """The adapters in a list that a person, or the bash harness, wrote out."""
    words = (word.strip("`*[]\"'") for word in re.split(r"[\s,/]+", text))
    return [ALIASES.get(word, word) for word in words if word and word != "or"]


def adaptive(row: Row) -> Adaptive | None:
    bounds = re.fullmatch(r"adaptive, (\d+) to (\d+)", row.inputs.get("sample", {}).get("trials", ""))
    return Adaptive(trials=int(bounds[1]), max_trials=int(bounds[2])) if bounds else None


def agent(row: Row) -> tuple[str | None, str | None]:
    """The tool's version and the model in `env_id`, which is ADAPTER:VERSION:MODEL:judges=JUDGES."""
    version, _, model = (row.env_id or "").partition(":judges=")[0].partition(":")[2].partition(":")
    return None if version in ("", "unknown") else version, model or None


def judge_models(row: Row) -> dict[str, str]:
    return dict(re.findall(r"([^+]+?)\((.*?)\)(?:\+|$)", (row.env_id or "").partition(":judges=")[2]))
