"""What makes calls: this machine, or a cluster."""

from typing import Protocol

from harness.adapters.jobs import Job, JobResult
from harness.adapters.protocol import Adapter
from harness.errors import HarnessError


class Executor(Protocol):
    """Where calls are made. The graph and the store stay here whatever this is."""

    def run(self, adapter: Adapter, job: Job) -> JobResult:
        """Make one call. Raises FixtureError or WorkspaceError if it could not start, and so cost nothing."""

    def version(self, adapter: Adapter) -> str | None: ...

    def absent(self, adapter: Adapter) -> str | None: ...


class WorkspaceError(HarnessError):
    """A workspace could not be built."""
