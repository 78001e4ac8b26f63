"""The fault that keeps a trial from starting."""

from harness.errors import HarnessError
from harness.suite.mcp.servers import Server


class ServerError(HarnessError):
    """A server did not start, so the agent was not called."""

    def __init__(self, server: Server, why: str) -> None:
        super().__init__(f"the MCP server {server.name} did not start: {why}")
