"""Rows and figures as words, for the terminal and for every other report."""

import contextlib
import json
import os
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from harness.graph.estimate import Estimate
    from harness.scoring.row import Row

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
RATE_NAMES = {"true_positive_rate": "TPR", "false_positive_rate": "FPR"}
_LEAST_ROOM = 30  # for a column of prose
_MOST_OF_ONE_FILE = 5


def printable(text: str) -> str:
    """The text without control characters, since agents' words must not be able to drive the terminal."""
    return _CONTROL.sub("?", text)


def say(text: str = "", stream: TextIO | None = None) -> None:
    write(printable(text) + "\n", stream or sys.stdout)


def write(text: str, stream: TextIO) -> None:
    """Write and flush. A run outlives its terminal or its reader, so a closed stream is no error."""
    try:
        stream.write(text)
        stream.flush()
    except (OSError, ValueError):
        with contextlib.suppress(OSError, ValueError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def width_of(stream: TextIO) -> int | None:
    """The terminal's width. None for a pipe or a file, whose lines stay whole for whatever reads them."""
    try:
        return os.get_terminal_size(stream.fileno()).columns or None
    except (AttributeError, OSError, ValueError):
        return None


def wrapped(line: str, width: int | None, indent: int = 4) -> str:
    """The line broken between words only, so that a path can still be copied or clicked."""
    if width is None or len(line) <= width:
        return line
    import textwrap

    lead = " " * indent
    return textwrap.fill(line, width, subsequent_indent=lead, break_long_words=False, break_on_hyphens=False)


def say_wrapped(text: str, stream: TextIO | None = None) -> None:
    width = width_of(stream or sys.stdout)
    say("\n".join(wrapped(line, width) for line in text.split("\n")), stream)


def fewer(warnings: Sequence[str], file: str) -> list[str]:
    """The warnings, with a count in place of all but the first few that are about lines of `file`."""
    surplus = [one for one in warnings if re.match(rf"{re.escape(file)}:\d", one)][_MOST_OF_ONE_FILE:]
    if len(surplus) < 2:
        return list(warnings)
    rest = f"{file} has {len(surplus)} more warnings, which `lint` lists."
    return [rest if one == surplus[0] else one for one in warnings if one not in surplus[1:]]


def warn(message: str) -> None:
    say_wrapped(f"warning: {message}", sys.stderr)


def say_json(value: Any) -> None:
    """Print plain JSON, which may hold rows."""
    say(json.dumps(value, indent=2, allow_nan=False, default=lambda one: one.to_json()))


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def agent(adapter: str, model: str | None) -> str:
    return f"{adapter}:{model}" if model else adapter


def cut(words: str, most: int, ellipsis: str = "...") -> str:
    return words[:most] + ellipsis if len(words) > most else words


def figure(value: float | None, form: str = ".2f") -> str:
    return "-" if value is None else format(value, form)


def interval(bounds: Sequence[float] | None, form: str = "+.2f") -> str:
    return f"[{bounds[0]:{form}}, {bounds[1]:{form}}]" if bounds else ""


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "unknown"
    if seconds < 120:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def money(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    return f"${dollars:.2f}" if round(dollars, 4) >= 0.1 else f"${dollars:.4f}"


def expected_cost(estimates: Collection["Estimate"], times: float = 1) -> str | None:
    """What some calls should cost `times` over, or None if they have no known price."""
    known = sum(one.known_cost_usd for one in estimates)
    if not any(one.unpriced_calls for one in estimates):
        return f"about {money(known * times)}"
    return f"at least {money(known * times)}" if known else None


def cost_clause(estimates: Collection["Estimate"], calls: int) -> str:
    """`expected_cost` as a clause about so many calls, with the number that it leaves out."""
    if not (cost := expected_cost(estimates)):
        return "no stored call shows their cost"
    left_out = sum(one.unpriced_calls for one in estimates)
    return f"they should cost {cost}" + (
        f", which leaves out {left_out} of the {calls} calls" if left_out else ""
    )


def calls(made: Mapping[str, Any], reused: Mapping[str, Any], dollars: float | None, unpriced: int) -> str:
    """What a run paid for and what it reused, each given by role. `dollars` leaves out `unpriced` calls."""
    new, old = (f"{number['agent']} agent, {number['judge']} judge" for number in (made, reused))
    spent = "" if dollars is None else f" Reported cost: {money(dollars)}."
    caveat = f"\nThat leaves out {count(unpriced, 'call')} whose cost was not reported." if unpriced else ""
    return f"Calls made: {new}. Calls reused: {old}.{spent}{caveat}"


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """A table for standard output, with an entry for each row."""
    return aligned(rows, width_of(sys.stdout))


def aligned(rows: Sequence[Sequence[str]], width: int | None = None) -> list[str]:
    """A table's lines. A last cell too long for `width` wraps in its column or, if that is narrow, below."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for *cells, last in rows:
        lead = "".join(cell.ljust(size + 2) for cell, size in zip(cells, widths, strict=False))
        if width is None or not last or len(lead + last) <= width:
            lines.append((lead + last).rstrip())
        elif width - len(lead) >= _LEAST_ROOM:
            lines.append(lead + wrapped(" " * len(lead) + last, width, len(lead)).lstrip())
        else:
            lines.append(f"{lead.rstrip()}\n{wrapped(f'    {last}', width)}")
    return lines


def label(row: "Row") -> str:
    """A row's status, with what qualifies it."""
    notes = ["known gap"] if row.known_gap and row.status == "FAIL" else []
    if shows_no_effect(row):
        notes.append("no effect shown")
    elif row.noise_floor_hit and row.status == "PASS":  # beside a FAIL it would read as the cause
        notes.append("small delta")
    return row.status + (f" ({', '.join(notes)})" if notes else "")


def shows_no_effect(row: "Row") -> bool:
    """Whether a row passed its gates without showing that the skill made a difference."""
    is_open = row.effect == "inconclusive" if row.effect else bool(row.noise_floor_hit)
    return row.status == "PASS" and is_open


def effect(row: "Row") -> str:
    """A row's effect in one word. An ERROR row claims none, even where an earlier release wrote one."""
    if row.delta is None or not row.effect:
        return ""
    return "withheld" if row.effect_withheld or row.status == "ERROR" else row.effect


def rate_cells(row: "Row") -> list[str]:
    """An activation row's two rates, each behind its name."""
    return [f"{name} {figure(getattr(row, field))}" for field, name in RATE_NAMES.items()]


def rates(figures: Mapping[str, Any]) -> str:
    """TPR and FPR in the JSON of an activation row or summary, with their intervals."""
    return "  ".join(
        f"{name} {figure(figures.get(key))} {interval(figures.get(key + '_interval'), '.2f')}".rstrip()
        for key, name in RATE_NAMES.items()
    )
