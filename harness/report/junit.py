"""Verdicts as JUnit XML: a test case for each definition."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from harness.errors import HarnessError
from harness.report import changes, text
from harness.report.notes import effect, models, other_tasks, warnings_on
from harness.scoring.row import Row

# XML 1.0 has no way to write these, not even as references.
_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_FIGURES = (
    "score",
    "without_score",
    "delta",
    "effect",
    "pass_rate",
    "true_positive_rate",
    "false_positive_rate",
    "unscored",
    "env_id",
)


def write_junit(path: Path, rows: Sequence[Row]) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(junit(rows))
    except OSError as error:
        raise HarnessError(
            f"cannot write {path}: {error.strerror or error}. The results are stored, so running again is free."
        ) from None


def junit(rows: Sequence[Row]) -> bytes:
    cases = [_case(row) for row in rows]
    counts = {name: str(sum(c.find(tag) is not None for c in cases)) for name, tag in _COUNTED.items()}
    about = {"name": "eval-harness", "tests": str(len(cases)), **counts}
    root = Element("testsuites", about)
    SubElement(root, "testsuite", about).extend(cases)
    indent(root)
    body = _ILLEGAL.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'.encode()


def _case(row: Row) -> Element:
    """A row's test case. It is named by id, so that CI follows a definition through a change of its name."""
    seconds = sum(cost.seconds or 0 for cost in row.cost.values())
    case = Element("testcase", classname=f"{row.kind}.{row.adapter}", name=row.id, time=f"{seconds:.3f}")
    row = row.without_empty_claim()
    status, reason = row.status, row.reason
    change = row.change
    of_change = [change.verdict, *changes.sentences(row, change)] if change else []
    if change and change.verdict == "worse":
        reason = f"worse than at {change.ref}: {changes.size(change)}"
        SubElement(case, "failure", message=reason, type="WORSE").text = reason
    elif change and change.unmeasured:
        SubElement(case, "error", message=change.unmeasured, type="ERROR").text = change.unmeasured
    elif status == "FAIL" and change and change.verdict != "new":
        SubElement(case, "skipped", message=f"it fails, and the change is not shown to be why ({reason})")
    elif status == "FAIL" and row.known_gap:
        SubElement(case, "skipped", message=f"known gap: {row.known_gap} ({reason})")
    elif status == "SKIP":
        SubElement(case, "skipped", message=reason)
    elif status != "PASS":
        tag = "failure" if status == "FAIL" else "error"
        SubElement(case, tag, message=reason, type=status).text = reason
    lines = [f"{text.label(row)} {row.name}: {reason}", effect(row) and f"effect {effect(row)}"]
    lines += of_change
    lines += [other_tasks(row) and f"on other tasks like these: {other_tasks(row)}", models([row])]
    lines += [f"{name}: {value}" for name in _FIGURES if (value := getattr(row, name)) is not None]
    lines += [f"warning: {warning}" for warning in warnings_on(row)]
    SubElement(case, "system-out").text = "\n".join(filter(None, lines))
    return case
