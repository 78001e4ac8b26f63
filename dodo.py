"""The build graph. Type `doit` to bring it up to date, and `doit list` to see what that would cost.

    skill, steering ─┐
    prompt, fixture ─┼─► trial ──► judgment × judges ──┐
    agent ───────────┘   (paid)    (paid)              ├─► verdict
                           └─────► checks (free) ──────┘

Your own tasks may stand beside these, and may depend on "eval:ID".
"""

from collections.abc import Iterator
from typing import Any

from harness.dodo import DOIT_CONFIG, graph

__all__ = ["DOIT_CONFIG"]


def task_trial() -> Iterator[dict[str, Any]]:
    """One agent call, filed under the hash of all that the agent can see."""
    yield from graph().trials()


def task_judgment() -> Iterator[dict[str, Any]]:
    """One judge's score for one trial, filed under the hash of all that the judge reads."""
    yield from graph().judgments()


def task_eval() -> Iterator[dict[str, Any]]:
    """Does the skill help? Worked out from stored trials, judgments and checks."""
    yield from graph().verdicts("eval")


def task_activation() -> Iterator[dict[str, Any]]:
    """Does the skill load when it should, and only then?"""
    yield from graph().verdicts("activation")
