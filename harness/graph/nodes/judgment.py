"""A judgment: one judge's score for one trial."""

from collections.abc import Iterable
from typing import Any, Self

from harness.adapters.executor import Job
from harness.graph.nodes.node import Answer
from harness.graph.nodes.reader import TrialReader
from harness.graph.nodes.trial import TrialNode
from harness.graph.tools import Judge
from harness.scoring.judging import judge_prompt, parse_reply, rubric_digest
from harness.scoring.samples import Sample
from harness.store.judgments import JudgmentHead, find_absence, save_absence
from harness.suite.model import Definition, Rubric, Task


class JudgmentNode(TrialReader):
    kind = "judgment"
    head = JudgmentHead

    def __init__(self, source: TrialNode, rubric: Rubric, digest: str, judge: Judge) -> None:
        """`digest` is that of the rubric under the project's template."""
        super().__init__(source, judge.name, judge.endpoint, f"{digest}:{judge.digest}")
        self.rubric = rubric

    @classmethod
    def for_trial(cls, source: TrialNode, definition: Definition, task: Task) -> Iterable[Self]:
        return cls.by_judges(source, definition.rubric(task), source.project.judges) if task.judged else ()

    @classmethod
    def by_judges(cls, source: TrialNode, rubric: Rubric, judges: Iterable[Judge]) -> list[Self]:
        digest = rubric_digest(rubric, source.project.template)
        return [cls(source, rubric, digest, judge) for judge in judges]

    def job(self) -> Job:
        observation, changes = self.trial.load()
        prompt = judge_prompt(self.project.template, self.rubric, observation, changes, self.trial.cut_short)
        return Job(self.role, prompt, self.endpoint.model, self.project.waits.judge_timeout)

    def fault_in(self, answer: Answer) -> str | None:
        if (ending := answer.result.reply.ending) != "finished":
            return f"its reply was cut short ({ending})"
        return None if parse_reply(answer.observation.answer) else "its reply ends in no valid SCORE"

    def fields(self, answer: Answer) -> dict[str, Any]:
        grade = parse_reply(answer.observation.answer, len(self.rubric.expectations))
        assert grade
        return {
            "judge": self.label,
            "adapter": self.endpoint.tool.name,
            "model": self.endpoint.model,
            **grade._asdict(),
            "usage": answer.observation.usage,
            "seconds": answer.result.seconds,
            "reported_model": answer.observation.model,
        }

    def add_to(self, sample: Sample) -> Sample:
        if self.is_stored() and self.record:
            return sample._replace(judgments={**sample.judgments, self.label: self.record})
        return sample._replace(silent={**sample.silent, self.label: str(self.cause or "not asked")})

    def was_done_without(self) -> bool:
        trial = self.source.trial
        return bool(trial and find_absence(self.project.store, trial, self.label))

    def do_without(self) -> None:
        """Record that a verdict is given without this judgment, so that a spent budget cannot undo the verdict."""
        if trial := self.source.trial:
            save_absence(self.project.store, trial, self.label, str(self.cause))
