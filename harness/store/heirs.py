"""Which of today's tools has taken over the records that an earlier release filed under a coarser identity.

Such an identity leaves out settings that choose the model. So it stands only for the settings under which
its records were first relied on, and a later change of model or provider does not find them.
"""

import contextlib

from harness.errors import StoreError
from harness.hashing import digest
from harness.store.locks import locked
from harness.store.store import Digest, Head, Record, Store


class HeirHead(Head):
    """A tool that counts a former identity's records as its own. Stores that were merged may have several."""

    kind = "heirs"
    travels = "when referred to"

    tool: Digest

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
            store.write(HeirHead(key=key, tool=tool), tool[:16])
