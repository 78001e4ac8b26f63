"""Skills by agent and model: where each still helps, and where the model does without it."""

from collections.abc import Mapping, Sequence

from harness.report import text
from harness.report.text import figure
from harness.scoring.row import Row

NOT_NEEDED = "not needed"
LEGEND = (
    f'Each cell is without -> with. "{NOT_NEEDED}": the baseline reaches the threshold, and no gain is shown.'
)


def table(cells: Mapping[str, Sequence[Row]]) -> list[tuple[str, ...]]:
    """The head, and a line for each definition. Every cell has the same definitions, in one order."""
    lines = []
    for rows in zip(*cells.values(), strict=True):
        skill = next((row.skill for row in rows if row.skill), "")
        lines.append((skill, rows[0].name, *map(_cell, rows)))
    return [("skill", "definition", *cells), *sorted(lines, key=lambda line: line[0])]


def _cell(row: Row) -> str:
    if not row.is_scored:
        return row.status
    if row.kind == "activation":
        return " ".join([row.status, *text.rate_cells(row)])
    if row.without_score is None:
        return f"{row.status} {figure(row.score)}"
    return f"{row.status} {figure(row.without_score)} -> {figure(row.score)} {finding(row)}"


def finding(row: Row) -> str:
    """The row's effect, or that the model does well enough without the skill."""
    is_enough = row.threshold is not None and (row.without_score or 0) >= row.threshold
    return NOT_NEEDED if text.effect(row) == "inconclusive" and is_enough else text.effect(row)
