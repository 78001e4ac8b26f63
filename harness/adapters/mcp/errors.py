"""The faults that keep a trial from starting."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

from harness.errors import HarnessError
from harness.suite.mcp.servers import Server

_WAITS = 3


class ServerError(HarnessError):
    """A server did not start, so the agent was not called."""

    def __init__(self, server: Server, why: str) -> None:
        super().__init__(f"the MCP server {server.name} did not start: {why}")
        self.server, self.why = server, why


class SilentServerError(ServerError):
    """A server ran and never answered, which took the whole timeout to learn."""


class SilentServers:
    """The servers that keep timing out, so that a run does not wait for one in each of its trials."""

    def __init__(self) -> None:
        self._streaks: dict[Server, list[str]] = defaultdict(list)

    @contextlib.contextmanager
    def guard(self, servers: Sequence[Server]) -> Iterator[None]:
        """A block that starts these servers. Raises ServerError at once if one is given up on."""
        for server in servers:
            if len(streak := self._streaks[server]) >= _WAITS:
                raise ServerError(server, streak[-1])
        try:
            yield
        except SilentServerError as error:
            self._streaks[error.server].append(error.why)
            raise
        for server in servers:
            self._streaks[server].clear()
