"""What keys rest on that the project's files do not say: tools' versions, and fixtures' pinned commits."""

import re

from harness.hashing import digest
from harness.store.locks import locked
from harness.store.store import Head, Record, Store, address, is_random_variant, random_variant

COMMIT = "[0-9a-f]{40}|[0-9a-f]{64}"


class ToolVersionHead(Head):
    """A version that has made trials. Its key is the adapter's digest."""

    kind = "tools"
    travels = "when referred to"

    version: str

    def fits(self, variant: str) -> bool:
        return variant == _variant(self.version)


class PinHead(Head):
    """The commit that a fixture's branch stands for. The newest under a key counts."""

    kind = "pins"
    travels = "when referred to"

    commit: str

    def fits(self, variant: str) -> bool:
        return is_random_variant(variant)

    def vet(self, record: Record[Head]) -> None:
        if not re.fullmatch(COMMIT, self.commit):
            raise ValueError("its commit is wrong")

    def counterpart(self, store: Store, where: str) -> str:
        """The store's own pin, if any: a newer one would win, and its trials would be bought again."""
        own = find_pin(store, self.key)
        return own.address if own else where


def _variant(version: str) -> str:
    return digest(version)[:16]


def version_address(adapter: str, version: str) -> str:
    return address(ToolVersionHead.kind, adapter, _variant(version))


def tool_versions(store: Store, adapter: str) -> list[Record[ToolVersionHead]]:
    """The versions that have made trials under this adapter digest, newest first."""
    return store.variants(ToolVersionHead, adapter)[::-1]


def save_tool_version(store: Store, adapter: str, version: str) -> None:
    if not store.read(version_address(adapter, version)):
        with locked(store, adapter):
            store.write(ToolVersionHead(key=adapter, version=version), _variant(version))


def pin_key(repo: str, ref: str) -> str:
    return digest(["pin", repo, ref])


def find_pin(store: Store, key: str) -> Record[PinHead] | None:
    return next(reversed(store.variants(PinHead, key)), None)


def save_pin(store: Store, key: str, commit: str) -> Record[PinHead]:
    return store.write(PinHead(key=key, commit=commit), random_variant())
