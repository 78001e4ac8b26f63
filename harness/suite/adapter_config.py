"""One `[adapters.NAME]` table, or a built-in adapter with nothing overridden."""

from dataclasses import dataclass, field
from pathlib import Path

CLIS = ("claude-code", "codex", "opencode", "crush", "gemini", "kiro-cli", "agy")
BUILT_IN = (*CLIS, "openai", "local")


@dataclass(frozen=True)
class AdapterConfig:
    name: str
    type: str  # one of BUILT_IN, or "command"
    root: Path  # the project's folder
    command: tuple[str, ...] = ()  # for a built-in CLI, replaces the program's name
    version_command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()  # added to the command
    env: dict[str, str] = field(default_factory=dict)
    output: str | None = None  # "text" or "events"
    skills_dir: str | None = None
    inputs: tuple[str, ...] = ()
    model: str | None = None  # used when neither a flag nor the settings name one
    concurrency: int | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
