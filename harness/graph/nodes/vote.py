"""A vote on a model grader of a `claude plugin eval` case. Its key holds the trial, the question and the judge."""

from collections.abc import Iterator
from typing import Any, Self

from harness.adapters.jobs import Job
from harness.documents import MachineFault
from harness.files import encode
from harness.graph.nodes.node import Answer
from harness.graph.nodes.reader import TrialReader
from harness.graph.nodes.trial import TrialNode
from harness.graph.tools import Judge
from harness.scoring.checks import Vote
from harness.scoring.graders.ballots import Ballot, ballot_digest, ballot_for, read_vote
from harness.scoring.graders.shares import LEAST_VOTES, question_of
from harness.scoring.graders.views import Failed
from harness.scoring.samples import Sample
from harness.store.records import Damaged
from harness.store.store import Record
from harness.store.votes import VoteHead
from harness.suite.model import Check, Definition, Task
from harness.workspace.final_workspace import NotKept
from harness.workspace.fixtures import FixtureError


class VoteNode(TrialReader):
    """Graders that ask the same share their votes, so a vote is added to a sample under its question."""

    kind = "vote"
    head = VoteHead
    _foregone: Vote | None = None  # the vote, where the trial leaves nothing to ask

    def __init__(self, source: TrialNode, check: Check, judge: Judge, turn: int) -> None:
        """`turn` counts this judge's votes on the grader, from 1."""
        self._check, self._judge, self._turn, self._question = check, judge, turn, question_of(check)
        label = f"{check.spec['name']}/{judge.name}/{turn}"
        super().__init__(source, label, judge.endpoint, f"{ballot_digest(check)}:{judge.digest}:{turn}")

    @classmethod
    def for_trial(cls, source: TrialNode, definition: Definition, task: Task) -> Iterator[Self]:
        for check in task.voted:
            judges, held = source.project.judges, source.cell.condition
            is_asked = not check.is_indicator or held.plugins or held.skills
            for number in range(max(LEAST_VOTES, len(judges))) if is_asked else ():
                yield cls(source, check, judges[number % len(judges)], 1 + number // len(judges))

    @property
    def judge_name(self) -> str:
        return self._judge.name

    def _ballot(self) -> Ballot:
        views = self.project.checker().views(self.trial)
        return ballot_for(self._check, views, self.project.sight(self._judge), self.project.redactor.text)

    def find(self) -> Record[Any] | None:
        """Its record. Where no judge is needed, the trial's record settles it and stands in."""
        if (record := super().find()) or not self.source.record:
            return record
        try:
            self._ballot()
        except (Failed, NotKept, Damaged, FixtureError) as why:
            self._foregone = Vote(self._question, False if isinstance(why, Failed) else None, str(why))
            self.is_foregone = True
            return self.source.record
        except MachineFault:
            pass  # making the call reports it
        return None

    def job(self) -> Job:
        self._asked = ballot = self._ballot()
        timeout = self.project.waits.judge_timeout
        return Job(self.role, ballot.prompt, self.endpoint.model, timeout, self._turn, images=ballot.images)

    def fault_in(self, answer: Answer) -> str | None:
        if cut := answer.cut_short:
            return cut
        if answer.result.reply.dropped_images:
            return "its model refused the picture"
        return None if read_vote(answer.observation.answer) else "its reply ends in no valid SCORE"

    def fields(self, answer: Answer) -> dict[str, Any]:
        passed, reason = read_vote(answer.observation.answer) or (None, None)
        return {
            "judge": self._judge.name,
            "adapter": self.endpoint.tool.name,
            "model": self.endpoint.model,
            "passed": passed,
            "reason": reason,
            "is_cut": self._asked.is_cut,
            "ballot": self.project.store.put_blob(encode(self.project.redactor.text(self._asked.prompt))),
            "usage": answer.observation.usage,
            "seconds": answer.result.seconds,
        }

    def add_to(self, sample: Sample) -> Sample:
        judge, record = self._judge.name, self.record if self.is_stored() else None
        vote = self._foregone or Vote(self._question, None, f"{judge}: {self.cause or 'not asked'}", judge)
        if record and isinstance(head := record.head, VoteHead):
            reason = head.reason or ("cannot tell" * (head.passed is None))
            vote = Vote(self._question, head.passed, reason, judge, record.address)
            if head.is_cut and (work := f"{self._check.spec['name']} (cut)") not in sample.unseen:
                sample = sample._replace(unseen=(*sample.unseen, work))
        return sample._replace(votes={**sample.votes, self.inputs: vote})
