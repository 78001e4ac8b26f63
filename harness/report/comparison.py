"""A comparison of two runs, for the terminal, as Markdown and as JSON."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from harness.analysis.comparison import GROUPS, Comparison, FigureChange, Pair, Side
from harness.report import text
from harness.report.markdown import escape, table
from harness.wording import first_few, one_line

_NOISE = {True: "within the noise", False: "beyond the noise", None: "noise unknown"}


def as_json(comparison: Comparison, base: str, run: str) -> dict[str, Any]:
    def entry(pair: Pair) -> dict[str, Any]:
        changes = [change._asdict() | {"within_noise": change.within_noise} for change in pair.changes()]
        about = {"id": pair.either.id, "adapter": pair.either.adapter}
        return about | {"base": _side(pair.before), "run": _side(pair.after), "changes": changes}

    return {
        "base": base,
        "run": run,
        "side_by_side": comparison.side_by_side,
        **{name: [entry(pair) for pair in comparison.group(name)] for name in GROUPS},
        "score_changes": [entry(pair) for pair in comparison.pairs if pair.changes()],
        "drops": [entry(pair) for pair in comparison.drops],
        "warnings": [{"message": message, "ids": ids} for message, ids in comparison.warnings.items()],
        "exit_code": comparison.exit_code,
    }


def _side(side: Side | None) -> dict[str, Any] | None:
    if side is None:
        return None
    verdict = {"adapter": side.row.adapter, "status": side.row.status, "reason": side.row.reason}
    return {**verdict, "known_gap": side.known_gap, **side.figures()}


def as_lines(comparison: Comparison, base: str, run: str) -> Iterator[str]:
    yield f"Base: {base}    Run: {run}"
    if comparison.side_by_side:
        yield from ("", *text.columns(_overview(comparison)))
    for title, rows in _sections(comparison):
        yield from ("", f"{title} ({len({row[0] for row in rows})})")
        yield from (f"  {line}" for line in text.columns(rows))
    yield from ("", *(f"warning: {warning}" for warning in _warnings(comparison)), _totals(comparison))


def as_markdown(comparison: Comparison, base: str, run: str) -> Iterator[str]:
    yield from (f"## eval-harness: {escape(run)} against {escape(base)}", "", _totals(comparison))
    if warnings := list(_warnings(comparison)):
        yield from ("", *(f"- Warning: {escape(warning)}" for warning in warnings))
    for title, rows in _sections(comparison):
        yield from ("", f"### {title}", "", *table([("definition", "change", "detail"), *rows]))
    yield from ("", "### All definitions", "", *table(_overview(comparison)))


def _sections(comparison: Comparison) -> Iterator[tuple[str, Sequence[tuple[str, ...]]]]:
    name = partial(_name, comparison)
    for group, title in GROUPS.items():
        if group != "still_passing" and (pairs := comparison.group(group)):
            yield title, [(name(pair), " -> ".join(map(_status, pair)), _detail(pair)) for pair in pairs]
    if rows := [
        (name(pair), *change_words(change)) for pair in comparison.pairs for change in pair.changes()
    ]:
        yield "Score changes", rows


def _name(comparison: Comparison, pair: Pair) -> str:
    twice = sum(other.either.id == pair.either.id for other in comparison.pairs) > 1
    return f"{pair.either.id} ({pair.either.adapter})" if twice else pair.either.id


def _status(side: Side | None) -> str:
    return side.row.status if side else "absent"


def _detail(pair: Pair) -> str:
    before, after = pair
    if after is None:
        return "only in the base"
    parts = [after.row.reason]
    if before and after.row.is_scored and not before.row.is_scored:
        parts.append(f"the base has no verdict: {before.row.reason}")
    elif pair.group in ("known_gaps", "gaps_now_passing"):
        parts.append(f"known gap: {after.known_gap or (before and before.known_gap)}")
    elif pair.group in ("new_failures", "fixes") and (changes := pair.changes()):
        parts += ["the change is within the noise"] if all(c.within_noise for c in changes) else []
    return one_line("; ".join(filter(None, parts)))


def change_words(change: FigureChange) -> tuple[str, str]:
    """A figure before and after, and the size of that change."""
    measure = text.RATE_NAMES.get(change.measure, change.measure)
    size = f"{change.after - change.before:+.2f} {text.interval(change.interval)}".rstrip()
    noise = _NOISE[change.within_noise] + (f": {change.withheld}" if change.withheld else "")
    return f"{measure} {change.before:.2f} -> {change.after:.2f}", f"{size}, {noise}"


def _overview(comparison: Comparison) -> list[Sequence[str]]:
    def cell(side: Side | None) -> str:
        figures = side.figures() if side else {}
        shown = [f"{text.RATE_NAMES.get(name, name)} {v:.2f}" for name, v in figures.items() if v is not None]
        return ", ".join([_status(side), *shown])

    head = ["definition"]
    for title, sides in zip(("base", "run"), zip(*comparison.pairs, strict=True), strict=True):
        head.append(f"{title} ({'+'.join(sorted({side.row.adapter for side in sides if side}))})")
    return [head, *((_name(comparison, pair), *map(cell, pair)) for pair in comparison.pairs)]


def _warnings(comparison: Comparison) -> Iterator[str]:
    for message, ids in comparison.warnings.items():
        yield f"{message} ({first_few(ids)})" if ids else message


def _totals(comparison: Comparison) -> str:
    counts = {group: len(comparison.group(group)) for group in GROUPS}
    failures = counts.pop("new_failures")
    others = [f"{GROUPS[group].lower()}: {number}" for group, number in counts.items() if number]
    if drops := comparison.drops:
        others.insert(0, f"{text.count(len(drops), 'drop')} beyond the noise")
    return "; ".join([text.count(failures, "new failure") if failures else "No new failure", *others]) + "."
