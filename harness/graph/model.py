"""What a plan is: the nodes that one verdict needs, in slots, and how they become a result."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.graph.nodes.node import Node
from harness.graph.nodes.reader import TrialReader
from harness.graph.nodes.trial import TrialNode
from harness.graph.project import Project
from harness.scoring.activation import Decision
from harness.scoring.row import Row
from harness.scoring.samples import Sample, ScoredSample
from harness.stats import stopping
from harness.suite.model import Definition, Entry, Fixture


class Slot(NamedTuple):
    """One task, condition and trial index, with its paid work."""

    task: int
    condition: str
    number: int
    trial: TrialNode | None = None
    readers: tuple[TrialReader, ...] = ()  # the work that reads the trial, such as its judgments
    blocked: str | None = None  # why it has no trial


class Progress(NamedTuple):
    """How many rounds of a plan its verdict needs, as far as is known. A round is one trial of each cell."""

    rounds: int
    stopped: str | None  # why these rounds are all; None while they have work that could change that


@dataclass(eq=False)
class Plan(ABC):
    """The paid work behind one row."""

    project: Project
    entry: Entry
    skip: str | None = None  # why it is not for this agent
    error: str | None = None  # why it cannot run
    trials: int = 0
    rule: stopping.Rule | None = None  # when to stop, for an adaptive plan
    slots: list[Slot] = field(default_factory=list)  # round by round, to the last that may be run
    fixtures: dict[int, Fixture] = field(default_factory=dict)  # pinned, by task
    warnings: list[str] = field(default_factory=list)

    @abstractmethod
    def result(self, samples: Sequence[Sample], progress: Progress) -> "Result":
        """The result, once each node of these rounds is stored or has a cause."""

    @property
    def name(self) -> str:
        """The name of this plan's doit task."""
        return f"{self.entry.kind}:{self.entry.id}"

    @property
    def definition(self) -> Definition:
        """The entry of a plan that runs."""
        assert isinstance(self.entry, Definition)
        return self.entry

    @property
    def runs(self) -> bool:
        return not (self.skip or self.error)

    def upto(self, rounds: int) -> list[Slot]:
        return [slot for slot in self.slots if slot.number <= rounds]


class Result(NamedTuple):
    """A plan's row, and the scored trials behind it."""

    plan: Plan
    row: Row
    scored: Sequence[ScoredSample] = ()  # of a judged definition
    decisions: Sequence[Decision] = ()  # of an activation definition


def has_run_checks(entries: Iterable[Entry]) -> bool:
    """Whether scoring these definitions may start programs, even with every node stored."""
    tasks = (task for entry in entries if isinstance(entry, Definition) for task in entry.tasks)
    return any(check.kind == "run" for task in tasks for check in task.checks)


def nodes_of(slots: Iterable[Slot]) -> list[Node]:
    """The nodes of these slots, each once, and each trial before what reads it."""
    return list(dict.fromkeys(node for slot in slots if slot.trial for node in (slot.trial, *slot.readers)))


def missing(slots: Iterable[Slot]) -> list[Node]:
    return [node for node in nodes_of(slots) if not node.is_stored()]
