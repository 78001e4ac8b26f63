"""The trials behind the search's questions, as plans on the usual graph."""

from collections.abc import Callable, Sequence

from harness.experiments.ablation.parts import Outline
from harness.experiments.ablation.search import Group, Look, Question
from harness.experiments.gathering import Gathering, Stopped, gather, stop_if_halted
from harness.graph.planner import Planner
from harness.scoring.effects import finding_of
from harness.scoring.figures import flags_between_versions, loaded
from harness.scoring.samples import Sample, ScoredSample, cells, score_samples
from harness.stats import intervals
from harness.suite.edited import with_edit
from harness.suite.model import Definition

_CUT, _WHOLE = "cut", "baseline"  # the conditions of a comparison


class Trials:
    """Answers questions on the tasks of all the definitions together. `conclude` makes what plans lack."""

    def __init__(
        self,
        planner: Planner,
        outline: Outline,
        definitions: Sequence[Definition],
        conclude: Callable[[Sequence[Gathering]], None],
    ) -> None:
        self._planner, self._outline, self._conclude = planner, outline, conclude
        self.definitions = definitions
        self.tasks = [(one, number) for one in definitions for number in range(len(one.tasks))]
        self._plans: dict[tuple[Group, range], list[Gathering]] = {}

    def of(self, removed: Group, trials: range) -> list[Gathering]:
        """For each definition, the plan of these trials of the skill without these parts."""
        if (removed, trials) not in self._plans:
            skill, files = self._outline.skill, self._outline.without(removed)
            copies = (with_edit(one, skill, files, f"cut{len(self._plans)}") for one in self.definitions)
            self._plans[removed, trials] = [
                gather(self._planner, one, trials[-1], trials[0]) for one in copies
            ]
        return self._plans[removed, trials]

    def plans(self, questions: Sequence[Question]) -> list[Gathering]:
        arms = (arm for one in questions for arm in (((), one.whole_trials), (one.removed, one.trials)))
        return [plan for arm in dict.fromkeys(arms) for plan in self.of(*arm)]

    def measure(self, questions: Sequence[Question]) -> list[Look]:
        self._make(self.plans(questions))
        return list(map(self._look, questions))

    def require_scores(self, trials: range) -> None:
        """Make these trials of the whole skill. Raises Stopped if nothing could be compared with them."""
        self._make(whole := self.of((), trials))
        scored = [(plan.definition, score_samples(plan.definition, plan.samples)) for plan in whole]
        table = [cell for one, scores in scored for cell in cells(one, scores, one.treatment.name)]
        if intervals.no_interval_reason(table):
            cause = next(entry.cause for _, scores in scored for entry in scores if entry.score is None)
            raise Stopped(f"too few trials of the whole skill were scored: {cause}")

    def loads(self, trials: range) -> list[bool]:
        """Whether the whole skill loaded, for each of these trials that can tell."""
        made = (sample.trial for plan in self.of((), trials) for sample in plan.samples if sample.trial)
        return [seen for trial in made if (seen := loaded(trial, self._outline.skill.name)) is not None]

    def _make(self, plans: Sequence[Gathering]) -> None:
        self._conclude([plan for plan in plans if not plan.samples])
        for plan in plans:
            stop_if_halted(plan.halt)

    def _look(self, question: Question) -> Look:
        scored: list[ScoredSample] = []
        obstacles: list[str] = []
        first_task = 0
        arms = self.of(question.removed, question.trials), self.of((), question.whole_trials)
        for definition, cut, whole in zip(self.definitions, *arms, strict=True):
            samples = [*_under(_CUT, cut.samples), *_under(_WHOLE, whole.samples)]
            for entry in score_samples(_paired(definition), samples):
                scored.append(
                    entry._replace(sample=entry.sample._replace(task=first_task + entry.sample.task))
                )
            first_task += len(definition.tasks)
            obstacles += (one for one in cut.obstacles if one not in whole.obstacles)
        pooled = _paired(self.definitions[0])._replace(tasks=tuple(one.tasks[n] for one, n in self.tasks))
        flags = flags_between_versions(pooled, [entry.sample for entry in scored], obstacles)
        cause = next((entry.cause for entry in scored if entry.score is None), None)
        return Look(question, finding_of(pooled, scored, None, flags), cause)


def _under(condition: str, samples: Sequence[Sample]) -> list[Sample]:
    return [sample._replace(condition=condition) for sample in samples]


def _paired(definition: Definition) -> Definition:
    return definition._replace(
        conditions=tuple(definition.treatment._replace(name=n) for n in (_CUT, _WHOLE))
    )
