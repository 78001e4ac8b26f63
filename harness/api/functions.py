"""The public functions. Each takes its command's targets, and its flags as keywords."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from harness.analysis.replay import cases
from harness.api import system_errors_as_ours
from harness.api.matrix import run_matrix
from harness.api.options import Options, PlanOptions, RunOptions
from harness.api.planning import PlanResult, plan_request
from harness.api.request import SuiteRequest, T, open_run
from harness.api.results import RunResult
from harness.api.running import Run
from harness.errors import HarnessError, UsageError
from harness.graph.plan import has_run_checks
from harness.graph.session import Listener
from harness.report.junit import write_junit
from harness.scoring.row import Row, exit_code
from harness.suite.loading import load_suite
from harness.suite.settings import load_settings

__all__ = ["HarnessError", "Row", "RunResult", "UsageError", "plan", "read_run", "replay", "run"]

Location = str | PathLike[str]
Targets = Location | Sequence[Location]


class _NoteTaker(Listener):
    """Keeps what the command would say on the way, such as which rows are carried."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    def note(self, message: str) -> None:
        self.notes.append(message)


@system_errors_as_ours()
def run(targets: Targets = (), *, project: Location = ".", **flags: Any) -> RunResult:
    """Bring definitions up to date, paying only for what is missing, and return their verdicts.

    A FAIL or an ERROR is a row of the result. HarnessError is raised only if the run itself cannot be made.
    """
    request = _request(RunOptions.checked(targets=targets, **flags), project)
    listener = _NoteTaker()
    if request.options.matrix:
        result = run_matrix(request, lambda cell: Run(cell, [listener]).make())
    else:
        result = Run(request, [listener]).make()
    result.notes[:0] = listener.notes
    if request.options.junit and not request.options.dry_run:
        write_junit(request.start / request.options.junit, result.test_cases)
    return result


@system_errors_as_ours()
def plan(targets: Targets = (), *, project: Location = ".", **flags: Any) -> PlanResult:
    """What `list` shows: each definition's state, and the calls that a run would make. It pays nothing."""
    return plan_request(_request(PlanOptions.checked(targets=targets, **flags), project))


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
    settings = load_settings(start)
    found = open_run(settings, str(folder), start, warnings.append)
    if any(row.is_legacy for row in found.rows):  # only those need today's ids and gates
        found = found.with_definitions(load_suite(settings).entries)
    rows = found.rows
    found.warn_if_unfinished(warnings.append)
    return RunResult(exit_code(rows) or (2 if warnings else 0), rows, found.path, warnings=warnings)


def _request(options: T, project: Location) -> SuiteRequest[T]:
    is_run = isinstance(options, RunOptions)
    request = SuiteRequest(options, _existing(project), pinning=is_run)
    request.refuse_unknown(paid_tasks=is_run)
    return request


def _existing(project: Location) -> Path:
    if not Path(project).is_dir():
        raise UsageError(f"project: there is no folder {project}.")
    return Path(project).resolve()
