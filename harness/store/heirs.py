"""Which of today's tools or rubrics has taken over what an earlier release filed under a coarser digest.

Such a digest leaves out the settings that choose the model, or some of a task's criteria. So it stands only
for those under which its records were first relied on, and a later change of them does not find the records.
"""

import contextlib

from harness.errors import StoreError
from harness.hashing import digest
from harness.store.locks import locked
from harness.store.store import Digest, Head, Record, Store


class HeirHead(Head):
    """A tool or rubric that counts a former one's records as its own. Merged stores may have several."""

    kind = "heirs"
    travels = "when referred to"

    tool: Digest  # or the rubric's

    def fits(self, variant: str) -> bool:
        return variant == self.tool[:16]


def heir_key(former: str, model: str | None) -> str:
    """The key of the heirs of the tool digest `former`, for the calls that ask for `model`.

    Those that name no model have heirs of their own, as have those of each provider in `provider/model`.
    """
    return digest(["heir", former, model and "/" in model and model.partition("/")[0]])


def find_heirs(store: Store, key: str) -> list[Record[HeirHead]]:
    return store.variants(HeirHead, key)


def save_heir(store: Store, key: str, tool: str) -> None:
    """File an heir, unless it is there. A read-only store goes without, and still gives verdicts."""
    if not store.find(HeirHead, key, tool[:16]):
        with contextlib.suppress(StoreError), locked(store, key):
            store.write(HeirHead(key=key, tool=tool, date="any"), tool[:16])  # the same bytes in every store


class RubricHeirs:
    """The heirs of former rubrics, as they were when the command began. With `claiming` it files new ones."""

    def __init__(self, store: Store, *, claiming: bool) -> None:
        self._store, self._claiming = store, claiming
        self._known: dict[str, set[str]] = {}

    def allow(self, former: str, today: str) -> bool:
        """Whether judgments under the rubric digest `former` may count for `today`."""
        if former not in self._known:
            heirs = find_heirs(self._store, heir_key(former, None))
            self._known.setdefault(former, {heir.head.tool for heir in heirs})
        if self._known[former] and today not in self._known[former]:
            return False
        if self._claiming:
            save_heir(self._store, heir_key(former, None), today)
        return True
