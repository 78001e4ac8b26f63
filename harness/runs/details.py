"""What a run folder keeps of one result beside its row: the definition as it was, and each trial."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from harness.graph.results import Result
from harness.hashing import short
from harness.runs.folder import Row
from harness.scoring.activation import Decision
from harness.scoring.checks import describe
from harness.scoring.samples import Sample, ScoredSample
from harness.suite.model import Definition

_KEPT = """name kind file description tags skill known_gap threshold delta_threshold timeout show_calls
max_tool_calls max_retries"""
_KEPT_OF_A_TRIAL = ("key", "digest", "ending", "seconds", "loaded", "sees", "calls", "repeats")


class TrialPlace(NamedTuple):
    """Where a trial stands in its definition."""

    task: int
    condition: str
    number: int


def file_word(name: str) -> str:
    """A name as part of a file's, on any system."""
    word = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", name).lstrip(".") or "_"
    return word if len(word.encode("utf-8", "replace")) <= 100 else f"{word[:20]}-{short(name)}"


def output_name(name: str, condition: str, task: int, number: int) -> str:
    return f"outputs/{file_word(name)}-{file_word(condition)}-task{task}-trial{number}.txt"


def samples_of(result: Result) -> Iterator[tuple[Sample, ScoredSample | Decision]]:
    outcomes: list[ScoredSample | Decision] = [*result.scored, *result.decisions]
    return ((outcome.sample, outcome) for outcome in outcomes)


def details_of(result: Result, name: str) -> Row:
    """`name` begins the names of its output files."""
    return {
        "id": result.row["id"],
        "adapter": result.row["adapter"],
        "definition": _definition(result.plan.definition),
        "trials": [_trial(sample, outcome, name) for sample, outcome in samples_of(result)],
    }


def _definition(definition: Definition) -> Row:
    return {
        **{name: getattr(definition, name) for name in _KEPT.split()},
        "conditions": [
            {"name": c.name, "skills": c.skill_names, "steering": [file.name for file in c.steering]}
            for c in definition.conditions
        ],
        "tasks": [
            {
                **{
                    name: value for name, value in task._asdict().items() if name not in ("checks", "fixture")
                },
                "checks": [describe(check) for check in task.checks],
                "fixture": task.fixture and task.fixture.name,
            }
            for task in definition.tasks
        ],
    }


def _trial(sample: Sample, outcome: ScoredSample | Decision, name: str) -> Row:
    entry: dict[str, Any] = {"task": sample.task, "condition": sample.condition, "trial": sample.number}
    if isinstance(outcome, ScoredSample):
        entry |= {"score": outcome.score, "cause": outcome.cause, "judges": outcome.judges}
    else:
        entry |= {"result": outcome.result, "cause": outcome.cause}
    if trial := sample.trial:
        entry |= {
            "record": trial.record.address,
            "output": output_name(name, sample.condition, sample.task, sample.number),
            **{key: trial.head.get(key) for key in _KEPT_OF_A_TRIAL},
            "judgments": {
                judge: {
                    "record": record.address,
                    **{k: record.head[k] for k in ("score", "reason", "expectations")},
                }
                for judge, record in sample.judgments.items()
            },
            "silent": dict(sample.silent),
            "checks": [
                {"check": describe(result.check), "outcome": result.outcome, "detail": result.detail}
                for result in sample.checks
            ],
        }
    return entry


def activation_lines(result: Result) -> Iterator[Row]:
    """Lines of activation.jsonl, and with a null result those of activation-unscored.jsonl."""
    for decision in result.decisions:
        definition, sample = result.plan.definition, decision.sample
        yield {
            "skill": definition.skill,
            "input": definition.tasks[sample.task].prompt,
            "expect": decision.expect,
            "activated": decision.activated,
            "result": decision.result,
            "id": result.row["id"],
            "adapter": result.row["adapter"],
            "task": sample.task,
            "trial": sample.number,
            **({"cause": decision.cause} if decision.cause else {}),
        }
