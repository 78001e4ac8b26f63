"""Running one kind of agent or judge.

protocol  what an adapter is asked, and what it answers
program   the base class of those that run a program
registry  from an adapter's settings to its class
executor  where calls are made; `local_executor` makes one here, and `outcome` says whether it gave data

The names below are for the authors of adapters; docs/adapters.md describes them.
"""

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
