"""What reports say of verdicts, and their order: what needs attention comes first."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from harness.graph.plan import Result
from harness.report import changes, text
from harness.report.notes import notes_on
from harness.report.text import count, figure
from harness.scoring.row import Row, tally
from harness.wording import first_few, one_line

_MOST_CAUSES = 3
TABLE_HEAD = ("definition", "verdict", "with", "without", "delta", "95% interval", "effect")


def headline(row: Row) -> str:
    """A row's first line. Where two versions were compared, it tells of the change."""
    if row.change and row.change.is_compared and row.status != "SKIP":
        return f"{row.change.verdict.upper()} {row.name}: {changes.size(row.change)}"
    return verdict(row)


def verdict(row: Row) -> str:
    aside = ", but no effect is shown" if text.shows_no_effect(row) else ""
    return f"{row.status:5} {row.name}: {row.reason}{aside}"


def notes(result: Result) -> Iterator[str]:
    """The lines under a verdict's headline."""
    row = result.row
    if row.status == "SKIP":
        return
    yield from changes.sentences(row, row.change) if row.change else ()
    if row.change and row.change.is_compared:
        yield verdict(row)
    yield from known_gap(row)
    for decision in result.decisions:
        prompt = one_line(result.plan.definition.tasks[decision.sample.task].prompt)
        undecided = f"  (undecided: {decision.cause})" if decision.cause else ""
        yield f"{decision.result or '??'}  {text.cut(prompt, 80)}{undecided}"
    yield from (note.line for note in notes_on(row, adaptive=bool(result.plan.rule)) if note.line)
    yield from causes(row, [(*one.sample[:2], one.score, one.cause) for one in result.scored])
    yield from (f"warning: {warning}" for warning in text.fewer(row.warnings, result.plan.entry.file))


def known_gap(row: Row) -> Iterator[str]:
    if row.known_gap and row.is_scored:
        yield f"known gap{'' if row.status == 'FAIL' else ', which now passes'}: {row.known_gap}"


def causes(row: Row, trials: Sequence[tuple[int, str, float | None, str | None]]) -> Iterator[str]:
    """The first few causes of trials that are unscored, or that brought a failing treatment down.

    Each trial is given as its task, condition, score and cause. Why a known gap fails is no news.
    """
    is_news = row.status == "FAIL" and group_of(row) != "gap"
    places = {
        cause: f"task {task}, {condition}: {'' if score else 'unscored, '}"
        for task, condition, score, cause in reversed(trials)
        if cause and cause not in row.reason
        if score is None or (is_news and condition == row.treatment)
    }
    yield from (place + cause for cause, place in list(places.items())[::-1][:_MOST_CAUSES])


def named_apart(rows: Sequence[Row]) -> list[Row]:
    """The rows, with the adapter in the name of a definition that they hold under several."""
    uses = Counter(row.id for row in rows)
    return [row.updated(name=f"{row.name} ({row.adapter})") if uses[row.id] > 1 else row for row in rows]


def table_row(row: Row) -> tuple[str, ...]:
    if row.kind == "activation" and row.total:
        return (row.name, text.label(row), *text.rate_cells(row), "", "", "")
    scores = figure(row.score), figure(row.without_score), figure(row.delta, "+.2f")
    effect = "partial data" if row.status == "ERROR" and row.delta is not None else text.effect(row)
    shown = text.interval(row.delta_interval), effect
    return (row.name, text.label(row), *scores, *shown)


def table(rows: Sequence[Row], width: int | None) -> list[tuple[str, str]]:
    """The head and each row, as its name and the rest. A name that `width` has no room for gets its own line."""
    cells = [TABLE_HEAD, *map(table_row, named_apart(rows))]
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


def for_this_agent(rows: Sequence[Row]) -> list[Row]:
    """The rows without those that `for_other_agents` sums up."""
    return [row for row in rows if row.skipped_for != "adapter"]


def for_other_agents(rows: Sequence[Row]) -> str:
    """One line for all definitions that are meant for other agents. Empty if there are none."""
    skipped = [row for row in rows if row.skipped_for == "adapter"]
    names = first_few(row.name for row in skipped)
    if len({row.reason for row in skipped}) == 1:
        return f"Skipped {names}: {skipped[0].reason}."
    return f"Skipped {names}: they need other adapters, which `deferred` names." if skipped else ""


def next_step(rows: Sequence[Row], program: str) -> str:
    """The command that tells most about these verdicts. Empty if nothing was scored."""
    if not (scored := in_order(row for row in rows if row.is_scored)):
        return ""
    if group_of(scored[0]) == "fail":
        return f"Next: `{program} explain {shlex.quote(scored[0].id)}` says why it fails."
    return f"Next: `{program} report` writes a page with every trial."


def activation_totals(summary: Mapping[str, Any]) -> str:
    counts = ", ".join(f"{summary[name]} {name.upper()}" for name in ("tp", "fn", "tn", "fp"))
    counts += f", {summary['unscored']} undecided"
    return f"Activation overall: {summary['verdict']}  {text.rates(summary)}  ({counts})"


GROUPS = {
    "worse": "Worse",
    "fail": "Failures",
    "error": "Not measured",
    "better": "Better",
    "unclear": "Changed, within the noise",
    "gap": "Known gaps",
    "pass": "Passed",
    "skip": "Skipped",
    "untouched": "Untouched",
}


def group_of(row: Row) -> str:
    if row.change and row.change.verdict != "new":
        return "error" if row.is_unmeasured and not row.is_new_failure else row.change.verdict
    return group_by_status(row)


def group_by_status(row: Row) -> str:
    if row.status == "FAIL":
        return "gap" if row.known_gap else "fail"
    return "error" if row.status == "ERROR" or row.skipped_for == "access" else row.status.lower()


def in_order(rows: Iterable[Row]) -> list[Row]:
    """The rows by group. Within one, failures go from the worst delta and passes from the best."""

    def place(row: Row) -> tuple[int, bool, bool, float]:
        group, delta = group_of(row), row.delta
        size = (delta or 0) * (-1 if group == "pass" else 1)
        return list(GROUPS).index(group), row.kind == "activation", delta is None, size

    return sorted(rows, key=place)


def conclusion(rows: Sequence[Row], *, finished: bool = True) -> str:
    """The run in a few words. It gives no all-clear for what was not measured."""
    if not finished:
        has_news = any(row.is_new_failure or row.is_unmeasured for row in rows)
        return "The run did not finish" + (f". So far: {conclusion(rows)}" if has_news else "")
    if against := changes.summary(rows):
        return against
    groups = Counter(map(group_of, rows))
    unmeasured = f"{count(groups['error'], 'definition')} could not be measured"
    if groups["fail"]:
        return count(groups["fail"], "failure") + (f", and {unmeasured}" if groups["error"] else "")
    if groups["error"]:
        return unmeasured
    if groups["gap"]:
        return "No failures outside the known gaps"
    return "No failures" if groups["pass"] else "Nothing was measured"
