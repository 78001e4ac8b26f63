"""Find out whether an agent skill helps, and never pay twice to know. docs/commands.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.api.functions import HarnessError, Row, RunResult, UsageError, plan, read_run, replay, run

__all__ = ["HarnessError", "Row", "RunResult", "UsageError", "plan", "read_run", "replay", "run"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that a check or an adapter that imports a part of us does not load it all."""
    if name not in __all__:
        raise AttributeError(f"module 'harness' has no attribute '{name}'")
    return getattr(import_module("harness.api.functions"), name)
