"""Tables of scores: read as spreadsheets really save them, and written so that they are safe to open."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from harness import files, limits
from harness.errors import InputError, suggest

CELL_CHARACTERS = 32_000  # Excel spills a longer cell into the rows below it.
TITLE_LINES = 100
LARGEST_SCORE = 1e15

_Columns = Mapping[str, Sequence[str]]  # each column that is needed, and the headings it may have, best first
_RATINGS: _Columns = {"item": ["item"], "judge": ["judge"], "score": ["score"]}
_LABELS: _Columns = {"item": ["item"], "score": ["label", "score"]}
_MISSING = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none"}
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_FORMULA = re.compile(r"[\t\r\n]|[\s']*[=+\-@＝＋－＠]")
_INVISIBLE = re.compile(r"[\0\x1a\ufeff\u200b\u200e\u200f\u2060]|\x1b\[[0-9;]*m")
_ASIDE = r"(?:#|//|```)"  # what starts a comment or a Markdown fence
_SUMS = {"total", "totals", "sum", "average", "mean"}


class _Row(NamedTuple):
    shown: str  # its file
    line: int
    item: str
    score: str
    judge: str = ""

    def error(self, cause: str) -> InputError:
        return InputError(self.shown, self.line, cause)


def read_ratings(path: Path, shown: str) -> dict[str, dict[str, float]]:
    """Each item's score from each judge. A blank score is a missing one."""
    scored = _scored_rows(path, shown, _RATINGS)
    # "Q1" and "q1" are one item typed two ways, unless a judge scored both.
    exact = {(row.item, _key(row.judge)) for row, _ in scored}
    fold = len(exact) == len({(_key(item), judge) for item, judge in exact})
    items: dict[str, str] = {}
    judges: dict[str, str] = {}
    ratings: dict[str, dict[str, float]] = {}
    seen: dict[tuple[str, str], tuple[int, float]] = {}
    for row, score in scored:
        item = items.setdefault(_key(row.item), row.item) if fold else row.item
        judge = judges.setdefault(_key(row.judge), row.judge)
        line, earlier = seen.setdefault((item, judge), (row.line, score))
        if earlier != score:
            cause = f"judge {_quote(judge)} already gave {_quote(item)} another score, on line {line}."
            raise row.error(f"{cause} Keep one of the two.")
        ratings.setdefault(item, {})[judge] = score
    return ratings


def read_labels(
    path: Path, shown: str, items: Collection[str] | None = None, scale: tuple[float, float] | None = None
) -> dict[str, float]:
    """Each item's label, from a `label` or `score` column. `items` and `scale` say what is valid."""
    spellings = {_key(_clean(item)): item for item in items or ()}
    seen: dict[str, tuple[int, float]] = {}
    for row, score in _scored_rows(path, shown, _LABELS, spellings):
        item = row.item if items is None or row.item in items else spellings.get(_key(row.item))
        if item is None:
            raise row.error(f"unknown item {_quote(row.item)}.{suggest(row.item, items or ())}")
        if scale and not scale[0] <= score <= scale[1]:
            raise row.error(f"the score {score:g} is not from {scale[0]:g} to {scale[1]:g}.")
        line, earlier = seen.setdefault(item, (row.line, score))
        if earlier != score:
            raise row.error(f"{_quote(item)} already has another label, on line {line}. Keep one of the two.")
    return {item: score for item, (_, score) in seen.items()}


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> bytes:
    """CSV in which no cell starts a formula, with the byte-order mark that Excel needs to see UTF-8."""
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in row] for row in (header, *rows))
    return files.encode("\ufeff" + text.getvalue())


def _inert(cell: str | float | None) -> str:
    text = "" if cell is None else str(cell).replace("\0", "\ufffd")
    if len(text) > CELL_CHARACTERS:
        half = CELL_CHARACTERS // 2
        text = f"{text[:half]}\n[{len(text) - 2 * half} characters cut]\n{text[-half:]}"
    return "'" + text if _FORMULA.match(text) else text


def _scored_rows(
    path: Path, shown: str, columns: _Columns, known: Collection[str] = ()
) -> list[tuple[_Row, float]]:
    text = _decode(files.read_bytes(path, shown, limits.TABLE_BYTES), shown)
    is_json = re.match(rf"""(?:\s|{_ASIDE}.*+)*+(\[\s*)?\{{\s*["'}}]""", text)
    rows = list((_json_rows if is_json else _delimited_rows)(text, shown, columns))
    while rows and _key(rows[-1].item) in _SUMS.difference(known) and not rows[-1].judge:
        rows.pop()
    # A row of units, or a note in some other column, names nothing and scores nothing.
    rows = [row for row in rows if row.item or row.judge or _NUMBER.fullmatch(row.score)]
    for row in rows:
        for column in ("item", "judge"):
            if column in columns and not getattr(row, column):
                raise row.error(f"the {column} is missing. Fill it in, or delete the row.")
    rows = [row for row in rows if row.score.casefold() not in _MISSING]
    if not rows:
        raise InputError(shown, None, "has no scores. Fill in the score column.")
    # Only a score such as 4,5 can show that the comma in 1,250 is a decimal mark.
    telling = "".join(row.score for row in rows if not _THOUSANDS.fullmatch(row.score))
    marks = set(telling) & set(".,")
    return [(row, _number(row, marks or {"."})) for row in rows]


def _number(row: _Row, decimal_marks: set[str]) -> float:
    text = row.score.lower().replace("−", "-").removeprefix("'")
    if not _NUMBER.fullmatch(text):
        cause = "is not a number. Write one such as 4 or 3.5, or leave it blank."
    elif _THOUSANDS.fullmatch(text) and text[-4] not in decimal_marks:
        cause = "could be a decimal or thousands. Write every score with a decimal point and no grouping."
    elif abs(value := float(text.replace(",", "."))) > LARGEST_SCORE:
        cause = f"is larger than the limit of {LARGEST_SCORE:g}."
    else:
        return int(value) if value.is_integer() else value
    raise row.error(f"the score {_quote(row.score)} {cause}")


def _decode(data: bytes, shown: str) -> str:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise InputError(shown, None, "is a workbook or an archive. Save the table as CSV.")
    try:
        text = files.decode(data, shown)
    except InputError:
        if b"\0" in data:
            raise
        text = "\n".join(map(_decode_line, data.splitlines()))
    return _INVISIBLE.sub("", text)


def _decode_line(line: bytes) -> str:
    """A line as text. Excel's plain CSV is Windows-1252, and rows added to it later may be UTF-8."""
    try:
        return line.decode("utf-8")
    except UnicodeDecodeError:
        return line.decode("cp1252", "replace")


def _delimited_rows(text: str, shown: str, columns: _Columns) -> Iterator[_Row]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.TABLE_BYTES))
    lines = text.split("\n")
    start, delimiter, header = _find_header(lines, shown, columns)
    numbers = _column_numbers(header, columns, shown, start)
    body = (line + "\n" for line in lines[start:])
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for raw in reader:
            cells = [_clean(cell) for cell in raw]
            comment = cells and re.match(_ASIDE, cells[0]) and not any(cells[1:])
            if any(cells) and not comment and list(map(_heading, cells)) != header:
                if any(cells[len(header) :]):
                    cause = f"has {len(cells)} cells, but the header has {len(header)}."
                    cure = f'Put quotes around a cell that holds "{delimiter}".'
                    raise InputError(shown, line, f"{cause} {cure}")
                if len(cells) == 1 and re.search(r"[,;\t]\s*\d", cells[0]):
                    cause = f"its cells are not separated by {_quote(delimiter)}, as the header's are."
                    raise InputError(shown, line, cause)
                cells += [""] * len(header)
                yield _Row(shown, line, **{column: cells[number] for column, number in numbers.items()})
            line = start + reader.line_num + 1
    except csv.Error:
        cause = "a quoted cell is not closed properly. Close it, and double any quote inside it."
        raise InputError(shown, line, cause) from None


def _find_header(lines: Sequence[str], shown: str, columns: _Columns) -> tuple[int, str, list[str]]:
    """The first line that names every column, with the delimiter under which it does, and its headings.

    csv.Sniffer goes by counts of characters, which title rows, decimal commas and notes all mislead.
    """
    delimiters = ",;\t|"
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    if not filled:
        raise InputError(shown, None, "is empty.")
    nearest, absent = filled[0][0], list(columns)
    for number, line in filled[:TITLE_LINES]:
        if declared := re.match(r'"?sep=([^" ])', line, re.IGNORECASE):
            delimiters = declared[1] + delimiters
        for delimiter in delimiters:
            header = list(map(_heading, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))))
            lacking = [column for column, names in columns.items() if not set(names) & set(header)]
            if not lacking:
                return number, delimiter, header
            if len(lacking) < len(absent):
                nearest, absent = number, lacking
    raise InputError(shown, nearest, _no_column(absent[0], columns))


def _json_rows(text: str, shown: str, columns: _Columns) -> Iterator[_Row]:
    """The rows of JSON Lines, or of the same objects spread over several lines or put in one array."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=tuple)
    content = re.compile(rf"(?:[\s,\[\]]|{_ASIDE}.*+)*+(.)")
    line, start, end = 1, 0, 0
    while found := content.match(text, end):
        line += text.count("\n", start, found.start(1))
        start = found.start(1)
        try:
            fields, end = decoder.raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            cause = getattr(error, "msg", "too deep")
            raise InputError(shown, line, f"is not valid JSON: {cause}.") from None
        if not isinstance(fields, tuple):
            raise InputError(shown, line, f"is not an object with {', '.join(columns)}.")
        cells, header = {}, [_heading(name) for name, _ in fields]
        for column, number in _column_numbers(header, columns, shown, line).items():
            value = fields[number][1]
            if not isinstance(value, str | None):
                raise InputError(shown, line, f"the {column} must be a number or text.")
            cells[column] = _clean(files.encode(value or "").decode("utf-8"))
        yield _Row(shown, line, **cells)


def _column_numbers(header: Sequence[str], columns: _Columns, shown: str, line: int) -> dict[str, int]:
    numbers = {}
    for column, names in columns.items():
        name = next((name for name in names if name in header), None)
        if name is None:
            raise InputError(shown, line, _no_column(column, columns))
        if header.count(name) > 1:
            raise InputError(shown, line, f'two columns are named "{name}". Rename or delete one.')
        numbers[column] = header.index(name)
    return numbers


def _no_column(column: str, columns: _Columns) -> str:
    return f'there is no column "{column}". The table needs the columns {", ".join(columns)}.'


def _clean(cell: str) -> str:
    """A cell without its padding, and without the apostrophe that `csv_bytes` may have put before it."""
    text = unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip()
    return text[1:].strip() if text.startswith("'") and _FORMULA.match(text, 1) else text


def _key(name: str) -> str:
    """What two ways of typing one name have in common."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".:")


def _heading(cell: str) -> str:
    """A heading without its letter case, a comment sign, or a hint such as the one in "Score (1-5)"."""
    return _key(cell).partition("(")[0].strip().strip("#* ")


def _quote(text: str) -> str:
    return json.dumps(text if len(text) <= 60 else text[:60] + "…", ensure_ascii=False)
