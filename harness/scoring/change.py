"""A row's `change`: how a definition stands to an earlier commit. See docs/improving.md."""

from typing import Literal

from harness.scoring.values import Count, Number, Value

PREVIOUS = "previous"  # the condition that holds the treatment's components as they were


class BeforeAndAfter(Value):
    previous: Number | None = None
    now: Number | None = None


class TaskChange(BeforeAndAfter):
    task: Count
    name: str | None = None


class Change(Value):
    ref: str
    commit: str
    verdict: Literal["better", "worse", "unclear", "new", "untouched"]
    reason: str = ""  # what changed

    # Of a definition whose treatment was compared with its previous self.
    score: Number | None = None  # the previous version's mean, or its share of right activations
    delta: Number | None = None  # today's less that
    interval: list[Number] | None = None
    confidence: Number | None = None  # of the interval
    trials: Count | None = None
    second_look: bool = False
    previous_status: str | None = None
    unmeasured: str | None = None  # why a drop could be neither shown nor put down to noise
    tasks: list[TaskChange] = []
    rates: dict[str, BeforeAndAfter] = {}
    tokens: BeforeAndAfter | None = None  # of a mean trial

    @property
    def is_compared(self) -> bool:
        return self.verdict not in ("new", "untouched")
