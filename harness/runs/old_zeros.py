"""The bash harness scored a trial 0 when it had no data, and counted that in its means and verdicts."""

import re
from fractions import Fraction

from harness.runs.folder import Row
from harness.scoring.verdict import exact, mean
from harness.suite.model import Definition, roles

_GATE = re.compile(r"< (threshold|delta_threshold) (-?\d*\.?\d+)")


def without_zeros(row: Row, definition: Definition | None) -> Row:
    """A verdict stands if no score in a zero's place could change it. Otherwise it becomes an ERROR that
    keeps its `recorded_status`. Old rows hold no gates, so those come from the reason or the definition."""
    if row["status"] not in ("PASS", "FAIL") or row.get("unscored"):  # a carried row has been through here
        return row
    void = {"status": "ERROR", "recorded_status": row["status"]}
    cells: dict[str, list[list[int]]] = {}
    for cell in row.get("task_scores") or ():
        cells.setdefault(cell["condition"], []).append([int(score or 0) for score in cell["scores"]])
    if not cells:
        return row | void | {"reason": "no trial was scored"} if row.get("score") == 0 else row
    own, others = (cells.get(name or "", []) for name in roles(list(cells)))
    scores = [score for cell in (*own, *others) for score in cell]
    if not (zeros := scores.count(0)):
        return row
    gates = {
        name: exact(getattr(definition, name)) for name in ("threshold", "delta_threshold") if definition
    }
    gates |= {name: Fraction(gate) for name, gate in _GATE.findall(row["reason"])}
    row, note = row | {"unscored": zeros}, f"{zeros} of {len(scores)} trials unscored"
    if _stands(row["status"] == "FAIL", own, others, gates):
        return row | {"reason": f"{row['reason']}; {note}, which could not change it"}
    return row | void | {"reason": f"{note}; its {row['status']} counted them as 0"}


def _stands(failed: bool, own: list[list[int]], others: list[list[int]], gates: dict[str, Fraction]) -> bool:
    score, base = _filled(own, 5 if failed else 1), _filled(others, 1 if failed else 5)
    if score is None or not any(map(any, own)):
        return False
    if failed:
        figures = {"threshold": score} | ({"delta_threshold": score - base} if base else {})
        return any(figures[name] < gates[name] for name in figures.keys() & gates.keys())
    # Its zeros counted against the treatment already, but in the baseline they flattered the delta.
    if not base or all(map(all, others)):
        return True
    return "delta_threshold" in gates and score - base >= gates["delta_threshold"]


def _filled(cells: list[list[int]], fill: int) -> Fraction | None:
    return mean([[score or fill for score in cell] for cell in cells])
