"""What `tune` must remember of a skill's prompts: which are kept back, and how often those were used."""

from collections.abc import Collection, Mapping

from harness.hashing import digest
from harness.store.locks import locked
from harness.store.store import Head, Store


class SplitHead(Head):
    """The sides that some prompts were given. Its key stands for the skill's name."""

    kind = "splits"
    travels = "when referred to"

    kept_back: list[str]
    search: list[str]

    def fits(self, variant: str) -> bool:
        return bool(variant)


class LookHead(Head):
    """One use of kept-back prompts. Its key stands for the skill's name."""

    kind = "looks"
    travels = "when referred to"

    trials: str  # the digest of the keys of its trials
    prompts: list[str]
    number: int  # one more than the earlier looks at any of these prompts

    def fits(self, variant: str) -> bool:
        return variant == self.trials[:16]


class Ledger:
    """These records for one skill. A prompt is known by its digest."""

    def __init__(self, store: Store, skill: str) -> None:
        self._store, self._key = store, digest(["tune", skill])

    def sides(self) -> dict[str, bool]:
        """Whether each known prompt is kept back. One that any search has had never is again."""
        heads = [record.head for record in self._store.variants(SplitHead, self._key)]
        kept_back = {prompt: True for head in heads for prompt in head.kept_back}
        return kept_back | {prompt: False for head in heads for prompt in head.search}

    def save_sides(self, sides: Mapping[str, bool]) -> None:
        if news := sorted(sides.items() - self.sides().items()):
            kept_back, search = ([one for one, side in news if side == wanted] for wanted in (True, False))
            self._store.write(SplitHead(key=self._key, kept_back=kept_back, search=search), digest(news)[:16])

    def look_number(self, prompts: Collection[str], trials: str = "") -> int:
        """Which look at these prompts the one with these trials was, or else the next will be."""
        heads = [record.head for record in self._store.variants(LookHead, self._key)]
        known = next((head.number for head in heads if head.trials == trials), None)
        return known or 1 + sum(not set(prompts).isdisjoint(head.prompts) for head in heads)

    def save_look(self, prompts: Collection[str], trials: str) -> int:
        """Count this look, unless it is counted already, and return its number."""
        if known := self._store.find(LookHead, self._key, trials[:16]):
            return known.head.number
        with locked(self._store, self._key):
            number = self.look_number(prompts, trials)
            head = LookHead(key=self._key, trials=trials, prompts=sorted(prompts), number=number)
            return self._store.write(head, trials[:16], durable=True).head.number
