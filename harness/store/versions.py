"""What keys rest on that the project's files do not say: tools' versions, and fixtures' pinned commits."""

import re

from harness.hashing import digest
from harness.store.locks import locked
from harness.store.store import Head, Record, Store, is_random_variant, random_variant

COMMIT = "[0-9a-f]{40}|[0-9a-f]{64}"


class ToolVersionHead(Head):
    """A version that has made trials. Its key is the adapter's digest."""

    kind = "tools"
    travels = "when referred to"

    version: str

    def fits(self, variant: str) -> bool:
        return bool(re.fullmatch(f"{_variant(self.version)}(-[0-9a-f]{{8}})?", variant))

    def counterpart(self, store: Store, where: str) -> str:
        return version_address(store, self.key, self.version) or where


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


def version_address(store: Store, adapter: str, version: str) -> str | None:
    return next((one.address for one in tool_versions(store, adapter) if one.head.version == version), None)


def tool_versions(store: Store, adapter: str) -> list[Record[ToolVersionHead]]:
    """The versions that have made trials under this adapter digest, newest first."""
    return store.variants(ToolVersionHead, adapter)[::-1]


def save_tool_version(store: Store, adapter: str, version: str) -> None:
    """File a version once. Its address is partly random, since two stores that git merges each have one."""
    if not version_address(store, adapter, version):
        with locked(store, adapter):
            if not version_address(store, adapter, version):
                head = ToolVersionHead(key=adapter, version=version)
                store.write(head, f"{_variant(version)}-{random_variant()}")


def pin_key(repo: str, ref: str) -> str:
    return digest(["pin", repo, ref])


def find_pin(store: Store, key: str) -> Record[PinHead] | None:
    return next(reversed(store.variants(PinHead, key)), None)


def save_pin(store: Store, key: str, commit: str) -> Record[PinHead]:
    return store.write(PinHead(key=key, commit=commit), random_variant())
