"""The order in which reports show rows: what needs attention comes first."""

from collections import Counter
from collections.abc import Iterable, Sequence

from harness.report.text import count
from harness.scoring.row import Row

GROUPS = {
    "fail": "New failures",
    "error": "Not measured",
    "gap": "Known gaps",
    "pass": "Passed",
    "skip": "Skipped",
}


def group_of(row: Row) -> str:
    if row.is_new_failure:
        return "fail"
    if row.is_unmeasured:
        return "error"
    return {"FAIL": "gap", "PASS": "pass", "SKIP": "skip"}[row.status]


def in_order(rows: Iterable[Row]) -> list[Row]:
    """The rows by group. Within one, failures go from the worst delta and passes from the best."""

    def place(row: Row) -> tuple[int, bool, bool, float]:
        group, delta = group_of(row), row.delta
        size = (delta or 0) * (-1 if group == "pass" else 1)
        return list(GROUPS).index(group), row.kind == "activation", delta is None, size

    return sorted(rows, key=place)


def conclusion(rows: Sequence[Row]) -> str:
    """The run in a few words. It gives no all-clear for what was not measured."""
    groups = Counter(map(group_of, rows))
    unmeasured = f"{count(groups['error'], 'definition')} could not be measured"
    if groups["fail"]:
        return count(groups["fail"], "new failure") + (f", and {unmeasured}" if groups["error"] else "")
    if groups["error"]:
        return unmeasured
    return "No new failures" if groups["pass"] or groups["gap"] else "Nothing was measured"
