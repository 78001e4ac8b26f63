"""A call and its result, as they pass between the graph and an executor."""

from collections.abc import Mapping
from typing import NamedTuple

from harness.adapters.conversation.holding import Exchange
from harness.adapters.conversation.simulated_user import Player
from harness.adapters.protocol import Image, Reply, Role
from harness.store.file_changes import FileChange
from harness.suite.conversation import Conversation
from harness.suite.mcp.servers import Server
from harness.suite.session_options import SessionOptions
from harness.workspace.setup import Setup


class Job(NamedTuple):
    """A call that is to be made, on whichever machine. There it becomes a Request."""

    role: Role
    prompt: str
    model: str | None
    timeout: float
    number: int = 1  # the trial's index
    skills: tuple[str, ...] = ()
    stop_on: tuple[str, ...] = ()
    setup: Setup | None = None  # without one the call runs in an empty folder
    probe: bool = False
    images: tuple[Image, ...] = ()
    conversation: Conversation | None = None
    player: Player | None = None  # of the conversation's simulated user
    session: SessionOptions | None = None
    servers: tuple[Server, ...] = ()
    ticket: str | None = None  # under which its receipt is held until the caller settles it


class JobResult(NamedTuple):
    """A call's result, with secrets already redacted and the changed files' blobs in the store."""

    reply: Reply
    changes: list[FileChange]
    seconds: float
    installed: str | None = None  # the digest of what the fixture's `install` produced
    layout: str | None = None  # the blob with the modes and the order of times that the agent left
    masks: Mapping[str, str] = {}  # each mask that was put in, with its secret's fingerprint
    exchange: Exchange = Exchange()
    replayed: bool = False  # an earlier run paid for it, and it came from that run's receipt
