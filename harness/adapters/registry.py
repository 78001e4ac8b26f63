"""From an adapter's settings to its class, importing only the one that is asked for."""

from importlib import import_module

from harness.adapters.protocol import Adapter
from harness.suite.adapter_config import AdapterConfig

_CLASSES = {
    "command": "command:CommandAdapter",
    "claude-code": "claude_code:ClaudeCode",
    "codex": "codex:Codex",
    "opencode": "opencode:OpenCode",
    "crush": "crush:Crush",
    "gemini": "gemini:Gemini",
    "kiro-cli": "kiro:Kiro",
    "agy": "agy:Agy",
    "openai": "openai:OpenAI",
    "local": "local:Local",
}


def create(config: AdapterConfig) -> Adapter:
    module, _, name = _CLASSES[config.type].partition(":")
    adapter: Adapter = getattr(import_module(f"harness.adapters.{module}"), name)(config)
    return adapter
