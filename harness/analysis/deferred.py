"""The runs that SKIP rows owe, and their ledger: a Markdown table that people edit too."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from harness.authoring.editing import Lines
from harness.runs.files import DATE
from harness.runs.folder import RunFolder, by_age
from harness.runs.legacy.rows import adapter_names
from harness.scoring.row import Row
from harness.suite.model import Entry
from harness.suite.settings import ALIASES
from harness.wording import one_line


class Debt(NamedTuple):
    """A run that a definition is owed."""

    id: str
    adapters: tuple[str, ...]  # any one of them will do
    reason: str
    since: str  # a date
    scoped: bool  # skipped for its `adapters`, as in every run of another adapter, and not for want of access
    filled: str | None = None

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if name != "scoped"}

    def same_run(self, other: "Debt") -> bool:
        return self.id == other.id and not set(self.adapters).isdisjoint(other.adapters)


class Seen(NamedTuple):
    """As much of a row and its run as debts rest on. A year's whole rows would fill the memory."""

    id: str
    adapter: str
    verdict: str | None  # PASS or FAIL
    debt: Debt | None  # of a SKIP row
    run: str
    moment: str


def history(runs: Iterable[RunFolder], entries: Sequence[Entry]) -> list[Seen]:
    """Every row, oldest first."""
    read = (run.with_definitions(entries) for run in by_age(runs))
    return [
        Seen(
            row.id, row.adapter, row.status if row.is_scored else None, _debt(run, row), run.name, run.moment
        )
        for run in read
        for row in run.rows
    ]


def _debt(run: RunFolder, row: Row) -> Debt | None:
    if row.status != "SKIP" or row.skipped_for not in (None, "adapter", "access"):
        return None
    needed = run.needed_adapters(row)
    adapters = tuple(needed or [ALIASES.get(row.adapter, row.adapter)])
    return Debt(row.id, adapters, row.reason, since=run.moment[:10], scoped=bool(needed))


def payment(debt: Debt, seen: Iterable[Seen], types: Mapping[str, str]) -> str | None:
    """The first verdict that settles a debt, as the ledger words it. `types` has each adapter's type."""
    for row in seen:
        if row.id != debt.id or not row.verdict:
            continue
        able = {row.adapter, ALIASES.get(row.adapter), types.get(row.adapter)}.intersection(debt.adapters)
        if able and (debt.scoped or row.moment >= debt.since):
            return f"{row.moment[:10]}: {row.verdict} in {row.run}"
    return None


def unpaid(seen: Sequence[Seen], types: Mapping[str, str], wanted: Callable[[Debt, str], bool]) -> list[Debt]:
    """What SKIP rows still owe: each debt once, with the date that it arose. `wanted` is given its run too."""
    by_id: dict[str, list[Seen]] = {}
    for entry in seen:
        by_id.setdefault(entry.id, []).append(entry)
    debts: list[Debt] = []
    for entries in by_id.values():
        own: list[Debt] = []
        for position, row in enumerate(entries):
            if (debt := row.debt) and wanted(debt, row.run) and not any(map(debt.same_run, own)):
                paid = payment(debt, entries if debt.scoped else entries[position:], types)
                own += [] if paid else [debt]
        debts += own
    return debts


_HEADINGS = ("Def (id)", "Required adapter", "Reason", "Owed since", "Filled")
_WORDS = ("def", "adapter", "reason", "since", "filled")  # by which each column is known
_BORDER = re.compile(r"(?<!\\)\|")
_OUR_WORDS = re.compile(r"[\d-]+: (PASS|FAIL) in ")
_BLANK = re.compile(r"[\W_]*(|no|not yet|pending|open|owed|todo|tbd)[\W_]*", re.I)


class Ledger:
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
            return Ledger(text.inserted(len(text.lines), table), ()).updated(filled, added)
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
