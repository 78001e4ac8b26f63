"""An Excel file as text: each cell's formula and stored value. Nothing is computed here."""

from collections import defaultdict, deque
from collections.abc import Iterator
from datetime import datetime
from io import BytesIO
from typing import Any

from docx.opc.package import OpcPackage
from openpyxl import load_workbook
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser

from harness import limits
from harness.documents import office
from harness.documents.excel_formats import Cell, cell_name, formats, some
from harness.documents.extract import Extract, UnreadableDocument, listed, with_br_tags
from harness.documents.office import RELATIONSHIP, Part, name_of, related, xml_of

_CELLS = 300_000  # that are looked at in one workbook
_SHEET_CHARS = 100_000
_LAST_ROWS = 5  # of a sheet that is cut, since totals stand there


def read(data: bytes) -> dict[str, Any]:
    extract = Extract()
    part = OpcPackage.open(office.checked_archive(data, extract)).main_document_part
    root = xml_of(part)
    if name_of(root) != "workbook":
        raise UnreadableDocument("it is not an Excel file")
    book = load_workbook(BytesIO(data), read_only=True, keep_links=False)
    entries = root.findall("{*}sheets/{*}sheet")
    # XlsxWriter stores 0 for each formula, and asks Excel to compute them all on loading.
    zero_is_unset = any(each.get("fullCalcOnLoad") in ("1", "true") for each in root.iterfind("{*}calcPr"))
    extract.add(f"Sheets: {listed(entry.get('name') for entry in entries)}")
    for name in root.iterfind("{*}definedNames/*"):
        extract.add(f"Name {name.get('name').removeprefix('_xlnm.')} = {name.text}")
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    parts = [part.rels[entry.get(RELATIONSHIP + "id")].target_part for entry in entries]
    large = sum(len(each.blob) > 20_000 for each in parts) or 1  # the small ones hardly draw on the limits
    for entry, sheet_part in zip(entries, parts, strict=True):
        title, hidden = entry.get("name"), entry.get("state", "visible") != "visible"
        extract.add(
            "", f"## Sheet {title}" + (" {hidden}" if hidden else ""), *_attached(sheet_part, extract)
        )
        if title in sheets and not extract.full:
            parser = _Parser(sheets[title], sheet_part, zero_is_unset)
            chars = min(_SHEET_CHARS, limits.DOCUMENT_CHARS * 3 // 4 // large)
            rows, styles = _rows(parser, _CELLS // large, chars, extract)
            extract.add(
                *_features(parser, sheet_part), *formats(sheets[title], styles), *rows or ["(no cells)"]
            )
    return extract.result()


class _Parser(WorkSheetParser):  # type: ignore[misc]
    """openpyxl's streaming parser. Its public readers give formulas or values, and fill a sparse sheet's gaps."""

    def __init__(self, sheet: Any, part: Part, zero_is_unset: bool) -> None:
        book = sheet.parent
        dates = {"date_formats": book._date_formats, "timedelta_formats": book._timedelta_formats}
        super().__init__(BytesIO(part.blob), sheet._shared_strings, data_only=True, epoch=book.epoch, **dates)
        self.title, self._zero_is_unset = sheet.title, zero_is_unset

    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell: dict[str, Any] = super().parse_cell(element)
        if element.find(FORMULA_TAG) is not None:
            formula, stored = self.parse_formula(element), element.findtext(VALUE_TAG)
            if not isinstance(formula, str):
                formula = f"{{{getattr(formula, 'text', '=TABLE()')}}} over {formula.ref}"
            unset = not stored and element.get("t") != "str"
            cell |= {"formula": formula, "unset": unset or (self._zero_is_unset and stored == "0")}
        return cell


def _rows(
    parser: _Parser, most_cells: int, most_chars: int, extract: Extract
) -> tuple[list[str], dict[int, list[Cell]]]:
    """A line for each row that holds anything, and the cells of each style."""
    lines: list[str] = []
    last: deque[list[dict[str, Any]]] = deque(maxlen=_LAST_ROWS)
    styles: dict[int, list[Cell]] = defaultdict(list)
    beyond, ending = 0, []
    for number, cells in parser.parse():
        if most_cells < 0:
            extract.leave_out(f"sheet {parser.title} from row {number:,} on")
            last.clear()
            ending = [f"(the rest, from row {number:,} on, was not read)"]
            break
        most_cells -= len(cells) + 1
        filled = [cell for cell in cells if cell["value"] not in (None, "") or "formula" in cell]
        for cell in filled:
            styles[cell["style_id"] or 0].append((cell["row"], cell["column"]))
        if filled and most_chars > 0:
            lines.append(" | ".join(map(_cell, filled)))
            most_chars -= len(lines[-1])
        elif filled:
            last.append(filled)
            beyond += 1
    if skipped := beyond - len(last):
        extract.leave_out(f"{{n}} row{{s}} of sheet {parser.title}", skipped)
        lines.append(f"({skipped:,} rows are not shown)")
    return [*lines, *(" | ".join(map(_cell, cells)) for cells in last), *ending], styles


def _cell(cell: dict[str, Any]) -> str:
    name, shown = cell_name(cell["row"], cell["column"]), _value(cell["value"], cell["data_type"])
    if "formula" in cell:
        return f"{name}: {with_br_tags(cell['formula'])} → {'(not computed)' if cell['unset'] else shown}"
    return f"{name}: {shown}"


def _value(value: Any, data_type: str) -> str:
    """A value as Excel means it. Text is quoted, so that it cannot pass for a number or a formula."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return f'"{with_br_tags(value or "")}"' if data_type in ("s", "str", "inlineStr") else str(value)


def _features(parser: _Parser, part: Part) -> Iterator[str]:
    """What the parser met beside the cells."""
    for view in getattr(getattr(parser, "views", None), "sheetView", ()):
        if view.pane and view.pane.state in ("frozen", "frozenSplit"):
            yield f"Frozen: {view.pane.ySplit or 0:g} rows, {view.pane.xSplit or 0:g} columns"
    columns = parser.column_dimensions.items()
    if widths := [f"{name} {float(each['width']):.3g}" for name, each in columns if "width" in each]:
        yield f"Column widths: {some(widths)}"
    dimensions = [*columns, *parser.row_dimensions.items()]
    if hidden := [name for name, each in dimensions if each.get("hidden") in ("1", "true")]:
        yield f"Hidden columns and rows: {some(hidden)}"
    if parser.merged_cells and parser.merged_cells.mergeCell:
        yield f"Merged: {some([merged.ref for merged in parser.merged_cells.mergeCell])}"
    if auto_filter := getattr(parser, "auto_filter", None):
        yield f"Filter: {auto_filter.ref}"
    if getattr(parser, "protection", None):
        yield "Protected"
    for formatting in parser.formatting:
        rules = "; ".join(listed([rule.type, rule.operator, *rule.formula]) for rule in formatting.rules)
        yield f"Conditional format of {formatting.sqref}: {rules}"
    for rule in getattr(getattr(parser, "data_validations", None), "dataValidation", ()):
        yield f"Validation of {rule.sqref}: {listed([rule.type, rule.operator, rule.formula1, rule.formula2])}"
    links = parser.hyperlinks.hyperlink
    if targets := [
        f"{x.ref} {part.rels[x.id].target_ref if x.id in part.rels else x.location}" for x in links
    ]:
        yield f"Links: {some(targets)}"


def _attached(sheet: Part, extract: Extract) -> Iterator[str]:
    """A sheet's tables, comments, charts and pictures, which are parts of their own."""
    for table in map(xml_of, related(sheet, "table")):
        yield f"Table {table.get('displayName')}: {table.get('ref')}"
    for pivot in map(xml_of, related(sheet, "pivotTable")):
        yield f"Pivot table {pivot.get('name')}: {listed(at.get('ref') for at in pivot.iter('{*}location'))}"
    for comments in map(xml_of, related(sheet, "comments")):
        for comment in comments.iter("{*}comment"):
            words = "".join(text.text or "" for text in comment.iter("{*}t"))
            yield f"Comment on {comment.get('ref')}: {with_br_tags(words)}"
    for part in related(sheet, "drawing"):
        for drawn in xml_of(part).iter("{*}graphicFrame", "{*}pic", "{*}sp"):
            if name_of(drawn) == "graphicFrame":
                yield office.graphic(drawn, part, extract)
            elif name_of(drawn) == "pic":
                yield office.picture(drawn, extract)
            elif words := office.drawn_text(drawn):
                yield f"[text box: {words}]"
