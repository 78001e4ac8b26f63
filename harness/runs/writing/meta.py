"""meta.json and summary.json: what a run was, and what it came to."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harness import __version__
from harness.errors import Interrupted
from harness.execution import process
from harness.graph.identity import DEFAULT_MODEL
from harness.graph.session import Session
from harness.graph.tools import Judge
from harness.hashing import ALGORITHM
from harness.runs.folder import FORMAT, Row
from harness.scoring import activation
from harness.scoring.panel import describe_panel
from harness.scoring.status import tally


def current_commit(root: Path) -> str:
    if any((folder / ".git").exists() for folder in (root, *root.parents)):
        with contextlib.suppress(OSError, Interrupted):
            finished = process.run(["git", "rev-parse", "--short", "HEAD"], cwd=root, timeout=10)
            if finished.code == 0:
                return finished.stdout.decode().strip()
    return "unknown"


def describe_run(
    session: Session, flags: Mapping[str, Any], rows: Sequence[Row] | None, skill_folders: Sequence[Path] = ()
) -> Row:
    """`flags` are those that change what is measured. `rows` is None while the run goes on."""
    project, settings = session.project, session.project.settings
    tool, model = project.agent
    return {
        "format": FORMAT,
        "harness_version": __version__,
        "tool": tool.name,
        "tool_version": tool.version or "unknown",
        "tool_installed": tool.installed is not None,
        "config": {
            "trials": settings.forced_trials or settings.trials,
            "judge": next((seat.endpoint.model for seat in _seats(session, rows)), None),
            "adapter": tool.name,
            "model": model,
            "epoch": settings.epoch,
            "dry_run": False,
            "flags": {name: value for name, value in flags.items() if value is not None},
            "skill_folders": [settings.shown(folder) for folder in skill_folders],
        },
        "identity": {"algorithm": ALGORITHM, "changed_only_baseline": None, "skipped_as_current": 0},
        "fixture_commits": project.commits,
        **describe_outcome(session, rows),
    }


def _seats(session: Session, rows: Sequence[Row] | None) -> tuple[Judge, ...]:
    judged = rows is None or any(row.get("judge_hash") or row.get("judges") for row in rows)
    return session.project.judges if judged else ()


def describe_outcome(session: Session, rows: Sequence[Row] | None) -> Row:
    """The judges, the calls and the verdicts. Nothing here starts the agent, even for its version."""
    seats, access = _seats(session, rows), session.caller.access
    scoring = {str(name) for row in rows or () for name in row.get("judges") or ()}
    dead = {
        seat.name: why for seat in seats if (why := access.get(seat.endpoint) or seat.endpoint.tool.absent())
    }
    dead |= {seat.name: "not a judge" for seat in seats if not seat.endpoint.tool.adapter.can_judge}
    live = [s for s in seats if s.name not in dead and (s.name in scoring or s.endpoint in access)]
    panel = {seat.name: seat.family for seat in seats if seat in live or seat.name in scoring}
    return {
        "judges": {
            "live": [seat.name for seat in live],
            "excluded": ", ".join(f"{name} ({why})" for name, why in dead.items()),
            "models": {seat.name: seat.endpoint.model or DEFAULT_MODEL for seat in seats},
        },
        "panel": describe_panel(panel, [name for name in dead if name not in panel], needed=bool(seats)),
        "calls": calls_of(session),
        "finished": rows is not None,
        "summary": tally(rows or ()),
    }


def calls_of(session: Session) -> Row:
    made, cost = session.budget.calls, session.budget.cost
    return {"made": made, "reused": session.reused(), "cost_usd": cost, **session.project.lost_calls}


def activation_summary(lines: Sequence[Row]) -> Row:
    """Over all activation definitions of a run, undecided trials included."""
    results = [(bool(line["expect"]), line["result"]) for line in lines]
    verdict, figures = activation.summarise(results, activation.gates_from_environment())
    return {**figures, "verdict": verdict.status}
