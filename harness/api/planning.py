"""`list`: where each selected definition stands, and what a run would cost. It pays nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from harness.api import preflight
from harness.api.options import PlanOptions
from harness.api.request import SuiteRequest
from harness.graph.estimate import Estimate, Estimator, total
from harness.graph.nodes.node import Node
from harness.graph.plan import Rounds, missing
from harness.graph.planner import Planner
from harness.graph.sharing import fetch_ahead, shared
from harness.graph.status import status_of
from harness.store.locks import running


@dataclass(frozen=True, kw_only=True)
class PlannedCalls:
    """Calls that a run would make, and what they should take, going by the stored ones most like them."""

    agent_calls: int
    judge_calls: int
    user_calls: int  # the most that simulated users could add, which the estimates leave out
    expected_seconds: float | None
    expected_cost_usd: float | None
    known_cost_usd: float  # of those that have a price
    unpriced_calls: int
    expected: dict[str, Estimate]  # for the agent's calls and the judges' apart


@dataclass(frozen=True)
class PlannedDefinition(PlannedCalls):
    """One definition's state. Calls that definitions share are counted under the first."""

    id: str
    name: str
    kind: str
    status: str  # CURRENT, NEW, INCOMPLETE, SKIP or ERROR, or its kinds of drift
    reasons: list[str]
    stored: int  # trials and judgments
    change: str | None = None  # under `against`: "changed", "new" or "untouched"


@dataclass(frozen=True, kw_only=True)
class PlanResult(PlannedCalls):
    """What a run of the selection would do."""

    adapter: str
    definitions: list[PlannedDefinition]
    running: list[int]  # the process ids of runs in progress
    adaptive: bool  # the calls are then the most that it would make
    second_look_calls: int  # the most that second looks could add
    warnings: list[str]
    notes: list[str]
    model: str | None = None
    cells: list["PlanResult"] = field(default_factory=list)  # under `matrix`, whose totals the rest are


def plan_request(request: SuiteRequest[PlanOptions]) -> PlanResult:
    if request.options.matrix:
        from harness.api.matrix import cell_requests

        return _of_cells(list(map(plan_request, cell_requests(request))))
    warnings: list[str] = []
    with request.project as project, shared(project, warnings.append, sending=False):
        plans = request.plans(Planner(project), request.entries())
        fetch_ahead(project, plans)
        rounds, estimator = Rounds(project.checker(execute=False)), Estimator(project.store)
        counted: set[Node] = set()
        later: set[Node] = set()
        definitions = []
        # All before the first estimate, which goes by the records that they find.
        statuses = [status_of(rounds, plan, retry_errors=request.options.retry_errors) for plan in plans]
        for plan, status in zip(plans, statuses, strict=True):
            calls, reasons = [*status.calls], [*status.reasons]
            if comparison := plan.waits_for:
                now = comparison.upto(rounds.progress(comparison, lambda _: False).rounds)
                calls += missing(now)
                later.update(missing(comparison.slots) if missing(now) else ())
            if plan.is_frozen:
                calls, reasons = [], []
            own = [node for node in dict.fromkeys(calls) if node not in counted]
            counted.update(own)
            entry, state, since_base = plan.entry, " ".join(status.states), getattr(plan, "since_base", None)
            reasons = [since_base.reason] if since_base and since_base.reason and plan.runs else reasons
            about = (
                entry.id,
                entry.name,
                entry.kind,
                state,
                reasons,
                status.stored,
                since_base and since_base.kind,
            )
            definitions.append(PlannedDefinition(*about, **vars(_work(own, estimator))))
        plans = [plan for plan in plans if not plan.is_frozen]
        work = _work(list(counted), estimator)
        warnings += [f"{message}. It counts as missing." for message in project.store.damaged.values()]
        warnings += preflight.notices_of_all(plans)
        if work.agent_calls and (advice := preflight.choose_an_agent(project)):
            warnings.append(advice)
        notice = preflight.stand_in_notice(project) if any(plan.runs for plan in plans) else None
        unread, untested = request.left_out()
        return PlanResult(
            adapter=project.settings.adapter,
            model=project.agent.model,
            definitions=definitions,
            running=running(project.store),
            adaptive=any(plan.rule for plan in plans),
            second_look_calls=len(later - counted),
            warnings=[*warnings, *unread],
            notes=[notice, *untested] if notice else untested,
            **vars(work),
        )


def _of_cells(cells: list[PlanResult]) -> PlanResult:
    expected = {
        role: Estimate(**_sums([cell.expected[role] for cell in cells], Estimate))
        for role in cells[0].expected
    }
    warnings = list(dict.fromkeys(warning for cell in cells for warning in cell.warnings))
    return replace(
        cells[0],
        **_sums(cells, PlannedCalls),
        expected=expected,
        definitions=[],
        warnings=warnings,
        cells=cells,
    )


def _sums(parts: Sequence[object], kind: type) -> dict[str, Any]:
    names = (name for name in kind.__annotations__ if name != "expected")
    return {name: total(getattr(part, name) for part in parts) for name in names}


def _work(nodes: Sequence[Node], estimator: Estimator) -> PlannedCalls:
    expected = estimator.by_role(nodes)
    return PlannedCalls(
        agent_calls=sum(node.role == "agent" for node in nodes),
        judge_calls=sum(node.role == "judge" for node in nodes),
        user_calls=sum(node.user_calls for node in nodes),
        expected_seconds=total(estimate.seconds for estimate in expected.values()),
        expected_cost_usd=total(estimate.cost_usd for estimate in expected.values()),
        known_cost_usd=round(sum(estimate.known_cost_usd for estimate in expected.values()), 6),
        unpriced_calls=sum(estimate.unpriced_calls for estimate in expected.values()),
        expected=expected,
    )
