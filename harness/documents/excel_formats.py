"""The formatting of a sheet's cells in brief: each look once, with the ranges that have it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils import get_column_letter

from harness.documents.extract import listed
from harness.wording import some_of

_LOOKS = 40
_RANGES = 12  # of one look
Cell = tuple[int, int]  # its row and column


def cell_name(row: int, column: int) -> str:
    return f"{get_column_letter(column)}{row}"


def some(names: list[str]) -> str:
    return some_of(names, _RANGES)


def formats(sheet: Any, cells_by_style: dict[int, list[Cell]]) -> Iterator[str]:
    usual = ReadOnlyCell(sheet, 1, 1, None).font
    looks: dict[str, list[Cell]] = defaultdict(list)
    for style, cells in cells_by_style.items():
        if look := _look(ReadOnlyCell(sheet, 1, 1, None, style_id=style), usual):
            looks[look] += cells
    for look, cells in list(looks.items())[:_LOOKS]:
        yield f"Format of {some(_ranges(cells))}: {look}"
    if len(looks) > _LOOKS:
        yield f"({len(looks) - _LOOKS:,} more formats are not shown)"


def _look(cell: Any, usual: Any) -> str:
    font, fill, border = cell.font, cell.fill, cell.border
    colour = _colour(font.color)
    sides = (border.left, border.right, border.top, border.bottom)
    return listed(
        [
            cell.number_format != "General" and f"number format {cell.number_format}",
            font.name != usual.name and font.name,
            font.sz and font.sz != usual.sz and f"{font.sz:g} pt",
            font.b and "bold",
            font.i and "italic",
            font.u and "underlined",
            font.strike and "struck through",
            colour and colour != _colour(usual.color) and f"text {colour}",
            getattr(fill, "patternType", None) and f"fill {_colour(fill.fgColor)}",
            any(side and side.style for side in sides) and "border",
            cell.alignment.horizontal not in (None, "general") and f"aligned {cell.alignment.horizontal}",
            cell.alignment.wrap_text and "wrapped",
        ]
    )


def _colour(colour: Any) -> str:
    if colour is None or colour.type == "auto":
        return ""
    return f"#{colour.rgb[-6:].upper()}" if colour.type == "rgb" else f"{colour.type} colour {colour.value}"


def _ranges(cells: list[Cell]) -> list[str]:
    """Rectangles that cover exactly these cells."""
    left, names = set(cells), []
    for top, first in sorted(left):
        if (top, first) not in left:
            continue
        bottom, last = top, first
        while (top, last + 1) in left:
            last += 1
        while all((bottom + 1, column) in left for column in range(first, last + 1)):
            bottom += 1
        left -= {(row, column) for row in range(top, bottom + 1) for column in range(first, last + 1)}
        names.append(":".join(dict.fromkeys([cell_name(top, first), cell_name(bottom, last)])))
    return names
