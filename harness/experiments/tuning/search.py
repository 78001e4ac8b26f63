"""The search: the writer rewrites the best description so far, and a candidate runs only while it is ahead."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from harness.experiments.tuning.prompts import Marks, Prompt, paired_shares, share_right

TRIALS = 2  # of each search prompt, for a description that is not dropped


class Attempt(NamedTuple):
    """A description, with its trials on the search prompts."""

    description: str
    marks: Marks
    was_ahead: bool = True  # of the best before it, to the end

    @property
    def wrong(self) -> list[Prompt]:
        """Its misses and false alarms."""
        return [prompt for prompt, marks in self.marks.items() if False in marks]


class Bench(Protocol):
    """The search's two ways of spending."""

    def measure(self, description: str, prompts: Sequence[Prompt], trials: int) -> Marks:
        """The first trials of each prompt under a description. Those that were made before cost nothing."""

    def rewrite(self, attempts: Sequence[Attempt]) -> str:
        """The writer's next candidate."""


def best_of(attempts: Sequence[Attempt]) -> Attempt:
    return next(attempt for attempt in reversed(attempts) if attempt.was_ahead)


def search(bench: Bench, original: str, prompts: Sequence[Prompt], candidates: int) -> Iterator[Attempt]:
    """The original's attempt, and then each candidate's. It ends early once the best makes no mistake."""
    attempts = [Attempt(original, bench.measure(original, prompts, TRIALS))]
    yield attempts[0]
    while len(attempts) <= candidates and best_of(attempts).wrong:
        attempts.append(_race(bench, bench.rewrite(attempts), best_of(attempts)))
        yield attempts[-1]


def _race(bench: Bench, description: str, best: Attempt) -> Attempt:
    """Try a candidate where the best is wrong, then everywhere, then again, for as long as it is ahead."""
    decided = [prompt for prompt, marks in best.marks.items() if share_right(marks) is not None]
    for prompts, trials in ((best.wrong, 1), (decided, 1), (decided, TRIALS)):
        marks = bench.measure(description, prompts, trials)
        if sum(new - old for old, new in paired_shares(best.marks, marks).values()) <= 0:
            return Attempt(description, marks, was_ahead=False)
    return Attempt(description, marks)
