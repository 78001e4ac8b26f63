"""An adapter as the graph knows it: its identity when the run began, and which versions count as it."""

import re
import threading
from functools import cached_property
from typing import Any, NamedTuple, Self

from harness.adapters.executor import Executor
from harness.adapters.protocol import Adapter
from harness.hashing import digest
from harness.store.heirs import find_heirs, heir_key, save_heir
from harness.store.store import Store
from harness.store.trials import EDITION
from harness.store.versions import tool_versions

_NUMBER = re.compile(r"(\d+\.\d+)[\w.+-]*")


def same_version(first: str, second: str, policy: str) -> bool:
    """Whether trials made with one version stand for the other, under the `tool_version` setting."""
    if first == second or policy == "any":
        return True
    numbers = _NUMBER.search(first), _NUMBER.search(second)
    return policy == "minor" and bool(numbers[0] and numbers[1] and numbers[0][1] == numbers[1][1])


class Tool:
    """An adapter with its identity and version, as they were when the run began.

    With `claiming` it may note in the store that it relies on an earlier release's records.
    """

    def __init__(self, adapter: Adapter, store: Store, executor: Executor, *, claiming: bool = False) -> None:
        self.adapter, self.name = adapter, adapter.name
        self._formers = adapter.former_identities()
        self.identity = self._identity_now()
        self.digest = digest(self.identity)
        self._store, self._executor, self._claiming = store, executor, claiming
        self._stamp = adapter.stamp()
        self._looking = threading.Lock()

    def _identity_now(self) -> dict[str, Any]:
        """The adapter's identity, set apart from its former ones, so that those hold only old records."""
        return self.adapter.identity() | ({"edition": EDITION} if self._formers else {})

    @cached_property
    def former_identities(self) -> list[dict[str, Any]]:
        """Its identities in earlier releases, but for those whose records went to another model or provider."""
        formers, litter = self._formers, self.adapter.litter()
        if litter:
            formers = [
                *formers,
                *(one | {"files": one.get("files", {}) | litter} for one in formers or [self.identity]),
            ]
        return [old for old in formers if self._may_inherit(digest(old))]

    @cached_property
    def former_digests(self) -> list[str]:
        return [digest(old) for old in self.former_identities]

    def _may_inherit(self, former: str) -> bool:
        heirs = find_heirs(self._store, heir_key(former, self.adapter.config.model))
        return not heirs or any(heir.head.tool == self.digest for heir in heirs)

    def claim_former_records(self) -> None:
        """Note that a record under a former digest counts for this tool, and so for no other choice of model."""
        if self._claiming:
            self._claiming = False
            for former in self.former_digests:
                save_heir(self._store, heir_key(former, self.adapter.config.model), self.digest)

    @cached_property
    def installed(self) -> str | None:
        """The version that would answer a call now."""
        return self._executor.version(self.adapter)

    @cached_property
    def recorded(self) -> list[str]:
        """The versions that have made stored trials, newest first."""
        digests = self.digest, *self.former_digests
        return list(dict.fromkeys(one.head.version for d in digests for one in tool_versions(self._store, d)))

    @cached_property
    def version(self) -> str | None:
        """The version that keys are made with: the installed one, or else the newest recorded one."""
        return next(iter(self.recorded), None) if self.installed is None else self.installed

    def accepted(self, policy: str) -> list[str]:
        """The versions whose trials count, the current one first."""
        current = "unknown" if self.version is None else self.version
        older = self.recorded if policy != "exact" else []
        same = [other for other in older if same_version(current, other, policy)]
        return list(dict.fromkeys([current, *same]))

    def absent(self) -> str | None:
        return self._executor.absent(self.adapter)

    def changed(self) -> str | None:
        """Why a call made now would be filed under a key that does not describe it."""
        again = f"{self.name} was changed during the run; run again to use the new one"
        if (now := self._identity_now()) != self.identity:
            files = dict(now.get("files", {}).items() ^ self.identity.get("files", {}).items())
            own = f" ({', '.join(sorted(files))}; a file that it writes itself must not be named in its command)"
            return again + own if files else again
        if "installed" in vars(self) and (stamp := self.adapter.stamp()) != self._stamp:
            with self._looking:
                if self._executor.version(self.adapter) != self.installed:
                    return again
                self._stamp = stamp
        return None


class Endpoint(NamedTuple):
    """A tool and a model: what answers a call. Each is probed once."""

    tool: Tool
    model: str | None


class Judge(NamedTuple):
    """One judge of the panel."""

    name: str
    endpoint: Endpoint
    family: str
    digest: str  # its part of a judgment's key
    former_digests: tuple[str, ...] = ()  # what earlier releases had in that place

    @classmethod
    def of(cls, name: str, endpoint: Endpoint, family: str, repeat: int) -> Self:
        """A judge whose endpoint `repeat` earlier judges use too. Each has its own keys, and so its own reply."""
        tool, model = endpoint
        today, *former = (digest([one, model, repeat]) for one in (tool.digest, *tool.former_digests))
        return cls(name, endpoint, family, today, tuple(former))

    def again(self, number: int) -> Self:
        """This judge under the keys of its `number`th further judgment of the same trial."""
        today, *former = (digest([one, "again", number]) for one in (self.digest, *self.former_digests))
        return self._replace(digest=today, former_digests=tuple(former))
