"""A run's summary as Markdown, for a CI job's summary page."""

import re
from collections.abc import Iterable, Iterator, Sequence

from harness.report import verdicts
from harness.report.groups import GROUPS, conclusion, group_of, in_order
from harness.report.text import Row

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#$@]|:(?=\S)|(?<=www)\.", re.I)
_CELL_CHARS = 400
_MOST_BYTES = 900_000  # GitHub drops a summary of over 1 MiB


def escape(words: str) -> str:
    """One line that shows as these words: no link, image, HTML, emoji code or further table cell."""
    line = " ".join(words.split())
    return _MARKUP.sub(r"\\\g<0>", line[:_CELL_CHARS] + "…" * (len(line) > _CELL_CHARS))


def summary(name: str, rows: Sequence[Row], notes: Sequence[str]) -> str:
    lines = [f"## eval-harness: {conclusion(rows)}", "", f"Run {escape(name)}. {verdicts.totals(rows)}", ""]
    lines += [line for note in notes for line in (escape(note), "")]
    room = _MOST_BYTES
    for line in _body(in_order(rows)):
        if (room := room - len(line.encode("utf-8", "backslashreplace")) - 1) < 0:
            lines += ["", "The rest is left out for its size. report.html has it all."]
            break
        lines.append(line)
    return "\n".join(lines)


def _body(rows: Sequence[Row]) -> Iterator[str]:
    for group, title in GROUPS.items():
        if members := [row for row in rows if group_of(row) == group]:
            head = (*verdicts.TABLE_HEAD, "reason")
            yield from (f"### {title} ({len(members)})", "", _table_line(head), "|---" * len(head) + "|")
            yield from (_table_line((*verdicts.table_row(row), _reason(row))) for row in members)
            yield ""
    if warnings := [(row["name"], warning) for row in rows for warning in row.get("warnings", ())]:
        yield from ("### Warnings", "", _table_line(("definition", "warning")), "|---|---|")
        yield from map(_table_line, warnings)


def _reason(row: Row) -> str:
    return str(row["reason"]) + (f". Known gap: {row['known_gap']}" if group_of(row) == "gap" else "")


def _table_line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(map(escape, cells)) + " |"
