"""Turning a result into the lines that a run folder keeps beside its row."""

from collections.abc import Iterator, Mapping

from harness.graph.plan import Result, with_awaited
from harness.runs.details import (
    ActivationLine,
    Adaptive,
    Details,
    RecordedCheck,
    RecordedDefinition,
    RecordedRubric,
    RecordedTask,
    RecordedTrial,
    TrialPlace,
)
from harness.scoring.activation import Decision
from harness.scoring.checks import describe
from harness.scoring.row import Fields
from harness.scoring.samples import ScoredSample
from harness.store.failures import find_failures
from harness.suite.model import GRADER, Definition, Task

_OF_ITS_HEAD = {"key", "digest", "ending", "seconds", "loaded", "sees", "calls", "repeats"}
_NO_RULE = ("name", "scored", "one_sided", "skills", "reference")  # the keys of a grader that are our own


def make_details(result: Result) -> Details:
    """The details of a result that has trials. Whoever writes them says where the outputs are."""
    row, definition = result.row, _definition(result.plan.definition)
    failures = _last_failures(result)
    trials = [_trial(outcome, failures) for outcome in result.scored or result.decisions]
    details = Details(id=row.id, adapter=row.adapter, definition=definition, trials=trials)
    if result.compared:
        details = details.model_copy(update={"compared": [_trial(one, failures) for one in result.compared]})
    if rule := result.plan.rule:
        return details.updated(adaptive=Adaptive(trials=rule.trials, max_trials=rule.max_trials))
    return details


def _last_failures(result: Result) -> dict[TrialPlace, str]:
    """The address of the last failed attempt at each trial that failed."""
    found = {}
    for slot in (slot for plan in with_awaited([result.plan]) for slot in plan.slots):
        node = slot.trial
        has_failed = node and node.cause and node.cause.kind == "failed"
        if node and has_failed and (attempts := find_failures(node.project.store, node.key)):
            found[TrialPlace(slot.task, slot.condition, slot.number)] = attempts[-1].address
    return found


def _definition(definition: Definition) -> RecordedDefinition:
    fields = {name: getattr(definition, name) for name in RecordedDefinition.model_fields}
    fields["conditions"] = [
        {"name": one.name, "skills": one.skill_names, "steering": [file.name for file in one.steering]}
        for one in definition.conditions
    ]
    fields["tasks"] = list(map(_task, definition.tasks))
    return RecordedDefinition.model_validate(fields, strict=False)  # which takes a tuple for a list


def _task(task: Task) -> Fields:
    fields = {
        name: getattr(task, name) for name in RecordedTask.model_fields if name not in ("former", "graders")
    }
    fields |= {"checks": list(map(describe, task.checks)), "fixture": task.fixture and task.fixture.name}
    if graders := [check.spec for check in task.checks if check.kind == GRADER]:
        fields["graders"] = {
            spec["name"]: {key: value for key, value in spec.items() if key not in _NO_RULE}
            for spec in graders
        }
    if task.former:
        fields["former"] = dict(zip(RecordedRubric.model_fields, task.former, strict=True))
    return fields


def _trial(outcome: ScoredSample | Decision, failures: Mapping[TrialPlace, str]) -> RecordedTrial:
    sample = outcome.sample
    fields: Fields = {"task": sample.task, "condition": sample.condition, "trial": sample.number}
    if isinstance(outcome, ScoredSample):
        fields |= {"score": outcome.score, "cause": outcome.cause, "judges": list(outcome.judges)}
    else:
        fields |= {"result": outcome.result, "cause": outcome.cause}
    if trial := sample.trial:
        fields |= trial.head.model_dump(include=_OF_ITS_HEAD)
        fields |= {"record": trial.record.address, "silent": dict(sample.silent)}
        fields["judgments"] = {
            judge: {"record": one.address, **one.head.model_dump(include={"score", "reason", "expectations"})}
            for judge, one in sample.judgments.items()
        }
        if sample.undecided:
            fields["undecided"] = {judge: {"record": one.address} for judge, one in sample.undecided.items()}
        lacking = {"unseen": sample.unseen, "unseen_context": sample.unseen_context}
        fields |= {name: list(entries) for name, entries in lacking.items() if entries}
        fields["checks"] = [RecordedCheck.of(result) for result in sample.checks]
    elif failure := failures.get(TrialPlace(*sample[:3])):
        fields["failure"] = failure
    return RecordedTrial.model_validate(fields)


def activation_lines(result: Result) -> Iterator[ActivationLine]:
    for decision in result.decisions:
        definition, sample = result.plan.definition, decision.sample
        line = ActivationLine(
            skill=definition.skill,
            input=definition.tasks[sample.task].prompt,
            expect=decision.expect,
            activated=decision.activated,
            result=decision.result,
            id=result.row.id,
            adapter=result.row.adapter,
            task=sample.task,
            trial=sample.number,
        )
        yield line.updated(cause=decision.cause) if decision.cause else line
