"""An adapter as the graph knows it: its identity when the run began, and which versions count as it."""

import re
import threading
from functools import cached_property
from typing import NamedTuple

from harness.adapters.executor import Executor
from harness.adapters.protocol import Adapter
from harness.hashing import digest
from harness.store.store import Store
from harness.store.versions import tool_versions

_NUMBER = re.compile(r"(\d+\.\d+)[\w.+-]*")


def same_version(first: str, second: str, policy: str) -> bool:
    """Whether trials made with one version stand for the other, under the `tool_version` setting."""
    if first == second or policy == "any":
        return True
    numbers = _NUMBER.search(first), _NUMBER.search(second)
    return policy == "minor" and bool(numbers[0] and numbers[1] and numbers[0][1] == numbers[1][1])


class Tool:
    """An adapter with its identity and version, as they were when the run began."""

    def __init__(self, adapter: Adapter, store: Store, executor: Executor) -> None:
        self.adapter, self.name = adapter, adapter.name
        self.identity = adapter.identity()
        self.digest = digest(self.identity)
        self.former_digests = [digest(old) for old in adapter.former_identities() if old != self.identity]
        self._store, self._executor = store, executor
        self._stamp = adapter.stamp()
        self._looking = threading.Lock()

    @cached_property
    def installed(self) -> str | None:
        """The version that would answer a call now."""
        return self._executor.version(self.adapter)

    @cached_property
    def recorded(self) -> list[str]:
        """The versions that have made stored trials, newest first."""
        return [record.head.version for record in tool_versions(self._store, self.digest)]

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
        if (now := self.adapter.identity()) != self.identity:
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
