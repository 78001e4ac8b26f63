"""What the executor and the adapters use of MCP. The SDK is slow to import, so only a trial with servers does."""

import contextlib
import os
from collections.abc import Sequence
from importlib.util import find_spec
from typing import NamedTuple, Protocol

from harness.adapters.helpers.user_state import write_settings
from harness.adapters.mcp.errors import ServerError
from harness.adapters.protocol import Adapter, Reply, Request
from harness.execution.sandbox import Sandbox
from harness.execution.temp_dirs import TempDirs
from harness.store.secrets import Redactor
from harness.suite.mcp.servers import VARIABLE, Server, expanded
from harness.trace.fields import Record
from harness.wording import install_advice

_INSTALL = install_advice("mcp")


class Serving(Protocol):
    """A trial's servers while they run."""

    @property
    def request(self) -> Request:
        """The request that leads the agent to them."""

    def completed(self, reply: Reply, adapter: Adapter) -> Reply:
        """The reply with common names for their tools and with the mocks' calls, or with a server's fault."""


class _NoServers(NamedTuple):
    request: Request

    def completed(self, reply: Reply, adapter: Adapter) -> Reply:
        return reply


def serving(
    servers: Sequence[Server], request: Request, temp_dirs: TempDirs, sandbox: Sandbox | None
) -> contextlib.AbstractContextManager[Serving]:
    """A block in which the servers run. Raises ServerError if one does not start."""
    if not servers:
        return contextlib.nullcontext(_NoServers(request))
    try:
        from harness.adapters.mcp.hosting import hosted
    except ImportError as error:
        raise ServerError(servers[0], f"{error}. {_INSTALL}") from None
    return hosted(servers, request, temp_dirs, sandbox)


def missing_sdk() -> str | None:
    """Why no server can be served on this machine, if none can."""
    return None if find_spec("mcp") else f"MCP servers need the MCP SDK. {_INSTALL}"


def mcp_json(request: Request, **settings: object) -> Record:
    """The request's servers as the `mcpServers` of a `.mcp.json`, each with these further settings."""
    return {
        name: {"command": program, "args": args, **settings}
        for name, (program, *args) in request.servers.items()
    }


def write_mcp_json(request: Request, servers: Record) -> str | None:
    """Write these `mcpServers` as a file for one call, and return its path. Without any there is none."""
    return str(write_settings(request.scratch / "mcp.json", {"mcpServers": servers})) if servers else None


def secrets_of(servers: Sequence[Server]) -> Redactor:
    """A redactor of what these servers' `env` holds under a secret's name, whichever variable it came from."""
    written = [pair for server in servers for pair in server.env.items()]
    taken = [
        (name, os.environ.get(source, "")) for name, text in written for source, _ in VARIABLE.findall(text)
    ]
    return Redactor([*((name, expanded(text)) for name, text in written), *taken])
