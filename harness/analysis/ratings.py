"""A run as a table of judges' scores, and the blinded sheet on which a person scores the same items."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from harness.analysis.tables import csv_bytes
from harness.graph.project import Project
from harness.hashing import digest
from harness.runs.details import RecordedDefinition, RecordedTrial
from harness.runs.folder import RunFolder
from harness.runs.references import stored_trial
from harness.scoring.evidence.prompt import judge_evidence
from harness.scoring.judging import Sight
from harness.scoring.row import Row
from harness.suite.model import Rubric


class RatedItem(NamedTuple):
    """One trial under one rubric."""

    row: Row
    definition: RecordedDefinition
    trial: RecordedTrial

    @property
    def rubric(self) -> Rubric:
        return self.definition.rubric(self.trial.task)

    @property
    def scores(self) -> dict[str, int]:
        return {judge: judgment.score for judge, judgment in self.trial.judgments.items()}

    @property
    def place(self) -> str:
        """Where it stands in the run, as a person would look it up."""
        return f"{self.row.id} {self.trial.condition} task {self.trial.task} trial {self.trial.trial}"


def items_of(run: RunFolder) -> dict[str, RatedItem]:
    """The run's judged items, by an id that tells nothing of the condition and is the same in every run."""
    items: dict[str, RatedItem] = {}
    for row in run.rows:
        if details := run.details(row):
            for trial in (trial for trial in details.trials if trial.judgments):
                item = RatedItem(row, details.definition, trial)
                rubric = item.rubric[: Rubric._fields.index("former")]
                items.setdefault("item-" + digest([trial.key, trial.digest, rubric])[:10], item)
    return items


def sample(items: Mapping[str, RatedItem], size: int) -> list[str]:
    """The ids of `size` items, spread evenly through the range of scores, in an order that tells nothing."""
    ranked = sorted(items, key=lambda name: (fmean(items[name].scores.values()), name))
    size = min(size, len(ranked))
    return sorted(ranked[(2 * number + 1) * len(ranked) // (2 * size)] for number in range(size))


def sheet(run: RunFolder, project: Project, items: Mapping[str, RatedItem], chosen: Sequence[str]) -> bytes:
    """A CSV sheet of what the judges read, without their scores or the condition."""
    rows, sight = [], Sight(project.settings.evidence_budget, images=False)
    for name in chosen:
        item, rubric = items[name], items[name].rubric
        task = rubric.prompt
        if trial := stored_trial(project.store, item.trial):
            evidence = judge_evidence(trial, rubric, project.template, sight, project.redactor.text)
            task = "\n\n".join(filter(None, (task, evidence.texts["inputs"])))
            answer, did = evidence.texts["answer"], evidence.behaviour.strip()
        else:
            kept = run.output_or_none(item.trial.output) or b""
            answer, did = kept.decode("utf-8", "replace").removesuffix("\n"), ""
        criteria = "\n".join([rubric.criteria, *rubric.expectations]).strip()
        rows.append((name, None, task, criteria, rubric.ideal, answer, did))
    return csv_bytes(("item", "score", "task", "criteria", "ideal", "answer", "behaviour"), rows)
