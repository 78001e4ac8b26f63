"""The base of all paid work that reads one trial. A judgment is such work."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Self

from harness.graph.nodes.node import Answer, Failure, Node
from harness.graph.nodes.trial import TrialNode
from harness.graph.tools import Endpoint
from harness.hashing import digest_bytes
from harness.scoring.samples import Sample
from harness.store.failures import FailureOnTrial
from harness.store.judgments import OfAttempt, address_for_attempt, find_for_attempt, save_for_attempt
from harness.store.store import Record
from harness.store.trials import Trial
from harness.suite.model import Definition, Task


class TrialReader(Node):
    """Paid work on the trial of `source`. It counts only for the attempt that it read.

    `label` ends the name of its doit task. `inputs` holds the digests of all else that goes into the call.
    """

    role = "judge"
    head: ClassVar[type[OfAttempt]]

    def __init__(self, source: TrialNode, label: str, endpoint: Endpoint, inputs: str) -> None:
        super().__init__(source.project, label, source.definition)  # the planner completes the name
        self.source, self.label, self.endpoint, self.inputs = source, label, endpoint, inputs
        self.needs = (source,)

    @property
    def judge_name(self) -> str:
        return self.label

    @classmethod
    @abstractmethod
    def for_trial(cls, source: TrialNode, definition: Definition, task: Task) -> Iterable[Self]:
        """The nodes of this kind that a trial of this task needs."""

    @abstractmethod
    def fields(self, answer: Answer) -> dict[str, Any]:
        """The fields of its record's head that the answer gives."""

    @abstractmethod
    def add_to(self, sample: Sample) -> Sample:
        """The trial's sample with this node's record in it, or with the cause that there is none."""

    @property
    def trial(self) -> Trial:
        """The trial, which is stored by the time that a call is made."""
        assert self.source.record
        return Trial(self.source.record)

    @property
    def key(self) -> str:
        return self.key_with(self.inputs)

    def key_with(self, inputs: str) -> str:
        return digest_bytes(f"{self.kind}:{self.source.key}:{inputs}".encode())

    def find(self) -> Record[Any] | None:
        """The trial is looked for before its readers, so one that is missing is not looked for again here."""
        record = self.source.record
        return find_for_attempt(self.project.store, self.head, self.key, Trial(record)) if record else None

    def address(self) -> str:
        trial = self.trial if self.source.record else None
        return address_for_attempt(self.project.store, self.head, self.key, trial)

    def save(self, answer: Answer) -> Record[Any]:
        head = self.head(key=self.key, trial=self.trial.key, read=self.trial.digest, **self.fields(answer))
        return save_for_attempt(self.project.store, head, raw=answer.observation.answer)

    def failure_head(self, failure: Failure) -> FailureOnTrial:
        return FailureOnTrial(
            key=self.key,
            trial=self.trial.key,
            judge=self.label,
            adapter=self.endpoint.tool.name,
            model=self.endpoint.model,
            cause=failure.cause.detail,
            hung=failure.hung,
        )
