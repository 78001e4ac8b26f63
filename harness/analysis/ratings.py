"""A run as a table of judges' scores, the blinded sheet for a person, and judging a sample again."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from harness.analysis.tables import csv_bytes
from harness.graph.project import Project
from harness.graph.specs import JudgmentSpec, TrialSpec
from harness.hashing import digest
from harness.runs.folder import Row, RunFolder
from harness.runs.recorded import details_for, field, read_output, recorded_rows
from harness.runs.references import stored_trial
from harness.scoring.judge_prompt import behaviour, rubric_digest
from harness.store.store import Store
from harness.suite.model import Rubric


class Item(NamedTuple):
    """One trial under one rubric."""

    definition: str
    place: str  # as a person would look it up
    output: str
    entry: Row  # in details.jsonl
    rubric: Rubric
    scores: dict[str, int]


def items_of(run: RunFolder) -> dict[str, Item]:
    """By an id that tells nothing of the condition, and is the same in every run that holds the item."""
    items: dict[str, Item] = {}
    for row in recorded_rows(run, (), may_be_none=True):
        details = details_for(run, row) or {"trials": ()}
        for trial in details["trials"]:
            if scores := {judge: found["score"] for judge, found in field(trial, "judgments").items()}:
                task = details["definition"]["tasks"][trial["task"]]
                told = task["prompt"], task["criteria"], task["ideal"], tuple(task["expectations"])
                rubric = Rubric(*told, show_calls=details["definition"]["show_calls"])
                place = f"{row['id']} {trial['condition']} task {trial['task']} trial {trial['trial']}"
                name = "item-" + digest([trial.get("key"), trial.get("digest"), rubric])[:10]
                items.setdefault(
                    name, Item(row["id"], place, trial.get("output") or "", trial, rubric, scores)
                )
    return items


def sample(items: Mapping[str, Item], size: int) -> list[str]:
    """Evenly through the range of scores, so that a small sample is like the whole; in no telling order."""
    ranked = sorted(
        items, key=lambda name: (sum(items[name].scores.values()) / len(items[name].scores), name)
    )
    size = min(size, len(ranked))
    return sorted(ranked[(2 * number + 1) * len(ranked) // (2 * size)] for number in range(size))


def sheet(run: RunFolder, store: Store, items: Mapping[str, Item], chosen: Sequence[str]) -> bytes:
    """What the judges read, without their scores or the condition."""
    rows = []
    for name in chosen:
        item, rubric = items[name], items[name].rubric
        if trial := stored_trial(store, item.entry):
            observation, changes = trial.load()
            answer = observation.answer
            did = behaviour(observation.calls if rubric.show_calls else (), changes, trial.cut_short).strip()
        else:
            kept = read_output(run, item.output) or b""
            answer, did = kept.decode("utf-8", "replace").removesuffix("\n"), ""
        criteria = "\n".join([rubric.criteria, *rubric.expectations]).strip()
        rows.append((name, None, rubric.prompt, criteria, rubric.ideal, answer, did))
    return csv_bytes(("item", "score", "task", "criteria", "ideal", "answer", "behaviour"), rows)


def repeat_specs(
    project: Project, items: Mapping[str, Item], size: int, times: int
) -> dict[str, list[JudgmentSpec]]:
    """For each sampled item, each judge's first judgment and `times` more, which are stored apart from it."""
    trials = {
        name: found for name, item in items.items() if (found := stored_trial(project.store, item.entry))
    }
    specs: dict[str, list[JudgmentSpec]] = {}
    for name in sample({name: items[name] for name in trials}, size):
        trial, rubric = TrialSpec.stored(trials[name], items[name].definition), items[name].rubric
        told = rubric_digest(rubric, project.template)
        specs[name] = [
            JudgmentSpec(
                f"{name}/{number}/{again}",
                trial,
                rubric,
                told,
                seat._replace(digest=digest([seat.digest, "again", again])) if again else seat,
            )
            for number, seat in enumerate(project.judges)
            for again in range(times + 1)
        ]
    return specs
