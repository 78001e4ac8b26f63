"""MCP servers as values. Each holds the bytes of its files, so what is hashed is what is served."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from harness.files import Files
from harness.hashing import digest, digest_bytes

VARIABLE = re.compile(r"\$\{(\w+)(:-[^}]*)?\}")  # ${NAME}, or ${NAME:-default}


class MockTool(NamedTuple):
    """One tool of a mock. `mocks.answer` says what its fields do."""

    name: str
    result: str = ""  # with {{input.FIELD}} and {{file:PATH}}
    error: bool = False  # the result is sent as the tool's error
    expect: Mapping[str, Any] = {}  # by dotted path: a type's name, "/pattern/", a value, or a list of values
    description: str = ""
    schema: Mapping[str, Any] | None = None  # of its input, as the agent is shown it; None allows anything
    is_json: bool = False  # so what is put into the result is escaped, as the inside of a string


@dataclass(frozen=True, eq=False)
class Server:
    """A mock with `tools`, or a real server with a `command` that speaks MCP on stdin and stdout."""

    name: str
    tools: tuple[MockTool, ...] = ()
    command: tuple[str, ...] = ()  # with {root} for the folder of its `files`, and ${VARIABLE}
    env: Mapping[str, str] = field(default_factory=dict)  # with {root} and ${VARIABLE}
    files: Files = field(default_factory=dict)  # those that a mock inserts, or that a command runs on
    plugin: str | None = None  # it stands in for this plugin's own server of the same name
    # Installed packages of this machine, by their path from {root}. They are linked there, and are in no key.
    packages: Mapping[str, str] = field(default_factory=dict)
    sources: tuple[str, ...] = ()  # the paths here of the files that it was read from

    @property
    def offered_as(self) -> str:
        """The name under which the agent gets it, which is the S of `mcp__S__T`."""
        return plain_name(f"plugin_{self.plugin}_{self.name}" if self.plugin else self.name)

    @cached_property
    def digests(self) -> dict[str, str]:
        """A digest of each of its files, and under "" one of all else that shapes its answers."""
        files = {path: digest([digest_bytes(one.data), one.executable]) for path, one in self.files.items()}
        return {"": digest([self.tools, self.command, self.env]), **files}


def expanded(value: str) -> str:
    """A word of `command` or a value of `env`, with this machine's variables in it."""
    return VARIABLE.sub(lambda found: os.environ.get(found[1]) or (found[2] or "")[2:], value)


def plain_name(name: str) -> str:
    """A server's or tool's name as it stands in `mcp__S__T`."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def tool_name(server: str, tool: str) -> str:
    """A tool's name in traces and checks, under every agent."""
    return f"mcp__{plain_name(server)}__{plain_name(tool)}"


def servers_key(servers: Iterable[Server]) -> dict[str, str]:
    """These servers' part of a key."""
    return {server.offered_as: digest(server.digests) for server in servers}
