"""Examining a stored judgment: whether its reply is sound, and whether it read today's evidence."""

import copy
from functools import cached_property
from typing import TYPE_CHECKING

from harness.documents import readers_version
from harness.graph.project import Project
from harness.graph.tools import Judge
from harness.scoring.judging import EDITION
from harness.scoring.replies import ends_in_thought, parse_reply
from harness.store.judgments import JudgmentHead, Mark
from harness.store.store import Record
from harness.store.trials import Trial
from harness.suite.model import Rubric

if TYPE_CHECKING:
    from harness.scoring.evidence.prompt import Evidence

Judgment = Record[JudgmentHead]


class JudgmentExaminer:
    """Examines the judgments that one judge made of one trial. The project's memo keeps what is slow to find."""

    def __init__(self, project: Project, trial: Trial, rubric: Rubric, judge: Judge) -> None:
        self._project, self._trial, self._rubric = project, trial, rubric
        self._endpoint, self._sight = judge.endpoint, project.sight(judge)

    @cached_property
    def evidence(self) -> "Evidence":
        """What the judge would be given today."""
        return self._project.evidence(self._trial.record, self._rubric, self._sight)

    def is_current(self, judgment: Judgment) -> bool:
        """Whether today's evidence is what it read. Raises MachineFault if a document cannot be opened."""
        shown = judgment.head.shown
        readers = shown and shown.readers and readers_version()
        # Without the judge in it, so that a panel's judgments of one trial are compared once.
        given = self._trial.key, self._trial.digest, self._rubric, self._project.template, self._sight
        question = ["current", EDITION, given, readers, shown and shown.digest]
        return self._project.memo.recall(question, lambda: self._read_the_same(judgment))

    def _read_the_same(self, judgment: Judgment) -> bool:
        if shown := judgment.head.shown:
            return shown.digest == self.evidence.shown.digest
        from harness.scoring.evidence.first_edition import showed_the_same

        return showed_the_same(self._trial, self._rubric, lambda: self.evidence)

    def reread(self, judgment: Judgment, asked: Rubric) -> Judgment | str:
        """An earlier release's judgment under the rubric `asked` as it reads today, or why it does not count."""
        head, (tool, model) = judgment.head, self._endpoint
        if other := tool.adapter.other_model(head.reported_model, head.model or model):
            return other
        most = getattr(tool.adapter.config, "max_tokens", None)
        if most and (head.usage.output_tokens or 0) >= most:
            return "its stored reply was cut short at the token limit"
        question = ["read rightly", EDITION, judgment.address, head.read, head.date]
        if not self._project.memo.recall(question, lambda: _was_read_rightly(judgment)):
            reply = judgment.part("raw") or ""
            if not (grade := parse_reply(reply)):
                return f"its stored reply {'was cut short' if ends_in_thought(reply) else 'holds no score'}"
            head = head.model_copy(update={"score": grade.score, "reason": grade.reason})
        if asked.expectations != self._rubric.expectations:
            head = head.model_copy(update={"expectations": self._marks(head, asked)})
        if head is not judgment.head:
            (judgment := copy.copy(judgment)).head = head  # the stored record stays as it is
        return judgment

    def _marks(self, head: JudgmentHead, asked: Rubric) -> list[Mark | None]:
        """The marks for today's expectations: none for one that the judge was not asked in these words."""
        marks = dict(zip(asked.expectations, head.expectations, strict=False))
        return list(map(marks.get, self._rubric.expectations))


def _was_read_rightly(judgment: Judgment) -> bool:
    if (reply := judgment.part("raw")) is None:
        return True
    grade = parse_reply(reply)
    return bool(grade and grade.score == judgment.head.score)
