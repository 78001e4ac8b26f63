"""A node: one paid call, and the record that it leaves. The rest of the graph knows paid work only as this."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from harness.adapters.jobs import Job, JobResult
from harness.adapters.protocol import Role
from harness.graph.project import Project
from harness.graph.tools import Endpoint
from harness.scoring.replies import ends_in_thought
from harness.store.failures import FailureHead
from harness.store.store import Head, Record
from harness.trace.observation import Observation

RAW_EXCERPT = 256 * 1024  # bytes kept of the output of a failure or a flood


class Cause(NamedTuple):
    """Why a node has no record. The run acts on `kind`; `detail` is only ever shown."""

    kind: Literal["failed", "no access", "budget", "store", "shard"]
    detail: str

    def __str__(self) -> str:
        return self.detail

    @property
    def halts(self) -> bool:
        """Whether the run had to stop calling, which says nothing about this node."""
        return self.kind in ("budget", "store")


class Answer(NamedTuple):
    """A call that gave data."""

    observation: Observation
    result: JobResult

    @property
    def cut_short(self) -> str | None:
        """Why a judge's or a writer's reply is not whole, if it is not."""
        reply, observation = self.result.reply, self.observation
        if reply.ending != "finished":
            return f"its reply was cut short ({reply.ending})"
        said = [event for event in observation.tree.runs[observation.tree.root] if event["type"] == "message"]
        if (said and said[-1].get("truncated")) or ends_in_thought(observation.answer):
            return "its reply was cut short (token limit)"
        return None


class Failure(NamedTuple):
    """A call that gave no data, or was not made."""

    cause: Cause
    result: JobResult | None = None  # None where no call was made
    hung: bool = False


class Node(ABC):
    """One piece of paid work. Definitions that need the same work share one node."""

    kind: ClassVar[str]  # begins the names of its doit tasks
    role: ClassVar[Role]  # whether it counts as an agent's call or a judge's
    head: ClassVar[type[Head]]  # the type of its records

    endpoint: Endpoint  # the tool and model that answer the call
    needs: Sequence["Node"] = ()  # the nodes that must be stored before this one can be made
    prompt: str | None = None  # the task's, where that says more of the call's cost than its endpoint does
    is_foregone = False  # it needs no call after all, and the record that shows this stands in for its own

    def __init__(self, project: Project, name: str, definition: str) -> None:
        self.project = project
        self.name, self.definition = name, definition  # after the first definition that needs it
        self.record: Record[Any] | None = None
        self.made = False  # by this run
        self.passed_over: str | None = None  # why a stored record of it does not count; `find` sets it
        self.cause: Cause | None = None  # why this run has no record of it

    @property
    @abstractmethod
    def key(self) -> str:
        """The digest of all that goes into the call."""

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

    @property
    def user_calls(self) -> int:
        """The most messages that the writer may be asked for within this call, as a simulated user."""
        return 0

    def possible_keys(self) -> list[str]:
        """Every key under which `find` may look."""
        return [self.key]

    def fault_in(self, answer: Answer) -> str | None:
        """Why this answer is of no use and must be asked for again, if it is."""
        return None

    def job_after(self, job: Job, fault: str) -> Job:
        """The call with which to ask again, after an answer with this fault."""
        return job

    def lack(self) -> str | None:
        """What this machine lacks to make the call, where that is known without starting anything."""
        return None

    def held_back(self) -> Cause | None:
        """Why only `--retry-errors` may try this node, if earlier attempts have shown that it is hopeless."""
        return None

    def was_done_without(self) -> bool:
        """Whether the store shows that a verdict has been given without this node."""
        return False

    @property
    def task_name(self) -> str:
        return f"{self.kind}:{self.name}"

    @property
    def target(self) -> str:
        """The path of the record, which is the target of this node's doit task."""
        if self.is_stored() and self.record:
            return self.record.store.path(self.record.address)
        return self.project.store.path(self.address())

    def is_up_to_date(self) -> bool:
        """What doit is told. Work on something that this run has just made is looked for under its lock alone."""
        is_new = self.record is None and any(need.made for need in self.needs)
        return not is_new and self.is_stored()

    def is_stored(self) -> bool:
        """The one test of freshness: whether the store holds a sound record that counts for this node."""
        if self.record is None:
            self.record = self.find()
        return self.record is not None
