"""What every adapter is asked, and what it answers."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from harness.execution.process import Ending
from harness.execution.receipts import Receipt
from harness.execution.sandbox import Confine
from harness.files import Files, read_text
from harness.hashing import digest
from harness.store.trials import Trial
from harness.suite.adapter_config import AdapterConfig
from harness.suite.components.invocation import Invocation
from harness.suite.components.kinds import Installation
from harness.suite.components.layout import around, lay_out
from harness.suite.model import Condition, Fixture
from harness.suite.session_options import SessionOptions
from harness.trace.tree import Event
from harness.workspace.setup import Setup

if TYPE_CHECKING:
    from harness.adapters.conversation.dialogue import Dialogue

Role = Literal["agent", "judge"]
Capability = Literal["calls", "skills", "cost"]

_OUTSIDE_IDENTITY = {
    "type",
    "model",
    "concurrency",
    "api_key_env",
    "version_command",
    "images",
    "max_prompt_chars",
    "mcp",
}
_RATE_LIMIT = re.compile(r"\b(429|529)\b|rate.?limit|too many requests|overloaded|resource.?exhausted", re.I)


class Image(NamedTuple):
    """A picture that goes to a judge with its prompt, which refers to the pictures by their order."""

    media_type: str  # image/png, image/jpeg, image/gif or image/webp
    data: bytes


@dataclass(frozen=True)
class Request:
    """What one call is asked."""

    prompt: str
    workspace: Path  # the working folder; a judge's is empty
    scratch: Path  # for the CLI's own state, beside the workspace; create it if needed, it goes with the call
    timeout: float
    model: str | None = None
    role: Role = "agent"
    index: int = 1  # of the trial, and so the seed of any sampling
    skills: tuple[str, ...] = ()  # the names of those installed
    stop_on: tuple[str, ...] = ()  # end the call as soon as one of these skills has loaded
    confine: Confine | None = None
    images: tuple[Image, ...] = ()  # only for a judge whose adapter `sees_images`
    servers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # each MCP server's command
    session: SessionOptions | None = None  # only its `env`, unless the adapter `takes_session_options`
    turn: int = 1  # a later one has the same workspace and scratch, and its message as the prompt
    history: tuple[Event, ...] = ()  # the events of the earlier turns, with the user's messages
    dialogue: "Dialogue | None" = None  # only for an adapter that holds `conversations` by itself
    # It keeps what is paid for until that is stored.
    receipt: Receipt = field(default_factory=Receipt, compare=False)

    @property
    def exchanges(self) -> list[tuple[str, str]]:
        """Each message so far and the prompt, after "user" or "assistant", for an agent without tools."""
        roles = {"prompt": "user", "message": "assistant"}
        earlier = [(roles[event["type"]], event["text"]) for event in self.history if event["type"] in roles]
        return [*earlier, ("user", self.prompt)]


@dataclass(frozen=True)
class Reply:
    """What one call gave. With an `error` there is no data: nothing of it is scored or reused."""

    events: list[Event] = field(default_factory=list)  # flat; the harness adds the prompt event
    raw: bytes = b""  # the output as it came
    ending: Ending = "finished"
    error: str | None = None  # also set for a timeout that came while the CLI was retrying its API
    permanent: bool = False  # asking again in this run cannot help: a refused key, a missing program
    retry_after: float | None = None  # seconds, where a server said so
    offered: tuple[str, ...] | None = None  # the skills that the CLI says it has, if it says
    blind: tuple[Capability, ...] = ()  # those of the adapter's capabilities that this one trace lacks
    denied: bool = False  # the error is that our own permissions refused a call; it waits for --retry-errors
    dropped_images: bool = False  # the model refused the request's pictures, and answered without them
    cumulative: bool = False  # its events and usage are those of all turns so far, not of this one alone
    http_status: int | None = None  # of the error, where the provider gave one

    @property
    def rate_limited(self) -> bool:
        """Whether the provider asked for a pause: by a header, by its status, or in the words that `error` quotes."""
        if self.retry_after is not None:
            return True
        return bool(self.error and (self.http_status in (429, 529) or _RATE_LIMIT.search(self.error)))


class Adapter(ABC):
    """One kind of agent or judge. An instance is shared by threads, and making one starts no process."""

    config_model: type[AdapterConfig] = AdapterConfig  # a subclass of it adds keys to the adapter's table
    capabilities: frozenset[Capability] = frozenset()  # what its traces show
    family: str | None = None  # whose models it runs, for a model whose name does not say
    secret_variables: tuple[str, ...] = ()  # they hold its keys, so they are redacted and CI is given them
    npm_package: str | None = None  # with which `init --ci` installs its program
    python_package: str | None = None  # the requirement with which `init --ci` installs this class
    extra: str | None = None  # the extra of eval-harness that it needs
    program = ""  # the name on PATH of the CLI that it runs, if it runs one
    probe_on_request = False  # `doctor --probe` passes over it unless the project uses it
    can_judge = True
    conversations: Literal["no", "turn by turn", "by itself"] = "no"  # how it goes on after a first turn
    sees_images = False  # as a judge
    most_prompt_chars: int | None = None  # what a judge can read, where that is less than the setting allows
    concurrency: int | None = None  # the most calls at once, unless the settings say otherwise
    needs_git = False  # a repository at the top of the workspace stops a CLI from searching its parents
    shows_steering_names = False  # whether the agent can see what a steering file is called
    hosts_plugins = False  # whether it loads each plugin that lies in `plugins_folder`
    takes_session_options = False  # all of them; any other adapter is given only their variables
    mcp_tool_names = ""  # what its traces call a {server}'s {tool}, if it connects to `Request.servers`
    invocation = Invocation()
    default_skills_dir = ".agents/skills"
    instructions_file = "AGENTS.md"

    def __init__(self, config: AdapterConfig) -> None:
        self.config = config
        self.name = config.name
        self.most_prompt_chars = config.max_prompt_chars or self.most_prompt_chars
        self.sees_images = self.sees_images and config.images

    def identity(self) -> dict[str, Any]:
        """All of the invocation that shapes an answer, as JSON, read afresh. It enters every key.

        It holds no secret and nothing of this machine, and what a release returns no later one may change.
        """
        settings = self.config.model_dump(mode="json", exclude_defaults=True, exclude=_OUTSIDE_IDENTITY)
        identity = {"type": self.config.type, "settings": digest(settings)}
        if self.config.key_env:
            identity["key_env"] = digest([os.environ.get(name) for name in self.config.key_env])
        return identity

    def former_identities(self) -> list[dict[str, Any]]:
        """What `identity` returned in earlier releases, so that their records are still found."""
        return []

    def litter(self) -> dict[str, str]:
        """The digests of a file manager's leavings among its files, which an earlier release counted."""
        return {}

    def fault_in_record(self, trial: Trial, model: str | None) -> str | None:
        """Why a stored trial is known to be wrong, if its record shows that. `model` is the one asked for."""
        return None

    def other_model(self, answered: str | None, model: str | None) -> str | None:
        """Why a call that `answered` is not of the user's own model, if that is known. `model` was asked for."""
        return None

    @abstractmethod
    def version(self) -> str | None:
        """The tool's full version; "" if it has none to tell, None if it is not installed."""

    @abstractmethod
    def call(self, request: Request) -> Reply:
        """Make one paid call. A failure is a reply with an `error`, not an exception."""

    def absent(self) -> str | None:
        """Why it cannot be called on this machine, where that is known without starting anything."""
        return None

    def stamp(self) -> object:
        """A cheap value that changes when the tool is replaced, so that its version is read again."""
        return None

    def credentials(self) -> list[dict[str, Any]]:
        """The user's own settings and login files that a call uses, read afresh. Keys in them are redacted."""
        return []

    def probe(self, request: Request) -> Reply:
        """Answer the access probe."""
        return self.call(request)

    @property
    def skills_dir(self) -> str:
        return self.config.skills_dir or self.default_skills_dir

    def setup(self, condition: Condition, fixture: Fixture | None) -> Setup:
        """The workspace of a trial under `condition`, laid out for this agent."""
        layout = around(self.layout(condition), fixture, self)
        return Setup(fixture, layout.linked | layout.files, layout.appended, self.needs_git)

    def layout(self, condition: Condition) -> Installation:
        """The condition's components as this agent is given them. Raises InputError if one cannot be read."""
        held = condition.skills, condition.plugins, condition.steering, condition.plugin_servers
        if held not in self._layouts:
            self._layouts[held] = lay_out(condition, self)
        return self._layouts[held]

    @cached_property
    def _layouts(self) -> dict[object, Installation]:
        return {}

    def prompt_for(self, task: str, condition: Condition, *, unprompted: bool) -> str:
        """What the agent is sent for a task. With `unprompted`, it must choose its skills by itself."""
        if "skills" not in self.capabilities or not condition.skills:
            return task
        return self.invocation.prompt(task, condition, self.layout(condition), unprompted=unprompted)

    def skill_files(self, skills: Mapping[str, Files]) -> Files:
        """The skills' files at the paths where this agent finds them, relative to the workspace."""
        return {
            f"{self.skills_dir}/{name}/{path}": file
            for name, files in skills.items()
            for path, file in files.items()
        }

    def steering_files(self, steering: Mapping[str, str]) -> dict[str, str]:
        """The steering at the paths where this agent finds it. It is added to any such file of the fixture."""
        texts = [text.rstrip("\n") + "\n" for text in steering.values()]
        return {self.instructions_file: "\n".join(texts)} if texts else {}

    def system_prompt(self, request: Request) -> str:
        """The steering and then each SKILL.md, for an agent without tools. Raises InputError for one unread."""
        if request.role == "judge":
            return ""
        names = [f"{self.skills_dir}/{skill}/SKILL.md" for skill in sorted(request.skills)]
        if (request.workspace / self.instructions_file).exists():
            names.insert(0, self.instructions_file)
        texts = [read_text(request.workspace / name, name).strip() for name in names]
        return "\n\n".join(filter(None, texts))
