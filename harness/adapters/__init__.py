"""Running one kind of agent or judge.

protocol  what an adapter is asked, and what it answers
program   the base class of those that run a program
registry  from an adapter's settings to its class
executor  one call, in a workspace of its own
outcome   whether that call gave data

The names below are for the authors of adapters; docs/adapters.md describes them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.adapters.program import Launch, ProgramAdapter
    from harness.adapters.protocol import Adapter, Reply, Request
    from harness.execution.process import Finished
    from harness.suite.adapter_config import AdapterConfig
    from harness.trace.tree import TraceError

__all__ = [
    "Adapter",
    "AdapterConfig",
    "Finished",
    "Launch",
    "ProgramAdapter",
    "Reply",
    "Request",
    "TraceError",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # Between them, these two define or import all of those names.
    protocol, program = import_module(".protocol", __name__), import_module(".program", __name__)
    return getattr(protocol, name, None) or getattr(program, name)
