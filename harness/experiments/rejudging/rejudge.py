"""`--judge-only`: recorded rows as plans whose trials all exist, and the rows that today's judges make of them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import __version__
from harness.errors import HarnessError
from harness.experiments.rejudging.subjects import RowToRejudge, trial_of
from harness.graph.definition_plan import bare_row
from harness.graph.identity import judge_inputs, panel_id, panel_inputs
from harness.graph.nodes.judgment import JudgmentNode
from harness.graph.plan import Plan, Progress, Result, Slot, first_halt, missing
from harness.graph.planner import Planner, slot_name
from harness.graph.project import Project
from harness.graph.session import Session
from harness.hashing import short
from harness.runs.details import RecordedTrial, TrialPlace
from harness.runs.folder import RunFolder
from harness.runs.git import current_commit
from harness.runs.legacy.hashes import template_hashes
from harness.runs.meta import FORMAT
from harness.runs.recording import make_details
from harness.runs.writing.meta import describe_outcome
from harness.runs.writing.writer import claim_timestamp, refresh_latest, write_json, write_lines
from harness.scoring.figures import judged_figures
from harness.scoring.row import Fields
from harness.scoring.samples import Sample, ScoredSample, score_samples
from harness.scoring.verdict import Verdict, decide
from harness.stats import stopping
from harness.store.store import Store
from harness.store.trials import StandInHead, Trial
from harness.suite.model import Broken

# What the agent did is as it was, whoever judges it.
_OF_THE_TRIALS = (
    *("id", "name", "adapter", "known_gap", "skill", "activated", "activation_total", "activation_rate"),
    *("timeouts", "floods", "over_timeout", "contaminated", "not_offered", "reported_models", "comparable"),
    *("cost", "stopped", "carried_from", "hash_algorithm", "skill_hash", "def_hash", "redacted"),
    *("retried", "installs_differ", "obstacles", "baseline_obstructed", "at_max_turns"),
)


@dataclass(eq=False, kw_only=True)
class RejudgePlan(Plan):
    """The plan of a recorded row, in which only judgments can be missing."""

    run: RunFolder
    subject: RowToRejudge

    def result(self, samples: Sequence[Sample], progress: Progress) -> Result:
        was, subject = self.subject.row, self.subject
        row, scored = bare_row(self.entry, was.adapter, "ERROR", self.error or ""), list[ScoredSample]()
        if self.runs:
            samples = [_as_recorded(sample, subject.trials[TrialPlace(*sample[:3])]) for sample in samples]
            scored = score_samples(self.definition, samples)
            row = row.updated(**self._figures(scored), warnings=list(self._warnings(samples)))
        recorded = was.without_change().to_json()
        row = row.updated(
            **{name: recorded[name] for name in _OF_THE_TRIALS if name in recorded},
            **(self._identity() if self.runs else {}),
            original_status=was.recorded_status or was.status,
            original_score=was.score,
            criteria_source=subject.source,
            rejudge_of=self.run.name,
        )
        return Result(self, row.updated(warnings=[*row.warnings, *row.doubts]).without_empty_claim(), scored)

    def _figures(self, scored: Sequence[ScoredSample]) -> Fields:
        definition, was = self.definition, self.subject.row
        require_effect, rule = "require_effect" in was.inputs.get("definition", {}), None
        if bounds := self.run.adaptive(was):  # its interval still allows for the looks that were taken
            gates = definition.threshold, definition.delta_threshold
            rule = stopping.Rule(bounds.trials, bounds.max_trials, *gates, require_effect)
        verdict = decide(definition, scored, require_effect, rule, was.to_json())
        lacking = missing(self.slots)
        if halt := first_halt(lacking):
            verdict = Verdict("ERROR", f"{len(lacking)} calls are still owed: {halt}")
        return {
            **verdict._asdict(),
            "treatment": definition.treatment.name,
            "baseline": definition.baseline and definition.baseline.name,
            "trials": self.trials,
            "threshold": definition.threshold,
            "delta_threshold": definition.delta_threshold,
            **judged_figures(definition, scored, self.project.families_for(definition), rule, was.to_json()),
            "skill": was.skill or definition.skill,
            "timeouts": None,  # a row of the bash harness records neither of these two
            "cost": {},
        }

    def _identity(self) -> Fields:
        """The recorded identity with today's template and judges in it, under the row's own algorithm."""
        project, was = self.project, self.subject.row
        judges = project.judges_for(self.definition)
        agent = (was.env_id or "").partition(":judges=")[0] or f"{was.adapter}:unknown:unknown"
        fields: Fields = {"env_id": f"{agent}:{panel_id(judges)}"}
        if was.is_legacy or not was.inputs:
            return fields | {"judge_hash": next(iter(template_hashes(project.settings)), None)}
        env = {part: x for part, x in was.inputs.get("env", {}).items() if not part.startswith("judge ")}
        env |= panel_inputs(judges)
        template = judge_inputs(project, judges)
        return fields | {
            "judge_hash": template.get("judge template"),
            "env_hash": short(env),
            "inputs": was.inputs | {"judge": template, "env": env},
        }

    def _warnings(self, samples: Sequence[Sample]) -> Iterator[str]:
        subject, definition = self.subject, self.definition
        if subject.doubt:
            yield subject.doubt
        if bare := sum(bool(one.judgments) and _is_stand_in(one) for one in samples):
            yield f"{bare} trial(s) were judged on their output alone, without tool calls or changed files"
        counted = any(trial.key for trial in subject.trials.values())
        if (definition.max_tool_calls or definition.max_retries) and not counted:
            yield "the run kept no count of tool calls, so the log_analysis penalties are left out"


def _is_stand_in(sample: Sample) -> bool:
    return sample.trial is not None and isinstance(sample.trial.head, StandInHead)


def _as_recorded(sample: Sample, recorded: RecordedTrial) -> Sample:
    """The sample with its recorded checks and counts, since the workspace and trace behind them may be gone."""
    if sample.trial is None:
        return sample
    trial, counts = Trial(sample.trial.record), {"calls": recorded.calls, "repeats": recorded.repeats}
    trial.head = trial.head.model_copy(update={name: number for name, number in counts.items() if number})
    return sample._replace(trial=trial, checks=[check.result() for check in recorded.checks])


def plan_subjects(
    project: Project, run: RunFolder, subjects: Sequence[RowToRejudge], scratch: Path
) -> list[RejudgePlan]:
    """A plan for each subject. Stand-ins for trials that the store lacks are kept in the folder `scratch`."""
    planner, stand_ins, plans = Planner(project), Store(scratch), []
    for subject in subjects:
        error = subject.entry.error if isinstance(subject.entry, Broken) else None
        plan = RejudgePlan(project, subject.entry, error=error, run=run, subject=subject)
        plan.trials = max((place.number for place in subject.trials), default=0)
        plan.slots = [_slot(planner, plan, recorded, stand_ins) for recorded in subject.trials.values()]
        plans.append(plan)
    return plans


def _slot(planner: Planner, plan: RejudgePlan, recorded: RecordedTrial, stand_ins: Store) -> Slot:
    definition, task = plan.definition, plan.definition.tasks[recorded.task]
    trial = trial_of(plan.project, stand_ins, plan.run, recorded, task)
    if isinstance(trial, str):
        return Slot(*recorded.place, blocked=trial)
    name = slot_name(definition.id, recorded.condition, recorded.task, recorded.trial)
    node = planner.recorded_trial(trial, name, definition.id)
    blank = isinstance(trial.head, StandInHead) and trial.head.blank
    judgments = () if blank else JudgmentNode.for_trial(node, definition, task)
    return Slot(*recorded.place, node, planner.shared(judgments, name))


def require_writable(run: RunFolder) -> None:
    if not os.access(run.path, os.W_OK):
        raise HarnessError(f"cannot write to {run.path}, where the new scores go. Judge a copy of it.")


def write_rejudge(session: Session, run: RunFolder, plans: Sequence[RejudgePlan], flags: Fields) -> Path:
    """Write three new files in the run's folder, and return the path of the one with the rows."""
    rows, moment = [session.results[plan].row for plan in plans], claim_timestamp(run.path, "rejudge")
    details = [_details(session.results[one], one.subject) for one in plans if session.results[one].scored]
    about = {
        "format": FORMAT,
        "harness_version": __version__,
        "rejudge_of": run.name,
        "timestamp": moment,
        "commit": current_commit(session.project.settings.root),
        "original_commit": run.meta.commit,
        "config": {"flags": flags},
        "criteria_sources": sorted({row.criteria_source for row in rows if row.criteria_source}),
    }
    write_json(run.path / f"meta-rejudge-{moment}.json", about | describe_outcome(session, rows))
    write_lines(run.path / f"details-rejudge-{moment}.jsonl", details)
    write_lines(path := run.path / f"scores-rejudge-{moment}.jsonl", rows)
    refresh_latest(run.path)
    return path


def _details(result: Result, subject: RowToRejudge) -> Fields:
    """The result's trials, with the outputs that the run already has."""
    trials = []
    for trial, scored in zip(make_details(result).trials, result.scored, strict=True):
        record = {"record": None} if _is_stand_in(scored.sample) else {}
        trials.append(trial.updated(**record, output=subject.trials[trial.place].output))
    return {"id": result.row.id, "adapter": result.row.adapter, "trials": trials}
