"""A writing: one call of the writer. Its key holds the prompt, the writer and the epoch."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from harness.adapters.jobs import Job
from harness.errors import HarnessError
from harness.graph.nodes.node import Answer, Failure, Node
from harness.graph.project import Project
from harness.hashing import digest
from harness.store.failures import FailureOnTrial
from harness.store.store import Record, address
from harness.store.writings import WritingHead

T = TypeVar("T")
_AGAIN = "\n\nAn earlier reply to this could not be used: {fault}. Reply again, in just the form that was asked for."


class Unreadable(Exception):
    """A writer's reply is of no use. The message says why, as a clause."""


class WritingNode(Node, Generic[T]):
    """A call whose reply `read` turns into a value. A reply for which it raises Unreadable is not stored."""

    kind = "writing"
    role = "judge"  # like a judge, the writer gets an empty folder and no tools
    head = WritingHead

    def __init__(self, project: Project, name: str, question: str, read: Callable[[str], T]) -> None:
        super().__init__(project, name, name)
        self.endpoint, self.question, self._read = project.writer, question, read

    @property
    def key(self) -> str:
        tool, model = self.endpoint
        return digest([self.kind, self.question, tool.digest, model, self.project.settings.epoch])

    def value(self) -> T:
        """What the stored reply says. Raises HarnessError if there is none."""
        if not (self.is_stored() and self.record):
            raise HarnessError(f"the writer {self.endpoint.tool.name} gave nothing to use: {self.cause}")
        try:
            return self._read(self.record.part("raw"))
        except Unreadable as fault:
            raise HarnessError(f"the writer's stored reply is of no use: {fault}. Change --epoch.") from None

    def find(self) -> Record[Any] | None:
        return self.project.store.find(WritingHead, self.key)

    def address(self) -> str:
        return address(self.head.kind, self.key)

    def job(self) -> Job:
        return Job(self.role, self.question, self.endpoint.model, self.project.waits.judge_timeout)

    def job_after(self, job: Job, fault: str) -> Job:
        return job._replace(prompt=self.question + _AGAIN.format(fault=fault))

    def fault_in(self, answer: Answer) -> str | None:
        if cut := answer.cut_short:
            return cut
        try:
            self._read(answer.observation.answer)
        except Unreadable as fault:
            return str(fault)
        return None

    def save(self, answer: Answer) -> Record[Any]:
        head = WritingHead(
            key=self.key,
            adapter=self.endpoint.tool.name,
            model=self.endpoint.model,
            usage=answer.observation.usage,
            seconds=answer.result.seconds,
        )
        body = {"prompt": self.project.redactor.text(self.question)}
        return self.project.store.write(head, body=body, raw=answer.observation.answer, durable=True)

    def failure_head(self, failure: Failure) -> FailureOnTrial:
        """It reads no trial, and says so with an empty key."""
        tool, model = self.endpoint
        cause = failure.cause.detail
        return FailureOnTrial(key=self.key, trial="", adapter=tool.name, model=model, cause=cause)
