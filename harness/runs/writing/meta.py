"""meta.json and summary.json: what a run was, and what it came to."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harness import __version__
from harness.graph.identity import DEFAULT_MODEL
from harness.graph.session import Session
from harness.graph.tools import Judge
from harness.hashing import ALGORITHM
from harness.runs.details import ActivationLine
from harness.runs.meta import FORMAT
from harness.scoring import activation
from harness.scoring.panel import describe_panel
from harness.scoring.row import Fields, Row, tally


def describe_run(
    session: Session, flags: Mapping[str, Any], rows: Sequence[Row] | None, skill_folders: Sequence[Path] = ()
) -> Fields:
    """The fields of meta.json. `flags` are those that change what is measured. `rows` is None while the run goes on."""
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
            "judge": next((judge.endpoint.model for judge in _judges(session, rows)), None),
            "adapter": tool.name,
            "model": model,
            "epoch": settings.epoch,
            "dry_run": False,
            "flags": dict(flags),
            "skill_folders": [settings.shown(folder) for folder in skill_folders],
        },
        "identity": {"algorithm": ALGORITHM, "changed_only_baseline": None, "skipped_as_current": 0},
        "fixture_commits": project.commits,
        **describe_outcome(session, rows),
    }


def _judges(session: Session, rows: Sequence[Row] | None) -> tuple[Judge, ...]:
    judged = rows is None or any(row.judge_hash or row.judges for row in rows)
    return session.project.judges if judged else ()


def describe_outcome(session: Session, rows: Sequence[Row] | None) -> Fields:
    """The fields about judges, calls and verdicts. Nothing here starts the agent, even for its version."""
    judges, access = _judges(session, rows), session.caller.access
    scoring = {name for row in rows or () for name in row.judges}
    faults = {judge.name: access.get(judge.endpoint) or judge.endpoint.tool.absent() for judge in judges}
    dead = {name: why for name, why in faults.items() if why}
    dead |= {judge.name: "not a judge" for judge in judges if not judge.endpoint.tool.adapter.can_judge}
    live = [one for one in judges if one.name not in dead and (one.name in scoring or one.endpoint in access)]
    panel = {judge.name: judge.family for judge in judges if judge in live or judge.name in scoring}
    return {
        "judges": {
            "live": [judge.name for judge in live],
            "excluded": ", ".join(f"{name} ({why})" for name, why in dead.items()),
            "models": {judge.name: judge.endpoint.model or DEFAULT_MODEL for judge in judges},
        },
        "panel": describe_panel(panel, [name for name in dead if name not in panel], needed=bool(judges)),
        "calls": session.calls().to_json(),
        "finished": rows is not None,
        "summary": tally(rows or ()),
    }


def activation_summary(lines: Sequence[ActivationLine]) -> Fields:
    """The rates over all activation definitions of a run, undecided trials included."""
    results = [(line.expect, line.result) for line in lines]
    verdict, figures = activation.summarise(results, activation.gates_from_environment())
    return {**figures, "verdict": verdict.status}
