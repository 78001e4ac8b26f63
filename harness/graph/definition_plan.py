"""The plan of one of today's definitions, and how its samples become a row."""

from collections.abc import Sequence

from harness.graph.conversations import unanswered_questions
from harness.graph.identity import identity_fields, inputs_of
from harness.graph.nodes.judgment import JudgmentNode
from harness.graph.nodes.node import Cause, Node
from harness.graph.nodes.reader import TrialReader
from harness.graph.plan import HALTED, Plan, Progress, Result, missing
from harness.scoring import activation
from harness.scoring.figures import judged_figures, trial_figures
from harness.scoring.row import Fields, Row
from harness.scoring.samples import Sample, ScoredSample, score_samples
from harness.scoring.verdict import Verdict, decide
from harness.store.last_verdict import LastVerdict, save_last_verdict
from harness.suite.drafts import draft_reason
from harness.suite.front_matter import front_matter
from harness.suite.model import Definition, Entry


class DefinitionPlan(Plan):
    """The plan of a definition as it is in the tree."""

    def result(self, samples: Sequence[Sample], progress: Progress) -> Result:
        if self.skip:
            return Result(
                self, self.skipped("draft" if self.skip == draft_reason(self.entry) else "adapter", self.skip)
            )
        if self.error:
            return Result(self, bare_row(self.entry, self.project.settings.adapter, "ERROR", self.error))
        result = self._measured(samples, progress)
        row, lacking = result.row, missing(self.upto(progress.rounds))
        causes = [node.cause for node in lacking if node.kind == "trial" and node.cause]
        if (dead := _first(causes, "no access")) and row.status == "ERROR":
            return Result(self, self.skipped("access", f"no access to {row.adapter}: {dead}"))
        if elsewhere := _first(causes, "shard"):
            if failed := [cause for cause in causes if cause.kind != "shard"]:
                return result._replace(row=row.as_error(str(failed[0])))
            # With its samples, so that the run folder names this shard's records for `export` and `gc`.
            return result._replace(row=self.skipped("shard", str(elsewhere)))
        if halt := _unfinished(lacking, progress, row):
            return result._replace(row=row.as_error(f"not finished: {halt}"))
        votes = (node for node in lacking if isinstance(node, TrialReader) and node.kind == "vote")
        if silent := sorted({node.judge_name for node in votes if node.source.record}):
            row = row.updated(warnings=[*row.warnings, f"some votes of {', '.join(silent)} are missing"])
        self._remember(row, [node for node in lacking if isinstance(node, JudgmentNode)])
        return result._replace(row=row)

    def skipped(self, why: str, reason: str) -> Row:
        return bare_row(self.entry, self.project.settings.adapter, "SKIP", reason).updated(skipped_for=why)

    def _remember(self, row: Row, silent: Sequence[JudgmentNode]) -> None:
        """Record which judgments the verdict did without, and note what it rested on, for `list` to explain."""
        for judgment in silent:
            judgment.do_without()
        error = row.reason if row.status == "ERROR" else None
        judges = sorted({judgment.label for judgment in silent})
        note = LastVerdict(inputs=row.inputs, status=row.status, reason=error, silent=judges)
        save_last_verdict(self.project.store, row.id, row.adapter, note)

    def _measured(self, samples: Sequence[Sample], progress: Progress) -> Result:
        definition, project = self.definition, self.project
        scored: Sequence[ScoredSample] = ()
        decisions: Sequence[activation.Decision] = ()
        flags = trial_figures(definition, samples) | self._obstacles()
        if definition.kind == "activation":
            decisions = [activation.decide_trial(definition, sample) for sample in samples]
            verdict, figures = _activation(definition, decisions)
        else:
            scored = score_samples(definition, samples)
            verdict = decide(definition, scored, project.settings.require_effect, self.rule, flags)
            figures = judged_figures(definition, scored, project.families_for(definition), self.rule, flags)
            figures |= {"threshold": definition.threshold, "delta_threshold": definition.delta_threshold}
        versions = {sample.trial.head.tool_version or "" for sample in samples if sample.trial}
        row = bare_row(
            definition,
            definition.treatment.agent.adapter,
            *verdict,
            skill=definition.skill,
            treatment=definition.treatment.name,
            baseline=definition.baseline and definition.baseline.name,
            trials=progress.rounds,
            stopped=progress.stopped,
            **figures | flags,
            **identity_fields(project, inputs_of(project, self, sorted(versions))),
        )
        unnamed = [task.error for task in definition.tasks if task.error and task.error not in verdict.reason]
        if warnings := [*self.warnings, *unnamed, *row.doubts, *unanswered_questions(definition, scored)]:
            row = row.updated(warnings=warnings)
        return Result(self, row.without_empty_claim(), scored, decisions)

    def _obstacles(self) -> Fields:
        """What the agent lacks by our doing. That may concern a baseline too, if it has skills of its own."""
        treatment, baseline = self.definition.treatment, self.definition.baseline
        is_obstructed = (
            self.obstacles and baseline and any(s not in treatment.skills for s in baseline.skills)
        )
        return {"obstacles": self.obstacles} | ({"baseline_obstructed": True} if is_obstructed else {})


def bare_row(entry: Entry, adapter: str, status: str, reason: str, /, **measured: object) -> Row:
    """A row with every field that scripts expect, empty but for those that were `measured`."""
    names = {"id": entry.id, "name": entry.name, "adapter": adapter, "kind": entry.kind}
    known_gap = entry.known_gap if isinstance(entry, Definition) else None
    return Row.bare(**names, status=status, reason=reason, known_gap=known_gap, **measured)


def _first(causes: Sequence[Cause], kind: str) -> Cause | None:
    return next((cause for cause in causes if cause.kind == kind), None)


def _unfinished(lacking: Sequence[Node], progress: Progress, row: Row) -> Cause | None:
    """Why a run that had to stop calling has no verdict yet, if it has none.

    A verdict allows for trials that were not made. Judges that were never asked are no reduced panel.
    """
    owed = [node for node in lacking if node.cause and node.cause.halts]
    unasked = any(node.needs and not node.was_done_without() for node in owed)
    no_verdict = unasked or row.status == "ERROR" or progress.stopped == HALTED
    return owed[0].cause if owed and no_verdict else None


def _activation(definition: Definition, decisions: Sequence[activation.Decision]) -> tuple[Verdict, Fields]:
    results = [(decision.expect, decision.result) for decision in decisions]
    verdict, figures = activation.summarise(results, activation.gates_from_environment())
    if cause := next((decision.cause for decision in decisions if decision.cause), None):
        undecided = f"; {figures['unscored']} undecided, which could not change it"
        aside = "" if verdict.status == "ERROR" else undecided
        verdict = verdict._replace(reason=f"{verdict.reason}{aside}: {cause}")
    skill = next(skill for skill in definition.treatment.skills if skill.name == definition.skill)
    advice = activation.advice(definition, decisions, front_matter(skill).description)
    return verdict, figures | {"advice": advice}
