"""A run folder as reports see it: every row in today's shape, whichever harness wrote it."""

from collections.abc import Iterator

from harness.report import shapes
from harness.report.shapes import conform
from harness.report.text import count
from harness.runs import old_activation
from harness.runs.details import output_name
from harness.runs.folder import Row, RunFolder, join_key
from harness.runs.old_zeros import without_zeros
from harness.runs.recorded import STATUSES, is_old
from harness.suite.model import roles


def rows_in(run: RunFolder) -> list[Row]:
    return [readable(row) for row in old_activation.rows_of(run)]


def readable(given: Row) -> Row:
    row: Row = conform(given, shapes.ROW)
    row["id"] = row["id"] or row["name"] or "unnamed"
    row["name"], row["kind"] = row["name"] or row["id"], row["kind"] or "eval"
    row["cost"] = {name: cost for name, cost in row["cost"].items() if cost["trials"]}
    if row["status"] not in STATUSES:
        row |= {"status": "ERROR", "reason": f'the row has no known status ("{row["status"]}")'}
    if not row["treatment"] and (names := list(dict.fromkeys(c["condition"] for c in row["task_scores"]))):
        row["treatment"], row["baseline"] = roles(names)
    if is_old(row):
        _set_zeros_aside(row)
    return row


def _set_zeros_aside(row: Row) -> None:
    """The bash harness scores a trial 0 when it has no data, and may call that a FAIL."""
    row["no_interval"] = "the bash harness recorded none"
    scores: dict[str, list[float | None]] = {}
    for cell in row["task_scores"]:
        scores.setdefault(cell["condition"], []).extend(cell["scores"])
    unscored = sum(not score for column in scores.values() for score in column)
    # A FAIL names the gate that it missed. A PASS does not, and a report has no definition to ask.
    settled = without_zeros(row, None) if unscored and row["status"] == "FAIL" else row
    row["unscored"] = unscored
    if not unscored:
        return
    row["warnings"].append(
        f"{count(row['unscored'], 'trial')} unscored, usually after a timeout. "
        "The bash harness wrote 0 for each, and its means and verdict may rest on that"
    )
    for condition, figures in (("baseline", ["without_score"]), ("treatment", ["score", "with_score"])):
        if row[condition] in scores and not any(scores[row[condition]]):
            row |= dict.fromkeys(["delta", *figures])
            cause = f"no trial of {row[condition]} was scored"
            if row["status"] != "ERROR":
                row |= {
                    "status": "ERROR",
                    "reason": f"{cause} (recorded as {row['status']}: {row['reason']})",
                }
    if row["status"] == "FAIL":
        row |= {"status": settled["status"], "reason": settled["reason"]}


def caveats(run: RunFolder) -> list[str]:
    """What a reader must know before trusting the totals."""
    found = []
    if not run.finished:
        found.append("This run did not finish. Definitions that had no verdict yet are missing here.")
    if run.damage:
        found.append(f"{run.damage}.")
    if any(row.get("status") == "FAIL" and "known_gap" not in row for row in run.rows):
        found.append("This run does not record known gaps, so every FAIL counts as a new failure.")
    return found


def details_in(run: RunFolder, row: Row) -> Row:
    """The row's line of details.jsonl, or as much of one as the folder's other files give."""
    kept = run.details.get(join_key(row))
    if kept is None and row["kind"] == "activation":
        kept = _activation_details(run, row)
    details: Row = conform(kept or {"trials": list(_scored_trials(row))}, shapes.DETAILS)
    details["trials"] = [t for t in details["trials"] if t["task"] is not None and t["trial"] is not None]
    return details


def _scored_trials(row: Row) -> Iterator[Row]:
    for cell in row["task_scores"]:
        causes = {entry["trial"]: entry["cause"] for entry in cell["causes"]}
        scores = iter(cell["scores"])
        for number in range(1, len(cell["scores"]) + len(causes) + 1):
            score = None if number in causes else next(scores, None) or None
            yield {
                "task": cell["task"],
                "condition": cell["condition"],
                "trial": number,
                "score": score,
                "cause": "" if score else causes.get(number, "recorded as 0, usually after a timeout"),
                "output": output_name(row["name"], cell["condition"], cell["task"], number),
            }


def _activation_details(run: RunFolder, row: Row) -> Row:
    prompts: dict[tuple[str, bool], list[Row]] = {}
    for given in (*old_activation.activation_lines(run), *run.lines("activation-unscored.jsonl")):
        line = conform(given, shapes.ACTIVATION_LINE)
        if line["id"] == row["id"] or (not line["id"] and line["skill"] == row["skill"]):
            prompts.setdefault((line["input"], line["expect"]), []).append(line)
    return {
        "definition": {"tasks": [{"prompt": text, "expect_activation": expect} for text, expect in prompts]},
        "trials": [
            line | {"task": task, "trial": number, "condition": row["treatment"] or "with-skill"}
            for task, lines in enumerate(prompts.values())
            for number, line in enumerate(lines, 1)
        ],
    }
