"""What an edit did, in words: for one definition, and for a run against an earlier commit."""

from collections import Counter
from collections.abc import Iterator, Sequence

from harness.report import text
from harness.report.text import count, figure
from harness.scoring.change import Change, TaskChange
from harness.scoring.row import Row

HEAD = ("definition", "change", "previous", "now", "delta", "interval", "tasks", "tokens")
_ORDER = ("worse", "better", "unclear", "new", "untouched")
_MOST_TASKS = 3


def is_untouched(row: Row) -> bool:
    return bool(row.change and row.change.verdict == "untouched")


def compared(rows: Sequence[Row]) -> list[tuple[Row, Change]]:
    """The rows whose two versions were compared, the worst first."""
    found = [(row, row.change) for row in rows if row.change and row.change.is_compared]
    return sorted(found, key=lambda pair: (_ORDER.index(pair[1].verdict), pair[1].delta or 0))


def size(change: Change) -> str:
    """By how much it changed."""
    if change.score is None or change.delta is None:
        return f"not compared: {change.unmeasured or 'it has no trials'}"
    if change.rates:
        known = {name: one for name, one in change.rates.items() if one.now is not None}
        return ", ".join(
            f"{text.RATE_NAMES.get(n, n)} {figure(r.previous)} -> {figure(r.now)}" for n, r in known.items()
        )
    sure = (
        f", {100 * (change.confidence or 0):.4g}% interval {text.interval(change.interval)}"
        if change.interval
        else ""
    )
    return f"{change.score:.2f} -> {change.score + change.delta:.2f} ({change.delta:+.2f}{sure})"


def sentences(row: Row, change: Change) -> Iterator[str]:
    """What is worth knowing of a change beside its verdict and its size."""
    if change.reason:
        yield f"since {change.ref}: {change.reason}"
    if moved := _moved(change):
        shown = (f"{_named(one)} {figure(one.previous)} -> {figure(one.now)}" for one in moved[:_MOST_TASKS])
        yield "; ".join(shown) + (f"; and {len(moved) - _MOST_TASKS} more" if moved[_MOST_TASKS:] else "")
    if change.tokens and (growth := _growth(change)):
        yield f"tokens of a trial: {change.tokens.previous:,.0f} -> {change.tokens.now:,.0f} ({growth})"
    if change.second_look:
        yield f"a drop was plausible, so a second look took {change.trials} trials of each task"
    if change.unmeasured and change.delta is not None:
        yield f"a drop is not ruled out: {change.unmeasured}"
    elif change.verdict == "unclear" and change.delta is not None and not change.interval:
        yield "one trial of each task cannot tell a change from noise"
    if flip := _flip(row, change):
        yield flip


def _flip(row: Row, change: Change) -> str | None:
    if row.status != "FAIL" or row.is_new_failure or change.previous_status not in ("PASS", "FAIL"):
        return None
    if change.previous_status == "FAIL":
        return "the previous version fails today's definition too, so the gate lets it through"
    return "it went from PASS to FAIL, but by no more than the noise, so the gate lets it through"


def _moved(change: Change) -> list[TaskChange]:
    """The tasks whose means differ, from the one that moved most in the direction of the whole."""
    pairs = [
        (one.now - one.previous, one)
        for one in change.tasks
        if one.now is not None and one.previous is not None
    ]
    way = -1 if (change.delta or 0) > 0 else 1
    return [one for moved, one in sorted(pairs, key=lambda pair: way * pair[0]) if abs(moved) > 1e-9]


def _named(task: TaskChange) -> str:
    return f"task {task.task}" + (f" ({task.name})" if task.name else "")


def _growth(change: Change) -> str:
    previous, now = (change.tokens.previous, change.tokens.now) if change.tokens else (None, None)
    return f"{now / previous - 1:+.0%}" if previous and now is not None else ""


def table(rows: Sequence[Row]) -> list[tuple[str, ...]]:
    """The head and a line for each comparison; empty if there is none. Activation is its share of right trials."""

    def line(row: Row, change: Change) -> tuple[str, ...]:
        now = None if change.score is None or change.delta is None else change.score + change.delta
        tasks = [str(one.task) for one in _moved(change)]
        moved = ", ".join(tasks[:_MOST_TASKS]) + (", ..." if tasks[_MOST_TASKS:] else "")
        verdict = "not measured" if row.is_unmeasured and change.verdict == "unclear" else change.verdict
        figures = (
            figure(change.score),
            figure(now),
            figure(change.delta, "+.2f"),
            text.interval(change.interval),
        )
        return (row.name, verdict, *figures, moved, _growth(change))

    lines = [line(*pair) for pair in compared(rows)]
    return [HEAD, *lines] if lines else []


def summary(rows: Sequence[Row]) -> str | None:
    """A run against an earlier commit in one line, or None for a plain run."""
    changes = [row.change for row in rows if row.change]
    if not changes:
        return None
    verdicts = Counter[str](change.verdict for change in changes)
    parts = [f"{verdicts[verdict]} {verdict}" for verdict in _ORDER if verdicts[verdict]]
    failing = sum(bool(row.change and row.change.verdict == "new" and row.is_new_failure) for row in rows)
    asides = [f"{failing} of the new fail{'s' * (failing == 1)}"] if failing else []
    if unmeasured := sum(row.is_unmeasured for row in rows):
        asides.append(f"{count(unmeasured, 'definition')} could not be measured")
    return f"Against {changes[0].ref} ({changes[0].commit[:7]}): " + "; ".join([", ".join(parts), *asides])
