"""TRANSITIONAL: for rows that are still dicts. Use harness.scoring.row."""

from collections.abc import Mapping, Sequence
from typing import Any

Row = Mapping[str, Any]


def is_new_failure(row: Row) -> bool:
    return row["status"] == "FAIL" and not row.get("known_gap")


def is_unmeasured(row: Row) -> bool:
    return row["status"] == "ERROR" or row.get("skipped_for") == "access"


def exit_code(rows: Sequence[Row]) -> int:
    if any(map(is_new_failure, rows)):
        return 1
    all_skipped = all(row["status"] == "SKIP" and row.get("skipped_for") != "shard" for row in rows)
    return 2 if all_skipped or any(map(is_unmeasured, rows)) else 0


def tally(rows: Sequence[Row]) -> dict[str, Any]:
    """As in the bash harness, skipped rows are outside the total."""
    statuses = [row["status"] for row in rows]
    scores = [
        row["score"] for row in rows if row["status"] in ("PASS", "FAIL") and row.get("score") is not None
    ]
    return {
        "total": len(rows) - statuses.count("SKIP"),
        "passed": statuses.count("PASS"),
        "failed": statuses.count("FAIL"),
        "known_gaps": statuses.count("FAIL") - sum(map(is_new_failure, rows)),
        "errors": statuses.count("ERROR"),
        "skipped": statuses.count("SKIP"),
        "avg_score": sum(scores) / len(scores) if scores else None,
    }
