"""Definitions by agent and model, from the runs that asked the same questions of each."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from harness.report import matrix, text
from harness.report.page.entries import PageEntry
from harness.report.text import figure
from harness.runs.history import Agent, History
from harness.scoring.row import Row

_SHADES = 3


class Patch(NamedTuple):
    tone: str  # CSS classes
    figure: str
    words: str
    detail: str
    run: str


class HeatMap(NamedTuple):
    agents: list[str]
    lines: list[tuple[PageEntry, list[Patch | None]]]


def heat_map(entries: Sequence[PageEntry], history: History) -> HeatMap | None:
    """None where only one agent has results."""
    peers = [(entry, history.peers(entry.row)) for entry in entries if entry.row.status != "SKIP"]
    agents: list[Agent] = sorted(
        {agent for _, own in peers for agent in own}, key=lambda one: text.agent(*one)
    )
    if len(agents) < 2:
        return None
    peers.sort(key=lambda pair: (pair[0].skill or "", pair[0].row.kind == "activation", pair[0].row.name))
    lines = [
        (entry, [_patch(*own[agent]) if agent in own else None for agent in agents]) for entry, own in peers
    ]
    return HeatMap([text.agent(*agent) for agent in agents], lines)


def _patch(run: str, row: Row) -> Patch:
    """Only an effect that is shown gets a colour, which deepens with each point of it."""
    if not row.is_scored:
        return Patch("nodata", "–", "no data", row.status, run)
    if row.kind == "activation":
        hits, false_fires = text.rate_cells(row)
        return Patch("gain1" if row.status == "PASS" else "loss1", row.status, hits, false_fires, run)
    if row.delta is None:
        return Patch("flat", figure(row.score), "no baseline", row.status, run)
    finding, shade = matrix.finding(row), max(1, min(_SHADES, math.floor(abs(row.delta))))
    tones = {"helps": f"gain{shade}", "hurts": f"loss{shade}", matrix.NOT_NEEDED: "spare"}
    detail = f"{row.status} {figure(row.without_score)} → {figure(row.score)}"
    return Patch(tones.get(finding, "flat"), figure(row.delta, "+.2f"), finding, detail, run)
