"""A skill's activation prompts, and their split into those of the search and those that are kept back."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from harness.hashing import digest
from harness.stats.intervals import mean_of_known


class Prompt(NamedTuple):
    text: str
    should_load: bool
    neighbour: str | None = None  # the other skill that it is meant for

    @property
    def id(self) -> str:
        """Its digest, which case, spacing and punctuation do not change."""
        return digest(_words(self.text))


Marks = dict[Prompt, list[bool | None]]
"""For each prompt, whether the agent was right in each trial. None is an undecided trial."""


class Split(NamedTuple):
    search: list[Prompt]
    kept_back: list[Prompt]

    @property
    def sides(self) -> dict[str, bool]:
        return {one.id: False for one in self.search} | {one.id: True for one in self.kept_back}


def _words(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(re.findall(r"\w+", folded)) or folded


def split(prompts: Iterable[Prompt], known: Mapping[str, bool], read: str) -> Split:
    """Half of each kind of prompt for each side. `known` says which ids are kept back, and they stay put.

    The others are dealt out in order, so one that is added at the end moves none even where nothing is known.
    A prompt that stands in `read`, which the writer is given anyway, cannot be kept back.
    """
    prompts, read = list(prompts), f" {_words(read)} "
    sides = {one: known[one.id] for one in prompts if one.id in known}
    sides |= {one: False for one in prompts if f" {_words(one.text)} " in read}
    leads: Counter[tuple[bool, bool]] = Counter()  # of the kept-back side, for each kind
    for prompt, is_kept in sides.items():
        leads[bool(prompt.neighbour), prompt.should_load] += 1 if is_kept else -1
    for prompt in (one for one in prompts if one not in sides):
        kind, opposite = (
            (bool(prompt.neighbour), wanted) for wanted in (prompt.should_load, not prompt.should_load)
        )
        # A toss decides a tie, since files often alternate between two sorts of prompt.
        lead = leads[kind] or leads[opposite] or (1 if prompt.id < "8" else -1)
        sides[prompt] = lead < 0
        leads[kind] += 1 if sides[prompt] else -1
    return Split([one for one in prompts if not sides[one]], [one for one in prompts if sides[one]])


def share_right(marks: Iterable[bool | None]) -> float | None:
    """The share of the decided trials that were right."""
    return mean_of_known(marks)


def paired_shares(before: Marks, after: Marks) -> dict[Prompt, tuple[float, float]]:
    """Both shares, for each prompt that both descriptions have a decided trial of."""
    shares = ((one, share_right(before.get(one, ())), share_right(marks)) for one, marks in after.items())
    return {one: (old, new) for one, old, new in shares if old is not None and new is not None}
