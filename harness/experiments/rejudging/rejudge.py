"""`--judge-only`: recorded rows as plans whose trials all exist, and the rows that today's judges make of them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from harness import __version__
from harness.experiments.rejudging.criteria import Recalled
from harness.experiments.rejudging.retained import has_answer, is_stand_in, trial_of
from harness.files import write_atomic
from harness.graph.guards import Budget
from harness.graph.identity import DEFAULT_MODEL
from harness.graph.plan import Plan, Slot, missing, task_word
from harness.graph.project import Project
from harness.graph.results import Result, bare_row
from harness.graph.session import Session
from harness.graph.specs import JudgmentSpec, TrialSpec
from harness.hashing import ALGORITHM, short
from harness.runs.details import TrialPlace, details_of
from harness.runs.drift.old_hashes import template_hashes
from harness.runs.folder import FORMAT, Row, RunFolder, to_line
from harness.runs.recorded import OLD_ALGORITHM, RecordedTrial, details_for, field, recorded_trials
from harness.runs.writing.meta import current_commit, describe_outcome
from harness.runs.writing.writer import claim_timestamp, refresh_latest, write_json
from harness.scoring.checks import CheckResult
from harness.scoring.figures import doubts, judged_figures
from harness.scoring.judge_prompt import rubric_digest
from harness.scoring.samples import Sample, score_samples
from harness.scoring.verdict import Verdict, decide
from harness.stats import stopping
from harness.store.store import Store
from harness.store.trials import Trial
from harness.suite.model import Broken, Check, Condition, Definition, Entry

# What the agent did is as it was, whoever judges it.
_OF_THE_TRIALS = """id name adapter known_gap skill activated activation_total activation_rate timeouts floods
over_timeout contaminated not_offered reported_models comparable cost stopped carried_from hash_algorithm
skill_hash def_hash redacted"""


class Subject(NamedTuple):
    """One recorded row, ready to be judged again."""

    row: Row
    entry: Entry  # as it was, cut to the trials that the row has
    trials: dict[TrialPlace, RecordedTrial]
    source: str | None  # of its criteria
    doubt: str | None = None


def subject_of(run: RunFolder, row: Row, recalled: Recalled | None, known_as: str) -> Subject:
    """`known_as` names its doit task, since two adapters' rows can share an id."""
    trials = {trial.place: trial for trial in recorded_trials(run, row)}
    tasks = 1 + max((place.task for place in trials), default=-1)
    if row["hash_algorithm"] == ALGORITHM and not details_for(run, row):
        fault = "details.jsonl has no line for it, so its criteria and the results of its checks are unknown"
    elif recalled is None:
        fault = "its criteria cannot be had: not from the run folder, its commit or today's definitions"
    elif not trials:
        fault = "its row lists no trials"
    elif tasks > len(recalled.definition.tasks) or min(place.task for place in trials) < 0:
        fault = f"it has {tasks} tasks, and the criteria ({recalled.source}) are for another number"
    else:
        was = recalled.definition
        seen = dict.fromkeys(place.condition for place in trials)
        order = [c.name for c in was.conditions] if {c.name for c in was.conditions} == set(seen) else seen
        definition = was._replace(
            id=known_as,
            name=row["name"],
            kind="eval",
            conditions=tuple(map(Condition, order)),
            tasks=tuple(task._replace(checks=()) for task in was.tasks[:tasks]),
        )
        return Subject(row, definition, trials, recalled.source, recalled.doubt)
    return Subject(row, Broken(known_as, row["name"], "eval", "", run.path, fault), {}, None)


class Rejudging(Session):
    """A run in which only judgments can be missing. It leaves no note in the store about today's definitions."""

    def __init__(self, project: Project, run: RunFolder, budget: Budget, scratch: Path) -> None:
        super().__init__(project, budget=budget)
        self.run, self._scratch = run, Store(scratch)
        self.subjects: dict[Plan, Subject] = {}
        self._specs: dict[str, TrialSpec] = {}

    def plan(self, subject: Subject) -> Plan:
        entry = subject.entry
        if isinstance(entry, Broken):
            plan = Plan(entry, error=entry.error)
        else:
            plan = Plan(entry, trials=max(place.number for place in subject.trials))
            plan.slots = [self._slot(entry, recorded) for recorded in subject.trials.values()]
        self.subjects[plan] = subject
        return plan

    def _slot(self, definition: Definition, recorded: RecordedTrial) -> Slot:
        project, (index, condition, number) = self.project, recorded.place
        task = definition.tasks[index]
        trial = trial_of(project, self._scratch, self.run, recorded, task)
        if isinstance(trial, str):
            return Slot(index, Condition(condition), number, None, blocked=trial)
        if (spec := self._specs.get(trial.record.address)) is None:
            spec = self._specs[trial.record.address] = TrialSpec.stored(trial, definition.id)
            spec.store = project.store  # where its judgments go
            spec.name = task_word(f"{definition.id}/{condition}/task{index}/trial{number}")
        rubric, judgments = definition.rubric(task), []
        told = rubric_digest(rubric, project.template)
        for seat in project.judges if task.judged and has_answer(trial) else ():
            name = task_word(f"{definition.id}/{condition}/task{index}/trial{number}/{seat.name}")
            wanted = JudgmentSpec(name, spec, rubric, told, seat)
            judgments.append(spec.judgments.setdefault((told, seat.digest), wanted))
        return Slot(index, Condition(condition), number, spec, tuple(judgments))

    def _result(self, plan: Plan) -> Result:
        subject = self.subjects[plan]
        was = subject.row
        result = self._scored(plan, subject) if plan.runs else None
        own = result.row if result else Verdict("ERROR", plan.error or "")._asdict()
        row = {
            **bare_row(plan.entry, was["adapter"], Verdict("ERROR", "")),
            **own,
            **{name: was[name] for name in _OF_THE_TRIALS.split() if name in was},
            **(self._identity(was, plan.definition) if result else {}),
            "original_status": was.get("recorded_status", was["status"]),
            "original_score": was.get("score"),
            "criteria_source": subject.source,
            "rejudge_of": self.run.name,
        }
        row["warnings"] = [*row["warnings"], *doubts(row)]
        return Result(plan, row, result.scored if result else ())

    def _scored(self, plan: Plan, subject: Subject) -> Result:
        definition, project = plan.definition, self.project
        samples = [
            _as_recorded(sample, subject.trials[TrialPlace(*sample[:3])].facts)
            for sample in self.evidence.samples(plan, plan.trials)
        ]
        scored = score_samples(definition, samples)
        inputs = field(subject.row, "inputs")
        require_effect = "require_effect" in field(inputs, "definition")
        rule = None
        if bounds := re.fullmatch(r"adaptive, (\d+) to (\d+)", field(inputs, "sample").get("trials", "")):
            gates = definition.threshold, definition.delta_threshold
            rule = stopping.Rule(int(bounds[1]), int(bounds[2]), *gates, require_effect)
        verdict = decide(definition, scored, require_effect, rule)
        lacking, halted = missing(plan.slots), {self.budget.reached, project.store.failure} - {None}
        if cause := next((spec.cause for spec in lacking if spec.cause in halted), None):
            verdict = Verdict("ERROR", f"{len(lacking)} calls are still owed: {cause}")
        families = {seat.name: seat.family for seat in project.judges} if _is_judged(definition) else {}
        row = {
            **verdict._asdict(),
            "treatment": definition.treatment.name,
            "baseline": definition.baseline and definition.baseline.name,
            "trials": plan.trials,
            "threshold": definition.threshold,
            "delta_threshold": definition.delta_threshold,
            **judged_figures(definition, scored, families, rule),
            "skill": subject.row.get("skill") or definition.skill,
            "timeouts": None,  # an old row does not record these two
            "cost": {},
            "warnings": _warnings(subject, definition, samples),
        }
        return Result(plan, row, scored)

    def _identity(self, was: Row, definition: Definition) -> Row:
        """The recorded identity with today's template and judges in it, under the row's own algorithm."""
        project = self.project
        seats = sorted(project.judges, key=lambda seat: seat.name) if _is_judged(definition) else []
        judges = "+".join(f"{seat.name}({seat.endpoint.model or DEFAULT_MODEL})" for seat in seats)
        agent = (was.get("env_id") or "").partition(":judges=")[0] or f"{was['adapter']}:unknown:unknown"
        fields: Row = {"env_id": f"{agent}:judges={judges}"}
        if was["hash_algorithm"] == OLD_ALGORITHM or not (inputs := field(was, "inputs")):
            return fields | {"judge_hash": next(iter(template_hashes(project.settings)), None)}
        env = {part: value for part, value in field(inputs, "env").items() if not part.startswith("judge ")}
        env |= {f"judge {seat.name}": seat.digest[:12] for seat in seats}
        judge = {"judge template": short(project.template)} if seats else {}
        return fields | {
            "judge_hash": judge.get("judge template"),
            "env_hash": short(env),
            "inputs": inputs | {"judge": judge, "env": env},
        }

    def reused(self) -> dict[str, int]:
        """A stand-in is no agent call that was saved."""
        stand_ins = sum(bool(spec.found and is_stand_in(spec.found)) for spec in self._specs.values())
        counts = super().reused()
        return counts | {"agent": counts["agent"] - stand_ins}


def _is_judged(definition: Definition) -> bool:
    return any(task.judged for task in definition.tasks)


def _as_recorded(sample: Sample, facts: Row) -> Sample:
    """Checks and penalties rest on a workspace and a trace that may be gone, so the recorded ones stand."""
    if sample.trial is None:
        return sample
    trial = Trial(sample.trial.record)
    trial.head = trial.head | {name: facts[name] for name in ("calls", "repeats") if facts.get(name)}
    checks = [
        CheckResult(Check(*check["check"].partition(" ")[::2]), check["outcome"], check["detail"])
        for check in facts.get("checks") or ()
    ]
    return sample._replace(trial=trial, checks=checks)


def _warnings(subject: Subject, definition: Definition, samples: Sequence[Sample]) -> list[str]:
    found = [subject.doubt] if subject.doubt else []
    if bare := sum(bool(s.judgments and s.trial and is_stand_in(s.trial)) for s in samples):
        found.append(
            f"{bare} trial(s) were judged on their output alone, without tool calls or changed files"
        )
    counted = any("key" in trial.facts for trial in subject.trials.values())
    if (definition.max_tool_calls or definition.max_retries) and not counted:
        found.append("the run kept no count of tool calls, so the log_analysis penalties are left out")
    return found


def write_rejudge(session: Rejudging, flags: Row) -> Path:
    """Three new files in the run's folder. Gives that of the rows."""
    run, results = session.run, [session.results[plan] for plan in session.subjects]
    rows, moment = [result.row for result in results], claim_timestamp(session.run.path, "rejudge")
    details = []
    for result in filter(lambda result: result.scored, results):
        line, recorded = details_of(result, result.row["name"]), session.subjects[result.plan].trials
        for trial, scored in zip(line["trials"], result.scored, strict=True):
            if scored.sample.trial and is_stand_in(scored.sample.trial):
                trial["record"] = None
            trial["output"] = recorded[TrialPlace(trial["task"], trial["condition"], trial["trial"])].output
        details.append({name: line[name] for name in ("id", "adapter", "trials")})
    about = {
        "format": FORMAT,
        "harness_version": __version__,
        "rejudge_of": run.name,
        "timestamp": moment,
        "commit": current_commit(session.project.settings.root),
        "original_commit": run.meta.get("commit"),
        "config": {"flags": flags},
        "criteria_sources": sorted({row["criteria_source"] for row in rows} - {None}),
    }
    write_json(run.path / f"meta-rejudge-{moment}.json", about | describe_outcome(session, rows))
    write_atomic(run.path / f"details-rejudge-{moment}.jsonl", b"".join(map(to_line, details)))
    write_atomic(path := run.path / f"scores-rejudge-{moment}.jsonl", b"".join(map(to_line, rows)))
    refresh_latest(run.path)
    return path
