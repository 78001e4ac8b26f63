"""All that speaks MCP, through the official SDK: mocks, and the front of a real server."""

import contextlib
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any

import anyio
from mcp import ClientSession, types
from mcp.server.lowlevel import Server as SdkServer
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from harness.suite.mcp.mocks import MockAnswer, answer
from harness.suite.mcp.servers import Server

Receive = Callable[[], bytes]  # waits for one line; at the end it gives none, or raises EOFError
Send = Callable[[bytes], object]
# By capability, each method that a real server is asked on the agent's behalf, with its two types.
_FORWARDED: dict[str, dict[str, tuple[Any, Any]]] = {
    "tools": {
        "tools/list": (types.PaginatedRequestParams, types.ListToolsResult),
        "tools/call": (types.CallToolRequestParams, types.CallToolResult),
    },
    "resources": {
        "resources/list": (types.PaginatedRequestParams, types.ListResourcesResult),
        "resources/templates/list": (types.PaginatedRequestParams, types.ListResourceTemplatesResult),
        "resources/read": (types.ReadResourceRequestParams, types.ReadResourceResult),
    },
    "prompts": {
        "prompts/list": (types.PaginatedRequestParams, types.ListPromptsResult),
        "prompts/get": (types.GetPromptRequestParams, types.GetPromptResult),
    },
}


@dataclass
class Front:
    """A server as the agent meets it, over any number of connections, and what was asked of it."""

    server: SdkServer[Any]
    tools: set[str] = field(default_factory=set)  # those that the agent was told of
    reached: bool = False  # the agent has asked for its tools, or has connected to one without any
    answered: list[tuple[str, dict[str, Any], MockAnswer]] = field(default_factory=list)  # a mock's calls
    unanswered: int = 0  # a real server's requests; one that the agent gave up on stays counted

    async def serve(self, receive: Receive, send: Send) -> None:
        options = self.server.create_initialization_options()
        self.reached |= not options.capabilities.tools
        async with _streams(receive, send) as (read, write):
            await self.server.run(read, write, options)


def mock_front(mock: Server) -> Front:
    tools = {tool.name: tool for tool in mock.tools}
    listed = [
        types.Tool(
            name=tool.name,
            description=tool.description or tool.name,
            input_schema={
                "type": "object",
                **(tool.schema or {"properties": {}, "additionalProperties": True}),
            },
        )
        for tool in mock.tools
    ]

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        front.reached = True
        return types.ListToolsResult(tools=listed)

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        given, arguments = MockAnswer(f"Unknown tool: {params.name}", error=True), params.arguments or {}
        if tool := tools.get(params.name):
            given = answer(tool, arguments, mock.files)
            front.answered.append((tool.name, arguments, given))
        return types.CallToolResult(content=[types.TextContent(text=given.text)], is_error=given.error)

    front = Front(
        SdkServer(mock.name, version="1", on_list_tools=list_tools, on_call_tool=call_tool), set(tools)
    )
    return front


@contextlib.asynccontextmanager
async def connected(receive: Receive, send: Send) -> AsyncIterator[ClientSession]:
    """A session with a real server, whose output and input these are."""
    async with _streams(receive, send) as (read, write), ClientSession(read, write) as session:
        yield session


async def real_front(session: ClientSession, timeout: float) -> Front:
    """The front of a real server, once it has answered. Raises TimeoutError, MCPError or ValidationError."""
    with anyio.fail_after(timeout):
        hello = await session.initialize()
        if hello.capabilities.tools:
            await session.list_tools()
    about = hello.server_info
    front = Front(SdkServer(about.name, version=about.version, instructions=hello.instructions))

    def forwarding(method: str, result_type: Any) -> Any:
        async def forward(context: object, params: types.RequestParams) -> Any:
            given = params.model_dump(by_alias=True, exclude_none=True, exclude={"meta"})
            asked = types.Request[dict[str, Any], str](method=method, params=given)
            front.unanswered += 1
            try:
                result = await session.send_request(asked, result_type)
            except Exception:  # which a cancellation is not
                front.unanswered -= 1
                raise
            front.unanswered -= 1
            if isinstance(result, types.ListToolsResult):
                front.reached = True
                front.tools |= {tool.name for tool in result.tools}
            return result

        return forward

    for capability, methods in _FORWARDED.items():
        for method, (params_type, result_type) in methods.items():
            if getattr(hello.capabilities, capability):
                front.server.add_request_handler(method, params_type, forwarding(method, result_type))
    return front


@contextlib.asynccontextmanager
async def _streams(receive: Receive, send: Send) -> AsyncIterator[tuple[Any, Any]]:
    """The SDK's two streams of messages, over functions that block."""
    incoming, read = anyio.create_memory_object_stream[SessionMessage]()
    write, outgoing = anyio.create_memory_object_stream[SessionMessage]()
    threads = anyio.CapacityLimiter(2)

    async def in_thread(function: Callable[..., Any], *args: bytes) -> Any:
        return await anyio.to_thread.run_sync(function, *args, abandon_on_cancel=True, limiter=threads)

    async def take_in() -> None:
        with incoming, contextlib.suppress(EOFError, OSError, anyio.BrokenResourceError):
            while line := await in_thread(receive):
                with contextlib.suppress(ValidationError):  # servers print banners and logs here too
                    await incoming.send(SessionMessage(types.jsonrpc_message_adapter.validate_json(line)))

    async def give_out() -> None:
        with outgoing:
            async for one in outgoing:
                text = one.message.model_dump_json(by_alias=True, exclude_unset=True)
                with contextlib.suppress(OSError):  # `take_in` tells of the end
                    await in_thread(send, text.encode() + b"\n")

    with read, write:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(take_in)
            tasks.start_soon(give_out)
            yield read, write
            tasks.cancel_scope.cancel()
