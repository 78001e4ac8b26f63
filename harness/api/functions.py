"""The public functions. Each takes its command's targets, and its flags as keywords."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from harness.analysis.replay import cases
from harness.api.planning import PlanResult, plan_request
from harness.api.request import (
    Options,
    PlanOptions,
    Request,
    RunOptions,
    open_request,
    open_run,
    system_errors_as_ours,
)
from harness.api.results import RunResult
from harness.api.running import run_request
from harness.errors import HarnessError, UsageError
from harness.graph.plan import has_run_checks
from harness.graph.project import Project
from harness.report.junit import write_junit
from harness.scoring.row import Row, exit_code
from harness.suite.settings import load_settings

__all__ = ["HarnessError", "Row", "RunResult", "UsageError", "plan", "read_run", "replay", "run"]

Location = str | PathLike[str]
Targets = Location | Sequence[Location]


@system_errors_as_ours()
def run(targets: Targets = (), *, project: Location = ".", **flags: Any) -> RunResult:
    """Bring definitions up to date, paying only for what is missing, and return their verdicts.

    A FAIL or an ERROR is a row of the result. HarnessError is raised only if the run itself cannot be made.
    """
    options = RunOptions.checked(targets=targets, **flags)
    request = _request(options, project, pinning=True)
    result = run_request(request, options)
    if options.junit and not options.dry_run:
        write_junit(request.start / options.junit, result.rows)
    return result


@system_errors_as_ours()
def plan(targets: Targets = (), *, project: Location = ".", **flags: Any) -> PlanResult:
    """What `list` shows: each definition's state, and the calls that a run would make. It pays nothing."""
    options = PlanOptions.checked(targets=targets, **flags)
    return plan_request(_request(options, project), options)


@system_errors_as_ours()
def replay(targets: Targets = (), *, project: Location = ".", **flags: Any) -> cases.Replay:
    """Today's checks on the stored traces. It pays nothing."""
    request = _request(Options.checked(targets=targets, **flags), project)
    opened, entries = request.project, request.entries()
    with opened.working(lambda _: None) if has_run_checks(entries) else opened:
        return cases.replay(opened, entries)


@system_errors_as_ours()
def read_run(folder: Location = "latest", *, project: Location = ".") -> RunResult:
    """The rows of a run folder, given by its path or by its name in the project's results."""
    start, warnings = _existing(project), list[str]()
    with Project(load_settings(start)) as opened:
        found = open_run(opened.settings, str(folder), start, warnings.append)
        rows = found.with_definitions(opened.suite.entries).rows
    if not found.finished:
        warnings.append(f"{found.name} was stopped or is still going, so it may lack rows")
    return RunResult(exit_code(rows) or (2 if warnings else 0), rows, found.path, warnings=warnings)


def _request(options: Options, project: Location, *, pinning: bool = False) -> Request:
    request = open_request(options, _existing(project), pinning=pinning)
    request.refuse_unknown(paid_tasks=isinstance(options, RunOptions))
    return request


def _existing(project: Location) -> Path:
    if not Path(project).is_dir():
        raise UsageError(f"project: there is no folder {project}.")
    return Path(project).resolve()
