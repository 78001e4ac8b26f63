"""The kinds of paid work, one file each. docs/architecture.md shows how to add one."""

from pkgutil import resolve_name

from harness.graph.nodes.node import Node
from harness.graph.nodes.reader import TrialReader
from harness.graph.nodes.trial import TrialNode
from harness.graph.nodes.writing import WritingNode

_READERS = ("judgment:JudgmentNode", "vote:VoteNode")

READERS: list[type[TrialReader]] = [resolve_name(f"{__name__}.{name}") for name in _READERS]
PLANNED_KINDS: list[type[Node]] = [TrialNode, *READERS]  # whose tasks a command line can name
NODE_KINDS: list[type[Node]] = [*PLANNED_KINDS, WritingNode]
