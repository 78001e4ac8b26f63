"""A run's summary as Markdown, for a CI job's summary page."""

import re
from collections.abc import Iterator, Sequence

from harness.report import changes, text
from harness.report.notes import models, other_tasks, warnings_on
from harness.report.verdicts import (
    GROUPS,
    TABLE_HEAD,
    conclusion,
    group_of,
    in_order,
    named_apart,
    table_row,
    totals,
)
from harness.scoring.row import Row
from harness.wording import one_line

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#$@]|:(?=\S)|(?<=www)\.", re.I)
_CELL_CHARS = 400
_MOST_CHANGES = 30  # at the top; the rest are in their groups
_MOST_BYTES = 900_000  # GitHub drops a summary of over 1 MiB
_INTERVALS = (
    "The first interval is for the delta on these tasks, the second for other tasks like them. "
    "Where the second holds 0, more tasks would help more than more trials."
)


def escape(words: str) -> str:
    """One line that shows as these words: no link, image, HTML, emoji code or further table cell."""
    return _MARKUP.sub(r"\\\g<0>", text.cut(one_line(words), _CELL_CHARS, "…"))


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table whose first row is its head."""
    head, *body = ["| " + " | ".join(map(escape, row)) + " |" for row in rows]
    return [head, "|---" * len(rows[0]) + "|", *body]


def summary(name: str, rows: Sequence[Row], notes: Sequence[str], *, finished: bool = True) -> str:
    lines = [f"## eval-harness: {escape(conclusion(rows, finished=finished))}", ""]
    lines += [*_changes(rows), f"Run {escape(name)}. {totals(rows)}", ""]
    lines += [line for note in (models(rows), *notes) if note for line in (escape(note), "")]
    room = _MOST_BYTES
    for line in _body(in_order(named_apart(rows))):
        if (room := room - len(line.encode("utf-8", "backslashreplace")) - 1) < 0:
            lines += ["", "The rest is left out for its size. report.html has it all."]
            break
        lines.append(line)
    return "\n".join(lines)


def _changes(rows: Sequence[Row]) -> Iterator[str]:
    if lines := changes.table(rows):
        yield from (*table(lines[: _MOST_CHANGES + 1]), "")
        for row, change in changes.compared(rows)[:_MOST_CHANGES]:
            yield f"- **{escape(row.name)}**: " + "; ".join(map(escape, changes.sentences(row, change)))
        yield ""


def _body(rows: Sequence[Row]) -> Iterator[str]:
    rows = [row for row in rows if not changes.is_untouched(row)]
    for group, title in GROUPS.items():
        if members := [row for row in rows if group_of(row) == group]:
            cells = [(*TABLE_HEAD, "on other tasks", "reason"), *map(_cells, members)]
            yield from (f"### {title} ({len(members)})", "", *table(cells), "")
    if any(map(_general, rows)):
        yield from (_INTERVALS, "")
    if warnings := [(row.name, warning) for row in rows for warning in warnings_on(row)]:
        yield from ("### Warnings", "", *table([("definition", "warning"), *warnings]))


def _cells(row: Row) -> tuple[str, ...]:
    reason = f"{row.reason}. Known gap: {row.known_gap}" if group_of(row) == "gap" else row.reason
    if row.effect_withheld and row.status != "ERROR":
        reason += f". Effect withheld: {row.effect_withheld}"
    return (*table_row(row), _general(row), reason)


def _general(row: Row) -> str:
    return text.interval(row.general_interval) if other_tasks(row) else ""
