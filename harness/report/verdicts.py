"""What the terminal says of each verdict, and of the whole run."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from harness.graph.results import Result
from harness.report import text
from harness.report.text import Row, count, figure
from harness.scoring.status import tally

_MOST_CAUSES = 3
TABLE_HEAD = ("definition", "verdict", "with", "without", "delta", "95% interval", "effect")


def headline(row: Row) -> str:
    return f"{row['name']}: {row['reason']}"


def notes(result: Result) -> Iterator[str]:
    row = result.row
    if row["status"] == "SKIP":
        return
    for decision in result.decisions:
        prompt = " ".join(result.plan.definition.tasks[decision.sample.task].prompt.split())
        undecided = f"  (undecided: {decision.cause})" if decision.cause else ""
        yield f"{decision.result or '??'}  {prompt[:80]}{'...' * (len(prompt) > 80)}{undecided}"
    if result.decisions:
        yield text.rates(row)
        yield from row["advice"]
    if result.scored:
        yield from _judged(result)
    if row["known_gap"] and row["status"] in ("PASS", "FAIL"):
        yield f"known gap{'' if row['status'] == 'FAIL' else ', which now passes'}: {row['known_gap']}"
    yield from (f"warning: {warning}" for warning in row["warnings"])


def _judged(result: Result) -> Iterator[str]:
    row = result.row
    if effect := text.effect(row):
        yield f"on partial data, {effect}" if row["status"] == "ERROR" else effect
    if row["pass_rate_of"] == "expectations" and row["pass_rate"] is not None:
        yield f"expectations met: {row['pass_rate']:.0%} {text.interval(row['pass_rate_interval'], '.0%')}"
    if row["activation_total"]:
        yield f"{row['skill']} loaded in {row['activated']} of {count(row['activation_total'], 'trial')}"
    if result.plan.rule and row["stopped"] != "budget":  # then its last round was only planned
        yield f"stopped after {count(row['trials'], 'trial')}: {row['stopped']}"
    for name in row["cost"].keys() - {row["treatment"], row["baseline"]}:
        scores = [
            score for cell in row["task_scores"] if cell["condition"] == name for score in cell["scores"]
        ]
        yield f"further condition {name}: {figure(sum(scores) / len(scores) if scores else None)}"
    if any(cost["trials"] for cost in row["cost"].values()):
        yield "a trial takes: " + "; ".join(
            f"{name} {text.cost_per_trial(c)}" for name, c in row["cost"].items()
        )
    if row["judges"] and row["panel"]["reason"]:
        yield ("degraded panel: " if row["panel"]["degraded"] else "") + row["panel"]["reason"]
    if row["noise_floor_hit"]:
        yield "INCONCLUSIVE: a delta under 0.5 is within the noise of judges from one model family"
    causes = {
        entry.cause: f"task {entry.sample.task}, {entry.sample.condition}: {'' if entry.score else 'unscored, '}"
        for entry in reversed(result.scored)
        if entry.cause and entry.cause not in row["reason"]
        if entry.score is None or (row["status"] == "FAIL" and entry.sample.condition == row["treatment"])
    }
    yield from (place + cause for cause, place in list(causes.items())[::-1][:_MOST_CAUSES])


def table_row(row: Row) -> tuple[str, ...]:
    if row.get("kind") == "activation" and row.get("total"):
        measures = f"TPR {figure(row['true_positive_rate'])}", f"FPR {figure(row['false_positive_rate'])}"
        return (row["name"], text.label(row), *measures, "", "", "")
    return (
        row["name"],
        text.label(row),
        figure(row.get("score")),
        figure(row.get("without_score")),
        figure(row.get("delta"), "+.2f"),
        text.interval(row.get("delta_interval")),
        _effect(row),
    )


def _effect(row: Row) -> str:
    if row.get("delta") is None:
        return ""
    return "partial data" if row["status"] == "ERROR" else row.get("effect") or ""


def table(rows: Sequence[Row], width: int | None) -> list[tuple[str, str]]:
    """The head and each row, as its name and the rest. A name that `width` has no room for gets its own line."""
    cells = [TABLE_HEAD, *map(table_row, rows)]
    names, rests = [row[0] for row in cells], text.aligned([row[1:] for row in cells])
    room = max(map(len, names)) + 2
    if width is not None:
        room = max(1, min(room, width - max(map(len, rests))))
    return [
        (name.ljust(room) if len(name) + 2 <= room else f"{name}\n{' ' * room}", rest)
        for name, rest in zip(names, rests, strict=True)
    ]


def totals(rows: Sequence[Row]) -> str:
    counts = tally(rows)
    gaps = f" ({count(counts['known_gaps'], 'known gap')})" if counts["known_gaps"] else ""
    return (
        f"Verdicts: {counts['passed']} PASS, {counts['failed']} FAIL{gaps}, "
        f"{counts['errors']} ERROR, {counts['skipped']} SKIP."
    )


def calls(made: Mapping[str, int], reused: Mapping[str, int], cost: float | None) -> str:
    spent = "" if cost is None else f" Reported cost: {text.money(cost)}."
    return (
        f"Calls made: {made['agent']} agent, {made['judge']} judge. "
        f"Calls reused: {reused['agent']} agent, {reused['judge']} judge.{spent}"
    )


def activation_totals(summary: Mapping[str, Any]) -> str:
    counts = ", ".join(f"{summary[name]} {name.upper()}" for name in ("tp", "fn", "tn", "fp"))
    counts += f", {summary['unscored']} undecided"
    return f"Activation overall: {summary['verdict']}  {text.rates(summary)}  ({counts})"
