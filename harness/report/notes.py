"""What is worth saying of a verdict beside its reason: one list, which the terminal and the page both show."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.report import text
from harness.report.text import count, figure
from harness.runs.folder import RunFolder
from harness.scoring.row import NO_VERDICT, Cost, Row
from harness.stats.intervals import mean_of_known
from harness.wording import first_few

DOUBT = "Doubt"  # the title of the notes that the page marks as warnings


class Note(NamedTuple):
    title: str | None  # on the page; None if the page shows the fact in another way
    words: str  # under that title
    line: str | None  # in the terminal; None if it is not worth a line there


def notes_on(row: Row, *, adaptive: bool = False) -> Iterator[Note]:
    """The notes in the terminal's order. Only of an `adaptive` run does the terminal say why it stopped."""
    if row.kind == "activation" and row.total is not None:
        yield Note(None, "", text.rates(row.to_json()))
    yield from (Note("Advice", advice, advice) for advice in row.advice)
    yield from _measurements(row, adaptive)
    if row.judges and row.panel and row.panel.reason:
        words = f"degraded panel: {row.panel.reason}" if row.panel.degraded else row.panel.reason
        yield Note(DOUBT, words, words)
    if row.noise_floor_hit:
        words = "INCONCLUSIVE: a delta under 0.5 is within the noise of judges from one model family"
        yield Note(DOUBT, words, words)
    if row.unscored and (row.carried_from or not row.is_legacy):  # otherwise a warning says it
        words = f"{count(row.unscored, 'trial')} gave no data, and the figures leave that out"
        yield Note(DOUBT, words, None)


def warnings_on(row: Row) -> list[str]:
    """The warnings for a summary that has no room for the notes. They name a judge that was missing."""
    if row.judges and row.panel and row.panel.reduced and row.panel.reason:
        return [row.panel.reason, *row.warnings]
    return row.warnings


def _measurements(row: Row, adaptive: bool) -> Iterator[Note]:
    yield from _of_case(row)
    if words := effect(row):
        partial = "on partial data, " if row.status == "ERROR" else ""
        yield Note("Effect", words, f"{partial}effect {words}")
    elif row.delta is not None and row.no_interval:
        yield Note("Effect", row.no_interval, None)
    if words := other_tasks(row):
        yield Note("On other tasks", words, f"on other tasks like these: {words}")
    elif row.independent_tasks == 1 and row.delta is not None:
        yield Note("On other tasks", "unknown: that takes at least 2 tasks with trials of their own", None)
    if row.plugin_eval:
        yield Note("To pass", f"case score ≥ {row.plugin_eval.threshold:g}", None)
    elif row.threshold is not None:
        is_gated = row.baseline and row.delta_threshold is not None
        gate = f" and delta ≥ {row.delta_threshold:g}" if is_gated else ""
        yield Note("To pass", f"score ≥ {row.threshold:g}{gate}", None)
    if row.pass_rate_of == "expectations" and row.pass_rate is not None:
        rate, bounds = f"{row.pass_rate:.0%}", text.interval(row.pass_rate_interval, ".0%")
        yield Note("Expectations", f"{rate} met {bounds}", f"expectations met: {rate} {bounds}")
    if row.activation_total:
        words = f"in {row.activated} of {count(row.activation_total, 'trial')}"
        yield Note("Skill loaded", words, f"{row.skill} loaded {words}")
    if row.stopped:
        words = f"after {count(row.trials or 0, 'trial')}: {row.stopped}"
        was_made = adaptive and row.stopped != "budget"  # otherwise its last round was only planned
        line = f"stopped {words}" if was_made else None
        yield Note(None if row.stopped == "trials" else "Stopped", words, line)
    if row.kind == "activation":
        return
    for name in row.cost:
        if name not in row.roles and name in row.without_change().cost:
            average = mean_of_known(score for cell in row.scores_of(name) for score in cell)
            yield Note(None, "", f"further condition {name}: {figure(average)}")
    if any(cost.trials for cost in row.cost.values()):
        each = "; ".join(f"{name} {_cost_per_trial(cost)}" for name, cost in row.cost.items())
        yield Note(None, "", f"a trial takes: {each}")


def _of_case(row: Row) -> Iterator[Note]:
    """The figures of `claude plugin eval`, and each grader that the plugin's trials did not all pass."""
    if not (case := row.plugin_eval) or not any(cost.trials for cost in row.cost.values()):
        return
    words = f"{figure(case.score)} with the plugin"
    if row.baseline:
        words += f", {figure(case.without_score)} without, delta {figure(case.delta, '+.2f')}"
    yield Note("Case score, 0 to 1", words, f"case score, from 0 to 1: {words}")
    for grader in case.graders:
        if (own := grader.trials.get(row.treatment or "")) and (own.failed or own.no_data):
            words = f"{grader.name} passed in {own.passed} of {count(own.passed + own.failed + own.no_data, 'trial')}"
            words += f", and has no data in {own.no_data}" if own.no_data else ""
            words += "" if grader.scored else "; it is not scored"
            yield Note("Grader", words, f"grader {words}")


def effect(row: Row) -> str:
    """The effect with its interval, or with why it has none. Empty if the row has no delta."""
    if not (word := text.effect(row)) or row.delta is None:
        return ""
    if word == "withheld":
        return f"withheld: {row.effect_withheld or NO_VERDICT}"
    if not row.delta_interval:
        return f"{word}: {row.no_interval or 'there are too few trials for an interval'}"
    words = (
        f"{word}: delta {row.delta:+.2f}, 95% interval {text.interval(row.delta_interval)} {_on_these(row)}"
    )
    if word != "inconclusive":
        return words
    if row.trials_to_settle:
        return f"{words}; about {row.trials_to_settle} trials would settle it"
    return f"{words}; more trials are unlikely to settle it"


def _on_these(row: Row) -> str:
    tasks, independent = len({cell.task for cell in row.task_scores}), row.independent_tasks
    if independent and independent < tasks:
        return f"on these {tasks} tasks, which share trials and count as {independent}"
    return "on this task" if tasks == 1 else "on these tasks"


def other_tasks(row: Row) -> str:
    """The interval for other tasks like these, and what would narrow it. Empty if the row has none to show."""
    if not row.general_interval or text.effect(row) == "withheld":
        return ""
    (low, high), words = row.general_interval, f"95% interval {text.interval(row.general_interval)}"
    return words + ("; more tasks would help more than more trials" if low <= 0 <= high else "")


def models(rows: Sequence[Row]) -> str:
    """The models that answered, once if they are the same throughout. Empty if no agent named its model."""
    names = defaultdict(list)
    for row in rows:
        if row.reported_models:
            names[" and ".join(row.reported_models)].append(row.name)
    if not names:
        return ""
    each = [f"{model} ({first_few(answered)})" for model, answered in names.items()]
    return f"Answered by {'; '.join(each if each[1:] else names)}."


def _cost_per_trial(cost: Cost) -> str:
    if not (trials := cost.trials):
        return "unknown"
    read, written = cost.input_tokens, cost.output_tokens
    tokens = None if read is None or written is None else read + written
    spent = "tokens unknown" if tokens is None else f"{tokens / trials:,.0f} tokens"
    price = "cost unknown" if cost.cost_usd is None else text.money(cost.cost_usd / trials)
    both = "tokens and cost unknown" if tokens is None and cost.cost_usd is None else f"{spent}, {price}"
    return f"{text.duration(cost.seconds and cost.seconds / trials)}, {both}"


def caveats(run: RunFolder) -> list[str]:
    """What a reader must know before trusting a run's totals."""
    found = []
    if not run.finished:
        found.append("This run did not finish. Definitions that had no verdict yet are missing here.")
    if run.damage:
        found.append(f"{run.damage}.")
    failures = [row for row in run.rows if "FAIL" in (row.status, row.recorded_status)]
    if not all(row.synthesised or row.has("known_gap") for row in failures):
        found.append("This run does not record known gaps, so every FAIL counts as a failure.")
    return found
