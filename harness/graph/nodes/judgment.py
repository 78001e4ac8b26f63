"""A judgment: one judge's score for one trial.

Its key holds the trial, the rubric, the template and the judge. How the trial was shown is in its record,
so a judgment on other evidence than today's is still found. It counts, as outdated, until it is refreshed.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Self

from harness.adapters.jobs import Job
from harness.documents import MachineFault
from harness.graph.nodes.judgment_examiner import Judgment, JudgmentExaminer
from harness.graph.nodes.node import Answer
from harness.graph.nodes.reader import TrialReader
from harness.graph.nodes.trial import TrialNode
from harness.graph.tools import Judge
from harness.scoring.judging import former_rubric, is_surely_current, rubric_digest
from harness.scoring.replies import Grade, parse_reply, reasoning_in
from harness.scoring.samples import Sample
from harness.store.judgments import (
    JudgmentHead,
    Shown,
    find_absence,
    judgments_of,
    next_variant,
    save_absence,
    save_judgment,
)
from harness.store.store import address
from harness.suite.model import Definition, Rubric, Task
from harness.wording import one_line

_REASON_CHARS = 1000


class JudgmentNode(TrialReader):
    kind = "judgment"
    head = JudgmentHead

    def __init__(self, source: TrialNode, rubric: Rubric, digest: str, judge: Judge) -> None:
        """`digest` is that of the rubric under the project's template."""
        super().__init__(source, judge.name, judge.endpoint, f"{digest}:{judge.digest}")
        self.rubric, self._digest, self._judge = rubric, digest, judge
        self.outdated = False  # whether its record read other evidence than today's
        self._shown: tuple[Shown, ...] = ()  # in the call that is being made: with pictures, and without
        self._grade: Grade | None = None  # in that call's reply

    @classmethod
    def for_trial(cls, source: TrialNode, definition: Definition, task: Task) -> Iterable[Self]:
        return cls.by_judges(source, definition.rubric(task), source.project.judges) if task.judged else ()

    @classmethod
    def by_judges(cls, source: TrialNode, rubric: Rubric, judges: Iterable[Judge]) -> list[Self]:
        digest = rubric_digest(rubric, source.project.template)
        return [cls(source, rubric, digest, judge) for judge in judges]

    def find(self) -> Judgment | None:
        self.outdated, self.passed_over = False, None
        if not self.source.record:
            return None
        sight, stored = self.project.sight(self._judge), []
        for judgment in judgments_of(self.project.store, self.key, self.source.record.head.digest):
            if is_surely_current(judgment.head.shown, sight):
                return judgment
            stored.append(judgment)
        return self._best_of(stored)

    def _best_of(self, stored: list[Judgment]) -> Judgment | None:
        """The one that read today's evidence after all, or else the newest that counts."""
        examiner, newest = self._examiner(), None
        for judgment, asked in self._candidates(stored):
            counted = judgment if judgment.head.shown else examiner.reread(judgment, asked)
            if isinstance(counted, str):
                self.passed_over = counted
                continue
            try:
                is_own = asked is self.rubric and judgment.head.model == self.endpoint.model
                if is_own and examiner.is_current(judgment):
                    return self._relied_on(counted)
            except MachineFault:
                self.outdated = True  # in doubt, which is no reason to buy it again
                return self._relied_on(counted)
            newest = newest or counted
        if newest and self.project.refresh_judgments:
            self.passed_over = "it was made on other evidence than today's"
            return None
        self.outdated = bool(newest)
        return newest and self._relied_on(newest)

    def _candidates(self, stored: list[Judgment]) -> Iterator[tuple[Judgment, Rubric]]:
        """These, newest first, then those under other keys that may serve, each with the rubric that it read."""
        yield from ((judgment, self.rubric) for judgment in reversed(stored))
        store, read = self.project.store, self.trial.digest
        if key := self._key_of_the_same_evidence():
            yield from ((judgment, self.rubric) for judgment in judgments_of(store, key, read))
        for key, digest, rubric in self._former_keys():
            first = next(judgments_of(store, key, read), None)
            if first and not first.head.shown and self._inherits(digest):
                yield first, rubric

    def _key_of_the_same_evidence(self) -> str | None:
        """Its key with `show_calls` the other way, if the trial has no call to show."""
        if self.trial.head.calls:
            return None
        other = rubric_digest(
            self.rubric._replace(show_calls=not self.rubric.show_calls), self.project.template
        )
        return self.key_with(f"{other}:{self._judge.digest}")

    def _former_keys(self) -> Iterator[tuple[str, str, Rubric]]:
        """The keys that an earlier release gave it, each with the digest of its rubric and that rubric."""
        rubrics = {self._digest: self.rubric}
        if self.rubric.former:
            former = former_rubric(self.rubric)
            rubrics.setdefault(rubric_digest(former, self.project.template), former)
        for digest, rubric in rubrics.items():
            for judge in (self._judge.digest, *self._judge.former_digests):
                if (inputs := f"{digest}:{judge}") != self.inputs:
                    yield self.key_with(inputs), digest, rubric

    def possible_keys(self) -> list[str]:
        same = self.source.record and self._key_of_the_same_evidence()
        return [self.key, *(key for key, _, _ in self._former_keys()), *([same] if same else ())]

    def _inherits(self, digest: str) -> bool:
        return digest == self._digest or self.project.rubric_heirs.allow(digest, self._digest)

    def _relied_on(self, judgment: Judgment) -> Judgment:
        self.passed_over = None
        if not judgment.head.shown:
            self.endpoint.tool.claim_former_records()
        return judgment

    def _examiner(self) -> JudgmentExaminer:
        return JudgmentExaminer(self.project, self.trial, self.rubric, self._judge)

    def address(self) -> str:
        if not self.source.record:
            return address(self.head.kind, self.key)
        variant = next_variant(self.project.store, self.key, self.trial.digest)
        # A third judgment is named after its evidence, which is not built just to name a target.
        return address(self.head.kind, self.key, "next" if variant is None else variant)

    def job(self) -> Job:
        evidence = self._examiner().evidence
        self._shown = evidence.shown, evidence.shown_without_images
        timeout = self.project.waits.judge_timeout
        return Job(self.role, evidence.prompt, self.endpoint.model, timeout, images=evidence.images)

    def fault_in(self, answer: Answer) -> str | None:
        if cut := answer.cut_short:
            return cut
        self._grade = parse_reply(answer.observation.answer, len(self.rubric.expectations))
        return None if self._grade else "its reply ends in no valid SCORE"

    def fields(self, answer: Answer) -> dict[str, Any]:
        reply, grade = answer.observation.answer, self._grade
        assert grade
        return {
            "judge": self.label,
            "adapter": self.endpoint.tool.name,
            "model": self.endpoint.model,
            **grade._replace(reason=grade.reason or _last_paragraph(reasoning_in(reply)))._asdict(),
            "usage": answer.observation.usage,
            "seconds": answer.result.seconds,
            "reported_model": answer.observation.model,
            "shown": self._shown[1 if answer.result.reply.dropped_images else 0],
        }

    def save(self, answer: Answer) -> Judgment:
        head = JudgmentHead(key=self.key, trial=self.trial.key, read=self.trial.digest, **self.fields(answer))
        self.passed_over = None
        return save_judgment(self.project.store, head, answer.observation.answer)

    def add_to(self, sample: Sample) -> Sample:
        if not (self.is_stored() and self.record):
            return sample._replace(silent={**sample.silent, self.label: str(self.cause or "not asked")})
        head, own = self.record.head, {self.label: self.record}
        if self.outdated:
            sample = sample._replace(outdated=sample.outdated + 1)
        if head.shown and (head.score or not sample.judgments):
            sample = _with_unseen(sample, head.shown)
        if head.score:
            return sample._replace(judgments={**sample.judgments, **own})
        why = "cannot tell" + (f": {head.reason}" if head.reason else "")
        return sample._replace(
            silent={**sample.silent, self.label: why}, undecided={**sample.undecided, **own}
        )

    def was_done_without(self) -> bool:
        trial = self.source.trial
        return bool(trial and find_absence(self.project.store, trial, self.label))

    def do_without(self) -> None:
        """Record that a verdict is given without this judgment, so that a spent budget cannot undo the verdict."""
        if trial := self.source.trial:
            save_absence(self.project.store, trial, self.label, str(self.cause))


def _last_paragraph(reasoning: str) -> str:
    """What stands for the reason of a judge that explained itself without marking one."""
    return one_line(reasoning.rpartition("\n\n")[2])[:_REASON_CHARS]


def _with_unseen(sample: Sample, shown: Shown) -> Sample:
    """The sample with what neither this judge nor any before it could see."""
    if not any(judgment.head.shown for judgment in sample.judgments.values()):
        return sample._replace(unseen=tuple(shown.unseen), unseen_context=tuple(shown.unseen_context))
    if not (sample.unseen or sample.unseen_context):
        return sample
    names = {_name(entry) for entry in (*shown.unseen, *shown.unseen_context)}
    return sample._replace(
        unseen=tuple(entry for entry in sample.unseen if _name(entry) in names),
        unseen_context=tuple(entry for entry in sample.unseen_context if _name(entry) in names),
    )


def _name(entry: str) -> str:
    """What an entry is about, whatever its reason and however many files it counts."""
    return entry.partition(" (")[0].lstrip("0123456789")
