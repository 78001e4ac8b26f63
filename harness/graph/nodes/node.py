"""A node: one paid call, and the record that it leaves. The rest of the graph knows paid work only as this."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from harness.adapters.executor import Job
from harness.adapters.protocol import Role
from harness.graph.calls import Answer, Caller, Cause, Failure
from harness.graph.project import Project
from harness.graph.tools import Endpoint
from harness.store.failures import FailureHead, find_failures, save_failure
from harness.store.locks import locked
from harness.store.store import Head, Record

RAW_EXCERPT = 256 * 1024  # bytes kept of the output of a failure or a flood


class Node(ABC):
    """One piece of paid work. Definitions that need the same work share one node."""

    kind: ClassVar[str]  # begins the names of its doit tasks
    role: ClassVar[Role]  # whether it counts as an agent's call or a judge's
    head: ClassVar[type[Head]]  # the type of its records

    def __init__(self, project: Project, name: str, definition: str) -> None:
        self.project = project
        self.name, self.definition = name, definition  # after the first definition that needs it
        self.record: Record[Any] | None = None
        self.made = False  # by this run
        self.cause: Cause | None = None  # why this run has no record of it

    @property
    @abstractmethod
    def key(self) -> str:
        """The digest of all that goes into the call."""

    @property
    @abstractmethod
    def endpoint(self) -> Endpoint:
        """The tool and model that answer the call."""

    @property
    def needs(self) -> Sequence["Node"]:
        """The nodes that must be stored before this one can be made."""
        return ()

    @abstractmethod
    def find(self) -> Record[Any] | None:
        """The record that counts for this node, if the store has one now."""

    @abstractmethod
    def address(self) -> str:
        """Where in the store a new record would go."""

    @abstractmethod
    def job(self) -> Job:
        """The call to make."""

    @abstractmethod
    def save(self, answer: Answer) -> Record[Any]:
        """File the answer, and return its record."""

    @abstractmethod
    def failure_head(self, failure: Failure) -> FailureHead:
        """What the store keeps of an attempt that gave no data."""

    def fault_in(self, answer: Answer) -> str | None:
        """Why this answer is of no use and must be asked for again, if it is."""
        return None

    def held_back(self) -> Cause | None:
        """Why only `--retry-errors` may try this node, if earlier attempts have shown that it is hopeless."""
        return None

    def was_done_without(self) -> bool:
        """Whether the store shows that a verdict has been given without this node."""
        return False

    @property
    def prompt(self) -> str | None:
        """The task's prompt, where that says more of what the call will cost than its endpoint does."""
        return None

    @property
    def task_name(self) -> str:
        return f"{self.kind}:{self.name}"

    @property
    def target(self) -> str:
        """The path of the record, which is the target of this node's doit task."""
        if self.is_stored() and self.record:
            return self.record.store.path(self.record.address)
        return self.project.store.path(self.address())

    def is_stored(self) -> bool:
        """The one test of freshness: whether the store holds a sound record that counts for this node."""
        if self.record is None:
            self.record = self.find()
        return self.record is not None

    def make(self, caller: Caller) -> Cause | None:
        """Lock the key, look again, and only then call. Returns why there is still no record, if there is none."""
        store, endpoint, key = self.project.store, self.endpoint, self.key
        if (
            self.role == "judge" and endpoint.tool.absent()
        ):  # said without a lock, so a read-only store will do
            return caller.refusal(endpoint, self.role, self.definition)
        with locked(store, key, self.project.cancellation):
            if self.is_stored():
                return None
            outcome = caller.call(
                endpoint,
                self.role,
                self.definition,
                job=self.job,
                fault_in=self.fault_in,
                failed_before=lambda: bool(find_failures(store, key)),
            )
            if isinstance(outcome, Answer):
                self.record, self.made = self.save(outcome), True
                return None
            if outcome.result:
                raw = outcome.result.reply.raw[-RAW_EXCERPT:].decode("utf-8", "surrogateescape")
                save_failure(store, self.failure_head(outcome), raw)
            return outcome.cause._replace(detail=outcome.cause.detail[:1000])
