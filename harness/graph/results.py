"""A definition's result: its row, and the scored trials behind it."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.graph.identity import identity_fields, inputs_of
from harness.graph.plan import Plan
from harness.graph.project import Project
from harness.graph.rounds import Reach
from harness.hashing import ALGORITHM
from harness.scoring import activation
from harness.scoring.activation import Decision
from harness.scoring.figures import Row, doubts, judged_figures, trial_figures
from harness.scoring.samples import Sample, ScoredSample, score_samples
from harness.scoring.verdict import Verdict, decide
from harness.suite.front_matter import front_matter
from harness.suite.model import Definition, Entry

_UNMEASURED = """score with_score without_score delta delta_interval effect pass_rate stddev min max with_stddev
with_min with_max without_stddev without_min without_max activation_rate panel skill_hash def_hash judge_hash
env_id"""


class Result(NamedTuple):
    plan: Plan
    row: Row
    scored: Sequence[ScoredSample] = ()  # of a judged definition
    decisions: Sequence[Decision] = ()  # of an activation definition


def bare_row(entry: Entry, adapter: str, verdict: Verdict) -> Row:
    """Every field that scripts expect, with nothing measured."""
    return {
        "id": entry.id,
        "name": entry.name,
        "adapter": adapter,
        "kind": entry.kind,
        **verdict._asdict(),
        "known_gap": entry.known_gap if isinstance(entry, Definition) else None,
        **dict.fromkeys(_UNMEASURED.split()),
        "hash_algorithm": ALGORITHM,
        "judges": [],
        "task_scores": [],
        "activated": 0,
        "activation_total": 0,
        "noise_floor_hit": False,
        "unscored": 0,
        "timeouts": 0,
        "warnings": [],
    }


def skipped(project: Project, plan: Plan, why: str, reason: str) -> Result:
    """`why` is "adapter", "access" or "shard"."""
    return Result(
        plan, bare_row(plan.entry, project.settings.adapter, Verdict("SKIP", reason)) | {"skipped_for": why}
    )


def unplanned(project: Project, plan: Plan) -> Result:
    if plan.skip:
        return skipped(project, plan, "adapter", plan.skip)
    return Result(plan, bare_row(plan.entry, project.settings.adapter, Verdict("ERROR", plan.error or "")))


def measured(project: Project, plan: Plan, samples: Sequence[Sample], reach: Reach) -> Result:
    definition, settings = plan.definition, project.settings
    scored: Sequence[ScoredSample] = ()
    decisions: Sequence[Decision] = ()
    if definition.kind == "activation":
        decisions = [activation.decide_trial(definition, sample) for sample in samples]
        verdict, figures = _activation(project, definition, decisions)
    else:
        scored = score_samples(definition, samples)
        judged = any(task.judged for task in definition.tasks)
        families = {seat.name: seat.family for seat in project.judges} if judged else {}
        verdict = decide(definition, scored, settings.require_effect, plan.rule)
        figures = judged_figures(definition, scored, families, plan.rule)
        figures |= {"threshold": definition.threshold, "delta_threshold": definition.delta_threshold}
    versions = {sample.trial.head["tool_version"] for sample in samples if sample.trial}
    row = {
        **bare_row(definition, settings.adapter, verdict),
        "skill": definition.skill,
        "treatment": definition.treatment.name,
        "baseline": definition.baseline and definition.baseline.name,
        "trials": reach.rounds,
        "stopped": reach.stopped,
        **figures,
        **trial_figures(definition, samples),
        **identity_fields(project, inputs_of(project, plan, sorted(versions))),
    }
    unnamed = [task.error for task in definition.tasks if task.error and task.error not in verdict.reason]
    row["warnings"] = [*plan.warnings, *unnamed, *doubts(row)]
    return Result(plan, row, scored, decisions)


def _activation(
    project: Project, definition: Definition, decisions: Sequence[Decision]
) -> tuple[Verdict, Row]:
    results = [(decision.expect, decision.result) for decision in decisions]
    verdict, figures = activation.summarise(results, activation.gates_from_environment())
    if cause := next((decision.cause for decision in decisions if decision.cause), None):
        count = (
            ""
            if verdict.status == "ERROR"
            else f"; {figures['unscored']} undecided, which could not change it"
        )
        verdict = verdict._replace(reason=f"{verdict.reason}{count}: {cause}")
    skill = next(skill for skill in definition.treatment.skills if skill.name == definition.skill)
    description = front_matter(skill, project.settings.memo).description
    return verdict, figures | {"advice": activation.advice(definition, decisions, description)}
