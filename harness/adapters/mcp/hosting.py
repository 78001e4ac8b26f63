"""One trial's servers, from before the agent starts until its last turn has ended."""

import contextlib
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from multiprocessing.connection import Client, Listener
from pathlib import Path

from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import MCPError

from harness.adapters.mcp import real, relay, sdk
from harness.adapters.mcp.errors import ServerError, SilentServerError
from harness.adapters.mcp.real import RealServer
from harness.adapters.mcp.traces import mock_call, with_common_names, with_mock_calls
from harness.adapters.protocol import Adapter, Reply, Request
from harness.execution import cancellation, process
from harness.execution.sandbox import Sandbox
from harness.execution.temp_dirs import TempDirs
from harness.suite.mcp.servers import Server

_START_TIMEOUT = 120  # a server that `npx` or `uvx` starts may be downloaded first


class HostedServers:
    """A trial's servers while they run. `request` is the one that leads the agent to them."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.fronts: dict[str, sdk.Front] = {}
        self.processes: dict[str, RealServer] = {}

    def completed(self, reply: Reply, adapter: Adapter) -> Reply:
        """The reply with common names for the tools and the mocks' calls, or with the fault of a server."""
        tools = [(name, tool) for name, front in self.fronts.items() for tool in front.tools]
        calls = [mock_call(name, *one) for name, front in self.fronts.items() for one in front.answered]
        events = with_mock_calls(with_common_names(reply.events, tools, adapter), calls)
        return replace(reply, events=events, error=reply.error or self._fault(reply, adapter))

    def _fault(self, reply: Reply, adapter: Adapter) -> str | None:
        for name, running in self.processes.items():
            if ending := running.ending():
                return f"the MCP server {name} stopped during the trial: {ending}"
        for name, front in self.fronts.items():
            if front.unanswered and reply.ending == "timeout":
                return f"the trial timed out with a call that the MCP server {name} had not answered"
        unreached = [name for name, front in self.fronts.items() if not front.reached]
        if unreached and reply.events and adapter.program:  # a script may connect only when it needs to
            return f"{adapter.name} did not connect to the MCP server {unreached[0]}, so the agent lacked its tools"
        return None


@contextlib.contextmanager
def hosted(
    servers: Sequence[Server], request: Request, temp_dirs: TempDirs, sandbox: Sandbox | None
) -> Iterator[HostedServers]:
    """Start the servers, and end them after the block. Raises ServerError if one does not start."""
    host = HostedServers(request)
    with contextlib.ExitStack() as stack:
        for server in (server for server in servers if server.command):
            started = real.started(
                server, stack.enter_context(temp_dirs.folder()), request.workspace, sandbox
            )
            host.processes[server.offered_as] = stack.enter_context(started)
        portal = stack.enter_context(start_blocking_portal())
        stack.callback(portal.call, portal.stop, True)
        for server in servers:
            if running := host.processes.get(server.offered_as):
                host.fronts[server.offered_as] = _front_of(server, running, portal, stack)
            else:
                host.fronts[server.offered_as] = sdk.mock_front(server)
        # A socket's path may have about 100 bytes, which TMPDIR alone can use up.
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=None if os.name == "nt" else "/tmp"))
        address = stack.enter_context(_listening(folder, host.fronts, portal))
        host.request = _with_relays(request, list(host.fronts), Path(folder), address)
        yield host


def _front_of(
    server: Server, running: RealServer, portal: BlockingPortal, stack: contextlib.ExitStack
) -> sdk.Front:
    connection = portal.wrap_async_context_manager(sdk.connected(running.receive, running.send))
    session = connection.__enter__()
    stack.callback(connection.__exit__, None, None, None)  # given our errors, it would raise them as a group
    timeout = process.seconds_from("EVAL_MCP_TIMEOUT", _START_TIMEOUT)
    try:
        return portal.call(sdk.real_front, session, timeout)
    except TimeoutError:
        raise SilentServerError(
            server, f"it did not answer within {timeout:g} s (EVAL_MCP_TIMEOUT)"
        ) from None
    except (MCPError, ValueError, RuntimeError) as error:
        cancellation.current().check()
        why = running.ending(patience=1) or f"it answered wrongly: {' '.join(str(error).split())[:300]}"
        raise ServerError(server, why) from None


@contextlib.contextmanager
def _listening(folder: str, fronts: Mapping[str, sdk.Front], portal: BlockingPortal) -> Iterator[str]:
    """The address at which relays are served. On Windows it is a named pipe."""
    ended = threading.Event()

    def accept() -> None:
        while not ended.is_set():
            with contextlib.suppress(EOFError, OSError):
                connection = listener.accept()
                if front := fronts.get(connection.recv_bytes().decode("utf-8", "replace")):
                    portal.start_task_soon(front.serve, connection.recv_bytes, connection.send_bytes)

    with Listener(None if os.name == "nt" else f"{folder}/socket", backlog=64) as listener:
        (accepting := threading.Thread(target=accept, daemon=True)).start()
        try:
            yield str(listener.address)
        finally:
            ended.set()
            with contextlib.suppress(OSError):
                Client(listener.address).close()  # so that it looks again
            accepting.join(1)


def _with_relays(request: Request, names: list[str], folder: Path, address: str) -> Request:
    python = os.path.realpath(sys.executable)  # a virtual environment's own may lie in the project
    script = str(shutil.copy(relay.__file__, folder))
    request = replace(request, servers={name: (python, "-I", "-S", script, address, name) for name in names})
    if not (confine := request.confine):
        return request
    needed = folder, Path(python), Path(sys.base_prefix)
    return replace(request, confine=lambda argv, writes, reads: confine(argv, writes, [*reads, *needed]))
