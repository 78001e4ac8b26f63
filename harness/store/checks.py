"""The results of `run` checks. A check that failed may be tried again, and each try is a record of its own.

checks/KEY.json      the first try
checks/KEY.ID.json   a further one
"""

import contextlib
from typing import Literal

from harness.errors import StoreError
from harness.store.locks import locked
from harness.store.store import Record, Store, address, is_random_variant, random_variant
from harness.store.trials import OfTrial


class CheckHead(OfTrial):
    kind = "checks"

    outcome: Literal["passed", "failed"]
    detail: str
    provisional: bool = False  # a failure that installing something could mend, so each run tries it again

    def fits(self, variant: str) -> bool:
        return not variant or is_random_variant(variant)

    def counterpart(self, store: Store, where: str) -> str:
        """A pass from elsewhere goes beside the store's own failure, as a further try would."""
        own = find_check(store, self.key)
        if own is None or self.outcome == "failed":
            return where
        return own.address if own.head.outcome == "passed" else address(self.kind, self.key, random_variant())


def find_check(store: Store, key: str) -> Record[CheckHead] | None:
    """The try that counts: one that passed, or else the newest. The order of filing plays no part."""
    first = store.find(CheckHead, key)
    if first and first.head.outcome == "passed":
        return first
    tries = [one for one in (first, *store.variants(CheckHead, key)) if one]
    passes = [one for one in tries if one.head.outcome == "passed"]
    return max(passes or tries, key=lambda one: (one.head.date, one.address), default=None)


def save_check(store: Store, head: CheckHead) -> None:
    """File a try beside any earlier ones. A read-only store goes without, as a check is free to run again."""
    with contextlib.suppress(StoreError), locked(store, head.key):
        store.write(head, random_variant() if store.find(CheckHead, head.key) else "")
