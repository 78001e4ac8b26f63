"""What `gc` found or freed, as the terminal shows it."""

from collections.abc import Iterator
from typing import Any

from harness.report.text import columns

_WORDS = {
    "runs": "run folders",
    "failures": "failed attempts",
    "absences": "judges' absences",
    "checks": "results of run checks",
    "blobs": "workspace files",
    "fixtures": "prepared fixtures",
    "damaged": "damaged records",
    "temporary": "temporary files",
}


def garbage_lines(report: dict[str, Any]) -> Iterator[str]:
    table = [
        (_WORDS.get(kind, kind), str(found["count"]), _size(found["bytes"]))
        for kind, found in report["kinds"].items()
        if found["count"]
    ]
    if unknown := ", ".join(report["unknown"]):
        yield f"Kept: all that these may need, as their keys cannot be worked out: {unknown}"
    if not table:
        yield "There is nothing to free."
        return
    yield from columns(table)
    if report["runs"]:
        yield f"Run folders: {', '.join(report['runs'])}"
    size = _size(report["bytes"])
    yield f"Freed {size}." if report["deleted"] else f"This would free {size}. To delete, add --yes."
    if report["running"]:
        yield "A run is in progress, and may yet come to need some of this."


def _size(size: int) -> str:
    power = min(3, max(0, size.bit_length() - 1) // 10)
    return f"{size / 1024**power:.1f} {'KMG'[power - 1]}B" if power else f"{size} bytes"
