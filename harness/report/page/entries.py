"""One definition as the page shows it: its facts, its grid of trials, and the data behind the grid."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from harness.report import shapes, text
from harness.report.groups import group_of
from harness.report.page.history import Step
from harness.runs.folder import Row

RESULTS = {"TP": "loaded", "TN": "stayed out", "FN": "missed", "FP": "loaded wrongly"}


class Cell(NamedTuple):
    trial: int
    mark: str
    tone: str  # a CSS class
    says: str


class Line(NamedTuple):
    """A task's line in the grid."""

    number: int
    task: Row
    cells: list[list[Cell]]  # for each condition
    means: list[float | None]


class Entry(NamedTuple):
    anchor: str
    row: Row
    group: str
    definition: Row
    conditions: list[str]
    grid: list[Line]
    facts: list[tuple[str, str]]
    doubts: list[str]
    history: list[Step]
    data: Row  # for the script, which shows one task and trial at a time


def entry_of(
    anchor: str, row: Row, details: Row, history: list[Step], contents: Callable[[Row], Row]
) -> Entry:
    definition, trials = details["definition"], details["trials"]
    names = dict.fromkeys(trial["condition"] for trial in trials)
    conditions = sorted(names, key=lambda name: (name != row["treatment"], name != row["baseline"]))
    by_task: dict[int, list[Row]] = {}
    for trial in sorted(trials, key=lambda trial: (trial["task"], trial["trial"])):
        by_task.setdefault(trial["task"], []).append(trial)
    tasks, unknown = dict(enumerate(definition["tasks"])), shapes.conform({}, shapes.TASK)
    grid = [_line(number, tasks.get(number, unknown), own, conditions) for number, own in by_task.items()]
    data = {
        "conditions": conditions,
        "tasks": {line.number: line.task for line in grid},
        "trials": [_shown(trial) | contents(trial) for trial in trials],
        "first": _most_telling(row, trials),
    }
    facts, doubts = list(_facts(row, definition)), list(_doubts(row))
    return Entry(anchor, row, group_of(row), definition, conditions, grid, facts, doubts, history, data)


def _line(number: int, task: Row, trials: list[Row], conditions: list[str]) -> Line:
    columns = [[trial for trial in trials if trial["condition"] == name] for name in conditions]
    scores = [[trial["score"] for trial in column if trial["score"]] for column in columns]
    means = [sum(column) / len(column) if column else None for column in scores]
    return Line(number, task, [[_cell(trial) for trial in column] for column in columns], means)


def _cell(trial: Row) -> Cell:
    number, result, score = trial["trial"], trial["result"], trial["score"]
    if result in RESULTS:
        return Cell(number, result, "s5" if result[0] == "T" else "s1", RESULTS[result])
    if not score:
        return Cell(number, "–", "nodata", "no data")
    tone, says = f"s{min(5, max(1, round(score)))}", f"score {score:g} of 5"
    if trial["ending"] in ("timeout", "flooded"):
        return Cell(number, f"{score:g}", f"{tone} cut", f"{says}, cut short ({trial['ending']})")
    return Cell(number, f"{score:g}", tone, says)


def _shown(trial: Row) -> Row:
    return {
        **{name: trial[name] for name in ("task", "condition", "cause", "checks", "loaded")},
        **_cell(trial)._asdict(),
        "time": trial["seconds"] and text.duration(trial["seconds"]),
        "judgments": [
            {"judge": name, "counts": name in trial["judges"], **judgment}
            for name, judgment in trial["judgments"].items()
        ],
        "silent": list(trial["silent"].items()),
    }


def _most_telling(row: Row, trials: list[Row]) -> list[int]:
    """The task and trial to show first: the one that best explains the verdict."""

    def rank(trial: Row) -> tuple[bool, bool, float]:
        has_data = bool(trial["score"] or trial["result"])
        worth = (trial["score"] or 0) if row["kind"] == "eval" else trial["result"][:1] == "T"
        wanted = has_data != (row["status"] == "ERROR")
        return not wanted, trial["condition"] != row["treatment"], worth * (row["status"] != "PASS")

    first = min(trials, key=rank, default=None)
    return [first["task"], first["trial"]] if first else []


def _facts(row: Row, definition: Row) -> Iterator[tuple[str, str]]:
    yield "Verdict", f"{text.label(row)}: {row['reason']}"
    if row["known_gap"]:
        yield "Known gap" + " (now passes)" * (row["status"] == "PASS"), row["known_gap"]
    if effect := text.effect(row):
        yield "Effect", effect.removeprefix("effect ")
    elif row["delta"] is not None and row["no_interval"]:
        yield "Effect", row["no_interval"]
    if row["threshold"] is not None:
        gate = row["delta_threshold"] if row["baseline"] else None
        yield "To pass", f"score ≥ {row['threshold']:g}" + ("" if gate is None else f" and delta ≥ {gate:g}")
    if row["pass_rate_of"] == "expectations" and row["pass_rate"] is not None:
        yield "Expectations", f"{row['pass_rate']:.0%} met {text.interval(row['pass_rate_interval'], '.0%')}"
    if row["activation_total"]:
        yield "Skill loaded", f"in {row['activated']} of {text.count(row['activation_total'], 'trial')}"
    if row["stopped"] not in ("", "trials"):
        yield "Stopped", f"after {text.count(row['trials'] or 0, 'trial')}: {row['stopped']}"
    if row["reported_models"]:
        yield "Model", ", ".join(row["reported_models"])
    if row["judges"]:
        yield "Judges", ", ".join(row["judges"])
    if conditions := definition["conditions"]:
        held = ((c["name"], ", ".join(c["skills"] + c["steering"]) or "nothing added") for c in conditions)
        yield "Conditions", "; ".join(f"{name}: {what}" for name, what in held)
    yield from (("Advice", advice) for advice in row["advice"])


def _doubts(row: Row) -> Iterator[str]:
    yield from row["warnings"]
    if row["judges"] and row["panel"]["reason"]:
        yield "degraded panel: " * bool(row["panel"]["degraded"]) + row["panel"]["reason"]
    if row["noise_floor_hit"]:
        yield "INCONCLUSIVE: a delta under 0.5 is within the noise of judges from one model family"
    if row["unscored"] and row["hash_algorithm"]:
        yield f"{text.count(row['unscored'], 'trial')} gave no data, and the figures leave that out"
