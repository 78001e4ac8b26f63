"""`--matrix`: an ordinary run for each agent and model, all under one panel."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from harness.api.options import PlanOptions, RunOptions, as_flag
from harness.api.request import SuiteRequest
from harness.api.results import MatrixCell, RunResult
from harness.errors import UsageError
from harness.graph.session import Calls
from harness.suite.settings import JudgeConfig

P = TypeVar("P", bound=PlanOptions)
_NOT_BESIDE = (
    "adapter",
    "model",
    "against",
    "skip_completed",
    "changed_only",
    "judge_only",
    "shard",
    "dry_run",
)


def cell_requests(request: SuiteRequest[P], *, pinning: bool = False) -> list[SuiteRequest[P]]:
    """A request for each cell. Raises UsageError before any is run."""
    options, start = request.options, request.start
    if beside := [name for name in _NOT_BESIDE if getattr(options, name, None) not in (None, False)]:
        raise UsageError(f"--matrix is not allowed with {as_flag(beside[0])}.")
    request.refuse_unknown()
    cells = [options.model_copy(update={"matrix": [], **cell}) for cell in _cells(options.matrix)]
    # The judges are those of a run without --matrix. A project that names no agent has its first cell's.
    project = (request if request.project.settings.adapter_chosen else SuiteRequest(cells[0], start)).project
    panel = project.settings.judges or tuple(
        JudgeConfig(name=judge.name, tool=judge.name, model=judge.endpoint.model) for judge in project.judges
    )
    requests = [SuiteRequest(cell, start, pinning=pinning, judges=panel) for cell in cells]
    return list({one.project.settings.agent: one for one in requests}.values())


def _cells(written: list[str]) -> Iterator[dict[str, str | None]]:
    for word in (word.strip() for entry in written for word in entry.split(",")):
        adapter, colon, model = word.partition(":")
        if not adapter or (colon and not model):
            raise UsageError(
                f'--matrix takes ADAPTER[:MODEL],... such as claude-code:haiku,codex, not "{word}".'
            )
        yield {"adapter": adapter, "model": model or None}


def run_matrix(
    request: SuiteRequest[RunOptions], run: Callable[[SuiteRequest[RunOptions]], RunResult]
) -> RunResult:
    """Make each cell's run with `run`. The budget is for all of them together."""
    cells, calls = [], Calls()
    for one in cell_requests(request, pinning=True):
        most, dollars = request.options.max_calls, request.options.max_cost
        left = {
            "max_calls": most and max(0, most - sum(calls.made.values())),
            "max_cost": dollars and max(0, dollars - (calls.cost_usd or 0)),
        }
        one.options = one.options.model_copy(update=left)
        result = run(one)
        cells.append(
            MatrixCell(
                one.project.settings.adapter, one.project.agent.model, result.folder, result.rows, result
            )
        )
        calls += result.calls
    results = [cell.result for cell in cells]
    codes = {result.exit_code for result in results}
    return RunResult(
        1 if 1 in codes else max(codes),
        [row for result in results for row in result.rows],
        calls=calls,
        warnings=list(dict.fromkeys(warning for result in results for warning in result.warnings)),
        errors=list(dict.fromkeys(error for result in results for error in result.errors)),
        notes=list(dict.fromkeys(note for result in results for note in result.notes)),
        cells=cells,
    )
