"""Show what neither the current tree nor a kept run folder needs, and with --yes delete it.

Every run folder is kept unless --keep says otherwise. Nothing is deleted while a run is in progress (exit 2).
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.cli import options
from harness.graph.project import Project
from harness.report.text import columns, warn
from harness.runs.gc.garbage import collect

EXAMPLE = "gc\ngc --keep 5 --yes"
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


def configure(parser: ArgumentParser) -> None:
    add, number = parser.add_argument, options.whole_number(1)
    add("--yes", action="store_true", help="delete; without it nothing changes")
    add("--keep", type=number, metavar="N", help="also let all but the newest N run folders go")
    options.add(parser, "--json")


def run(args: Namespace) -> int:
    project = Project(options.settings_of(args))
    with project:
        garbage, sizes, busy = collect(project, args.keep, deleting=args.yes)
    kinds = {kind: {"count": len(paths), "bytes": sizes[kind]} for kind, paths in garbage.paths.items()}
    for message in project.store.damaged.values():
        warn(f"{message}. It is left in place until a run replaces it.")
    report = {
        "deleted": args.yes,
        "bytes": sum(kind["bytes"] for kind in kinds.values()),
        "kinds": kinds,
        "runs": [Path(path).name for path in garbage.paths["runs"]],
        "unknown": garbage.unknown,
        "running": busy,
    }
    options.show(args, report, _lines(report))
    return 0


def _lines(report: dict[str, Any]) -> Iterator[str]:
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
