"""`run`: bring the selected definitions up to date, write the run folder, and return the result."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.api import preflight
from harness.api.modes import RunMode
from harness.api.options import RunOptions, as_flag
from harness.api.request import SuiteRequest
from harness.api.results import PaidTask, Preview, RunResult, preview_definition, preview_subject
from harness.errors import UsageError
from harness.graph.engine.runner import DoitReport, Engine
from harness.graph.guards import Budget
from harness.graph.nodes.node import Node
from harness.graph.plan import Plan, nodes_of, with_awaited
from harness.graph.planner import Planner, is_adaptive
from harness.graph.session import Listener, Session
from harness.graph.shards import keep_shard
from harness.graph.sharing import fetch_ahead, shared
from harness.report.text import count, figure
from harness.runs.recording import activation_lines
from harness.runs.writing.meta import activation_summary, describe_run
from harness.scoring.activation import gates_from_environment
from harness.scoring.row import Row, exit_code
from harness.suite.model import Entry
from harness.wording import first_few

_ONLY_FOR_TRIALS = (
    "trials",
    "timeout",
    "epoch",
    "adaptive",
    "max_trials",
    "refresh_fixtures",
    "retry_errors",
)


def check_options(request: SuiteRequest[RunOptions]) -> None:
    """Raise UsageError for options that do not go together, before anything is run or paid for."""
    options = request.options
    gates_from_environment()
    flag = options.earlier_run_flag()
    if options.shard and is_adaptive(request.project.settings):
        raise UsageError(
            "an adaptive run needs all of a definition's scores, so it cannot be sharded. Add --no-adaptive."
        )
    if options.shard and options.judge_only is not None:
        raise UsageError("--shard deals out trials, and --judge-only makes none. Select definitions instead.")
    if options.refresh_judgments and options.changed_only is not None:
        raise UsageError(
            "--changed-only carries rows as they are, so --refresh-judgments would miss those. Use one."
        )
    flag = flag or ("--shard" if options.shard else "--dry-run" if options.dry_run else None)
    if flag and options.against is not None:
        instead = "`list --against` shows what it would do" if options.dry_run else "it picks its own work"
        raise UsageError(f"--against is not allowed with {flag}: {instead}.")
    flag = flag or ("--against" if options.against is not None else None)
    if flag and request.paid_tasks:
        raise UsageError(f'{flag} takes definitions only. Run the task "{request.paid_tasks[0]}" by itself.')


@dataclass
class Run:
    """One run of a request. The command line adds the rest; by default it is silent and asks nothing."""

    request: SuiteRequest[RunOptions]
    listeners: Sequence[Listener] = ()
    ask: Callable[[str], bool] | None = None  # puts a question to the user
    dodo: Mapping[str, Any] | None = None  # the names in dodo.py, under doit
    report: DoitReport | None = None
    default_workers: int = 1

    def __post_init__(self) -> None:
        check_options(self.request)
        self.project, self.options = self.request.project, self.request.options
        budget = Budget(self.options.max_calls, self.options.max_cost)
        self.session = Session(self.project, self.listeners, budget, retry_errors=self.options.retry_errors)
        self.flags = self.options.portable(self.project.settings, self.request.start)

    def make(self, entries: Sequence[Entry] | None = None) -> RunResult:
        """Make the run. `entries` take the place of the request's own selection."""
        request, settings = self.request, self.project.settings
        if self.options.judge_only is not None:
            return self._judge_again(self.options.judge_only)
        is_selected = entries is None or request.selects
        if entries is None:
            entries = [] if request.paid_tasks and not request.selects else request.entries()
        mode = self._mode(entries)
        warnings, notes = request.left_out() if entries and is_selected else ([], [])
        for warning in warnings:
            self.session.warn(warning)
        if self.options.dry_run:
            result = self._previewed([preview_definition(settings, entry) for entry in mode.preview()])
        else:
            with self._working() as engine, mode.begun() as pending:
                result = self._measure(engine, mode, pending)
        result.notes.extend(notes)
        return result

    def _mode(self, entries: Sequence[Entry]) -> RunMode:
        session, options = self.session, self.options
        given = options.changed_only if options.skip_completed is None else options.skip_completed
        if given is None:
            return RunMode(session, entries)
        from harness.api.earlier import ChangedOnly, Resume

        run = self.request.earlier_run(given, session.warn)
        self.project.known_commits |= run.fixture_commits
        if options.skip_completed is None:
            return ChangedOnly(session, entries, run)
        return Resume(session, entries, run, self.flags)

    @contextlib.contextmanager
    def _working(self) -> Iterator[Engine]:
        """Make the project ready to pay, here or on a cluster, and give the engine that does the work."""
        project, options, warn = self.project, self.options, self.session.warn
        workers = self.default_workers if options.workers is None else options.workers
        with project.working(warn), shared(project, warn), contextlib.ExitStack() as stack:
            if options.cluster:
                from harness.cluster import on_cluster

                workers = stack.enter_context(on_cluster(project, options.cluster, options.workers, warn))
            elif project.sandbox:
                project.sandbox.require()
            yield Engine(self.session, workers, self.dodo, self.report, options.whole_graph)

    def _previewed(self, previews: list[Preview]) -> RunResult:
        code = 2 if any(preview.status == "ERROR" for preview in previews) else 0
        return RunResult(code, definitions=previews, warnings=list(self.session.warnings))

    def _measure(self, engine: Engine, mode: RunMode, pending: Sequence[Entry]) -> RunResult:
        """Make the paid tasks that were named, then bring the pending definitions to their verdicts."""
        session, planner = self.session, Planner(self.project)
        plans = self.request.plans(planner, pending)
        fetch_ahead(self.project, plans)
        named = planner.nodes_named(self.request.paid_tasks, session.rounds)
        self._prepare(with_awaited(plans), named)
        if named:
            engine.make(named)
            session.used.update(named)
        tasks = [self._paid_task(node) for node in named]
        if not mode.entries:
            return self._finished(RunResult(0, tasks=tasks))

        folders = self.request.selection.skill_folders
        writer = mode.writer(lambda rows: describe_run(session, self.flags, rows, folders))
        if self.options.shard:
            writer.first_number = self.options.shard[0]
        session.listeners.insert(0, writer)  # a verdict that is on the screen is in the folder
        with contextlib.closing(writer):
            engine.conclude(plans)
            folder = writer.finish()

        results = [session.results[plan] for plan in plans]
        fresh = [result.row for result in results]
        rows = list(mode.rows(fresh))
        lines = [*mode.activation(fresh), *(line for result in results for line in activation_lines(result))]
        errors = [writer.failure] if writer.failure else []
        rates = activation_summary(lines) if lines else None
        result = RunResult(exit_code(rows), rows, folder, errors=errors, activation=rates, tasks=tasks)
        if any(plan.runs for plan in plans):
            self._add_notices(result, judged=any(row.judge_hash for row in fresh))
        return self._finished(result)

    def _prepare(self, plans: Sequence[Plan], named: Mapping[Node, Plan]) -> None:
        session = self.session
        if self.options.shard:
            keep_shard(plans, *self.options.shard)
        if self.options.max_cost is not None:
            slots = (slot for plan in (*plans, *named.values()) for slot in plan.slots)
            readers = {node.endpoint for slot in slots for node in slot.readers}
            preflight.check_cost_limit(session, {self.project.agent, *readers})
        if self.ask and not self.options.yes:
            preflight.confirm_upgrade(session, plans, self.ask)
            preflight.confirm_size(session, plans, self.ask)
        is_judged = any(slot.readers for plan in plans for slot in plan.slots)
        if is_judged and (warning := preflight.judge_follows_the_flag(self.project)):
            session.warn(warning)
        doubted = (plan for plan in plans if (plan.warnings or plan.obstacles) and session.owed([plan]))
        for notice in preflight.notices_of_all(doubted):  # while there is still time to press Ctrl-C
            session.warn(notice)

    def _paid_task(self, node: Node) -> PaidTask:
        if not node.is_stored():
            return PaidTask(node.task_name, "no data", str(node.cause))
        record = self.project.settings.shown(Path(node.target))
        return PaidTask(node.task_name, "made" if node.made else "stored", record)

    def _judge_again(self, given: str) -> RunResult:
        """Score the outputs that an earlier run kept, with today's judges."""
        from harness.experiments.rejudging import rejudge, subjects

        project, session, options = self.project, self.session, self.options
        run = self.request.earlier_run(given, session.warn)
        run.warn_if_unfinished(session.warn)
        if idle := [as_flag(name) for name in _ONLY_FOR_TRIALS if getattr(options, name)]:
            session.warn(f"--judge-only makes no trials, so it ignores {', '.join(idle)}.")
        chosen = subjects.subjects_in(project, run, self.request.selection, dry=options.dry_run)
        if options.dry_run:
            return self._previewed([preview_subject(project.settings, subject) for subject in chosen])
        rejudge.require_writable(run)
        with self._working() as engine, project.temp_dirs.folder() as scratch:
            if options.max_cost is not None:
                preflight.check_cost_limit(session, {judge.endpoint for judge in project.judges})
            plans = rejudge.plan_subjects(project, run, chosen, scratch)
            for source, number in subjects.sources_of(chosen).items():
                some = count(number, "row")
                session.note(f"Judging {some} of {run.name} again, with the criteria {source}.")
            fetch_ahead(project, plans)
            engine.conclude(plans)
            session.warn_of_dead_judges()
            path = rejudge.write_rejudge(session, run, plans, self.flags)
        rows = [session.results[plan].row for plan in plans]
        notes = [_change_of_status(row) for row in rows if row.status != row.original_status]
        return self._finished(RunResult(exit_code(rows), rows, run.path, notes=notes, scores=path))

    def _add_notices(self, result: RunResult, *, judged: bool) -> None:
        """Add what the user should read last: an absent agent, dead judges, edited skills."""
        project, session = self.project, self.session
        if session.caller.access.get(project.agent) and (advice := preflight.choose_an_agent(project)):
            result.warnings.append(advice)
        if judged:
            session.warn_of_dead_judges()
        for skill in project.suite.library.skills.edited() if any(session.budget.calls.values()) else ():
            edited = f"{skill.shown} was edited during the run."
            result.warnings.append(f"{edited} These verdicts are for the skill as it was before.")
        if early := [one.row.name for one in session.results.values() if _left_unused(one.plan, one.row)]:
            result.notes.append(
                f"{first_few(early)} stopped early, though all trials are stored. --no-adaptive uses them for free."
            )
        if notice := preflight.stand_in_notice(project):
            result.notes.append(notice)

    def _finished(self, result: RunResult) -> RunResult:
        """The result with the session's calls and troubles, which can turn an exit code of 0 into 2."""
        session, budget, notes = self.session, self.session.budget, []
        errors = list(filter(None, (self.project.store.failure, *result.errors)))
        if budget.reached:
            notes.append(f"Stopped early: {budget.reached}. Run again to continue.")
        unfinished = budget.reached or errors or any(task.state == "no data" for task in result.tasks)
        return replace(
            result,
            exit_code=result.exit_code or (2 if unfinished else 0),
            calls=session.calls(),
            warnings=[*session.warnings, *result.warnings],
            errors=errors,
            notes=[*notes, *result.notes],
        )


def _left_unused(plan: Plan, row: Row) -> bool:
    """Whether an adaptive plan settled short of its number of trials, all of which the store has."""
    if row.stopped != "settled" or (row.trials or 0) >= plan.trials:
        return False
    return all(node.is_stored() for node in nodes_of(plan.upto(plan.trials)))


def _change_of_status(row: Row) -> str:
    was, now = f"{row.original_status} ({figure(row.original_score)})", f"{row.status} ({figure(row.score)})"
    return f"{row.name} was {was} and is now {now}."
