"""Making a command run out of memory at a chosen place."""

import json

from tests.support import REPOSITORY

READ = "harness.adapters.agents.command:CommandAdapter", "read"
SAVE = "harness.graph.nodes.trial:TrialNode", "save"


def breaking(owner, name, number=1, how="memory", role=None):
    """The variables under which that call of a function ends in a lack of "memory" or "threads", or "killed".

    With a `role`, only the calls for a paid request of that role count.
    """
    return {
        "PYTHONPATH": f"{REPOSITORY / 'tests/data/breaking'}:{REPOSITORY}",
        "BREAK": json.dumps([owner, name, number, how, role]),
    }
