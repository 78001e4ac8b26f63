"""Plans as doit tasks: trial -> judgment -> verdict.

Paid tasks have a file target and an up-to-date check on content, and no `file_dep`: doit saves its own
database only at exit, so anything that relied on it would be bought again after a kill.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from harness.execution.process import stop_all
from harness.graph.plan import Plan, missing, specs_of
from harness.graph.session import Session
from harness.graph.specs import JudgmentSpec, Spec, TrialSpec
from harness.graph.status import why_missing
from harness.scoring.status import is_new_failure, is_unmeasured

DoitTask = dict[str, Any]
_UNCAPTURED = {"capture": False}  # capturing swaps the global sys.stdout, which threads would fight over


def task_name(spec: Spec) -> str:
    return f"{'trial' if isinstance(spec, TrialSpec) else 'judgment'}:{spec.name}"


class Stored:
    """An up-to-date check. `doit info` prints it when it is false, so it reads as the reason."""

    def __init__(self, holds: Callable[[], object], why_not: Callable[[], str]) -> None:
        self._holds, self._why_not = holds, why_not

    def __call__(self) -> bool:
        return bool(self._holds())

    def __repr__(self) -> str:
        return self._why_not()


class Graph:
    """Finished work is left out for speed unless `whole`. With `shown`, it is only to be looked at.

    `loose` is work that no verdict waits for, such as judging a stored trial again.
    """

    def __init__(
        self,
        session: Session,
        plans: Sequence[Plan],
        *,
        whole: bool = False,
        shown: bool = False,
        loose: Sequence[Spec] = (),
    ) -> None:
        self._session, self._shown = session, shown
        self.faults: list[Exception] = []
        self._needs: dict[Plan, list[Spec]] = {}
        self._owners: dict[Spec, Plan | None] = dict.fromkeys(loose)
        for plan in plans:
            specs = list(dict.fromkeys(specs_of(plan.upto(session.rounds(plan)))))
            needs = [spec for spec in specs if not (spec.find() or spec.cause) or whole]
            self._needs[plan] = needs
            for spec in needs:
                self._owners.setdefault(spec, plan)

    @property
    def owed(self) -> list[Spec]:
        return [spec for spec in self._owners if not (spec.found or spec.cause)]

    def trials(self) -> Iterator[DoitTask]:
        for spec in self._owners:
            if isinstance(spec, TrialSpec):
                yield self._paid(spec)

    def judgments(self) -> Iterator[DoitTask]:
        for spec in self._owners:
            if isinstance(spec, JudgmentSpec):
                yield self._paid(spec) | {
                    "task_dep": [task_name(spec.trial)] if spec.trial in self._owners else []
                }

    def verdicts(self, kind: str) -> Iterator[DoitTask]:
        for plan, needs in self._needs.items():
            if plan.entry.kind == kind:
                yield {
                    "name": plan.entry.id,
                    "doc": plan.entry.file,
                    "task_dep": [task_name(spec) for spec in needs],
                    "actions": [self._action(partial(self._conclude, plan))],
                    "uptodate": [self._verdict_check(plan) if self._shown else False],
                    "io": _UNCAPTURED,
                    "verbosity": 0,
                }

    def _paid(self, spec: Spec) -> DoitTask:
        return {
            "name": spec.name,
            "targets": [spec.target],
            "uptodate": [
                Stored(spec.find, partial(why_missing, self._session.project, self._owners[spec], spec))
            ],
            "actions": [self._action(partial(self._session.attempt, spec))],
            "io": _UNCAPTURED,
            "verbosity": 0,
        }

    def _verdict_check(self, plan: Plan) -> Stored:
        session = self._session
        return Stored(
            lambda: plan.runs and not missing(plan.upto(session.rounds(plan))),
            lambda: plan.skip or plan.error or why_missing(session.project, plan, None),
        )

    def _conclude(self, plan: Plan) -> object:
        """A failure keeps a user's task that depends on this one from running."""
        from doit.exceptions import TaskFailed

        row = (result := self._session.conclude(plan)) and result.row
        if row and (is_new_failure(row) or is_unmeasured(row) or row.get("skipped_for") == "shard"):
            return TaskFailed(f"{row['status']}: {row['reason']}")
        return None

    def _action(self, work: Callable[[], object]) -> Callable[[], object]:
        def action() -> object:
            try:
                return work()
            except (
                Exception
            ) as error:  # a failed call is data, so this is trouble that more calls would meet too
                self.faults.append(error)
                stop_all()
                raise

        return action

    def creators(self) -> dict[str, Callable[[], Iterator[DoitTask]]]:
        """What a project without a dodo.py gets in its place."""
        return {
            "task_trial": self.trials,
            "task_judgment": self.judgments,
            "task_eval": lambda: self.verdicts("eval"),
            "task_activation": lambda: self.verdicts("activation"),
        }


served: list[Graph] = []


@contextlib.contextmanager
def serving(graph: Graph) -> Iterator[None]:
    """Make `graph` the one that dodo.py's task creators draw from."""
    served.append(graph)
    try:
        yield
    finally:
        served.pop()
