"""What every adapter is asked, and what it answers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from harness.execution.process import Ending
from harness.files import Files
from harness.suite.adapter_config import AdapterConfig
from harness.trace.tree import Event

Role = Literal["agent", "judge"]
Capability = Literal["calls", "skills", "cost"]
Confine = Callable[[Sequence[str], Sequence[Path], Sequence[Path]], list[str]]
"""Given a command, more paths that it may write and more that it must read: the command in a sandbox."""

_RATE_LIMIT = re.compile(r"\b(429|529)\b|rate.?limit|too many requests|overloaded|resource.?exhausted", re.I)


@dataclass(frozen=True)
class Request:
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


@dataclass(frozen=True)
class Reply:
    """With an `error` there is no data: nothing of the reply is scored or reused."""

    events: list[Event] = field(default_factory=list)  # flat; the harness adds the prompt event
    raw: bytes = b""  # the output as it came
    ending: Ending = "finished"
    error: str | None = None  # also set for a timeout that came while the CLI was retrying its API
    permanent: bool = False  # asking again in this run cannot help: a refused key, a missing program
    retry_after: float | None = None  # seconds, where a server said so
    offered: tuple[str, ...] | None = None  # the skills that the CLI says it has, if it says
    blind: tuple[Capability, ...] = ()  # what this one trace cannot show, though the adapter usually sees it

    @property
    def rate_limited(self) -> bool:
        return self.retry_after is not None or bool(self.error and _RATE_LIMIT.search(self.error))


class Adapter(ABC):
    """One kind of agent or judge. An instance is shared by threads, and making one starts no process."""

    capabilities: frozenset[Capability] = frozenset()
    can_judge = True
    concurrency: int | None = None  # the most calls at once, unless the settings say otherwise
    needs_git = False  # a repository at the top of the workspace stops a CLI from searching its parents
    shows_steering_names = False  # whether the agent can see what a steering file is called
    default_skills_dir = ".agents/skills"
    instructions_file = "AGENTS.md"

    def __init__(self, config: AdapterConfig) -> None:
        self.config = config
        self.name = config.name

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """All of the invocation that shapes an answer, as JSON, read afresh. It enters every key.

        It holds no secret and nothing of this machine, and what a release returns no later one may change.
        """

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

    def skill_files(self, skills: Mapping[str, Files]) -> Files:
        """Where this agent finds skills, relative to the workspace."""
        return {
            f"{self.skills_dir}/{name}/{path}": file
            for name, files in skills.items()
            for path, file in files.items()
        }

    def steering_files(self, steering: Mapping[str, str]) -> dict[str, str]:
        """Where this agent finds steering. The text is added to a file that the fixture already has."""
        texts = [text.rstrip("\n") + "\n" for text in steering.values()]
        return {self.instructions_file: "\n".join(texts)} if texts else {}
