"""The ledger of deferred runs: a Markdown table that people edit too."""

import re
from collections.abc import Collection, Mapping, Sequence

from harness.analysis.deferred.debts import Debt
from harness.authoring.editing import Lines
from harness.runs.files import DATE
from harness.runs.legacy.rows import adapter_names
from harness.wording import one_line

_HEADINGS = ("Def (id)", "Required adapter", "Reason", "Owed since", "Filled")
_WORDS = ("def", "adapter", "reason", "since", "filled")  # by which each column is known
_BORDER = re.compile(r"(?<!\\)\|")
_OUR_WORDS = re.compile(r"[\d-]+: (PASS|FAIL) in ")
_BLANK = re.compile(r"[\W_]*(|no|not yet|pending|open|owed|todo|tbd)[\W_]*", re.I)


class DebtLedger:
    def __init__(self, text: Lines, ids: Collection[str]) -> None:
        """`ids` are the known definitions', to tell an id from the other words in its cell."""
        self._text, self._header = text, _find_header(text.lines)
        self.rows: dict[int, Debt] = {}  # by line
        if self._header is None:
            return
        self._columns = _columns(text.lines[self._header]) or []
        self._end = self._header + 2
        while self._end < len(text.lines) and "|" in text.lines[self._end]:
            cells = dict(enumerate(map(str.strip, _cells(text.lines[self._end]))))
            name, adapters, reason, since, filled = (cells.get(column, "") for column in self._columns)
            if name := _id(name, ids):
                date = DATE.search(since)
                self.rows[self._end] = Debt(
                    name,
                    tuple(adapter_names(adapters)),
                    reason,
                    since=date[0] if date else "",
                    scoped=reason.startswith("needs adapter:"),
                    filled=None if _BLANK.fullmatch(filled) else filled,
                )
            self._end += 1

    def settles(self, debt: Debt) -> bool:
        """Whether a row that was filled in answers this debt."""
        for row in filter(debt.same_run, self.rows.values()):
            if row.filled is None:
                continue
            last = max([row.since, *DATE.findall(row.filled)])
            # A verdict here that left the debt standing came before it. A person's word is taken for the day.
            if debt.scoped or last > debt.since or (last == debt.since and not _OUR_WORDS.match(row.filled)):
                return True
        return False

    def updated(self, filled: Mapping[int, str], added: Sequence[Debt]) -> Lines:
        text = self._text
        if self._header is None:
            opening = [""] if text.lines else ["# Deferred runs", ""]
            table = [*opening, _line(_HEADINGS), _line(["---"] * len(_HEADINGS))]
            return DebtLedger(text.inserted(len(text.lines), table), ()).updated(filled, added)
        lines = list(text.lines)
        for number, value in filled.items():
            lines[number] = _with_cell(lines[number], self._columns[-1], value)
        width, rows = len(_cells(lines[self._header])), []
        for debt in added:
            values = (debt.id, ", ".join(debt.adapters), debt.reason, debt.since, "")
            cells = dict(zip(self._columns, values, strict=True))
            rows.append(_line([_escaped(cells.get(column, "")) for column in range(width)]))
        return text._replace(lines=tuple(lines)).inserted(self._end, rows)


def _find_header(lines: Sequence[str]) -> int | None:
    fenced = False
    for number, line in enumerate(lines[:-1]):
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        if not fenced and _columns(line) and re.fullmatch(r"[\s|:]*-[\s|:-]*", lines[number + 1]):
            return number
    return None


def _cells(line: str) -> list[str]:
    return _BORDER.split(re.sub(r"^\||(?<!\\)\|$", "", line.strip()))


def _columns(line: str) -> list[int] | None:
    headings = [cell.lower() for cell in _cells(line)]
    found = [next((n for n, heading in enumerate(headings) if word in heading), -1) for word in _WORDS]
    return None if -1 in found or len(set(found)) < len(found) else found


def _id(cell: str, ids: Collection[str]) -> str:
    words = re.findall(r"[^\s`*()\[\]]+", plain := cell.replace("\\|", "|").replace("&lt;", "<"))
    return next((word for word in (plain, *reversed(words)) if word in ids), plain.strip("`* "))


def _escaped(text: str) -> str:
    return one_line(text).replace("|", "\\|").replace("<", "&lt;")


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _with_cell(line: str, column: int, value: str) -> str:
    body = line.rstrip("\r\n")
    parts = _BORDER.split(body)
    position = column + body.lstrip().startswith("|")
    parts += [""] * (position + 2 - len(parts))  # a short row gets the cell, and a border after it
    parts[position] = f" {_escaped(value)} "
    return "|".join(parts) + line[len(body) :]
