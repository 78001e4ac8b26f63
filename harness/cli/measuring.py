"""Doing the work of a run's plans, and telling the user what came of it."""

import contextlib
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.cli import options, preflight
from harness.cli.earlier import Fresh, portable_flags
from harness.cli.own_tasks import Dodo
from harness.graph.engine import bring_up_to_date
from harness.graph.plan import Plan
from harness.graph.project import Project
from harness.graph.session import Session
from harness.report import text, verdicts
from harness.report.terminal import Plain, display
from harness.runs.details import activation_lines
from harness.runs.folder import Row
from harness.runs.writing.meta import activation_summary, calls_of, describe_run
from harness.scoring.status import exit_code, tally


@contextlib.contextmanager
def executing(project: Project, args: Namespace) -> Iterator[None]:
    if args.cluster:
        from harness.cluster import on_cluster

        with on_cluster(project, args.cluster, args.workers, text.warn) as threads:
            args.workers = args.workers or threads
            yield
    else:
        if project.sandbox:
            project.sandbox.require()
        yield


def watch(args: Namespace, session: Session) -> Plain:
    screen = display(sys.stderr if args.json else sys.stdout)
    session.listeners.append(screen)
    return screen


def work(args: Namespace, session: Session, plans: Sequence[Plan], dodo: Dodo, screen: Plain) -> None:
    workers = options.workers_of(args, dodo.loaded)
    try:
        # A user's check may print, and stdout is then for the one document.
        with contextlib.redirect_stdout(sys.stderr) if args.json else contextlib.nullcontext():
            bring_up_to_date(session, plans, workers=workers, dodo=dodo.loaded, whole=args.whole_graph)
    finally:
        screen.close()


def measure(args: Namespace, session: Session, plans: Sequence[Plan], dodo: Dodo, course: Fresh) -> int:
    project, screen = session.project, watch(args, session)
    for note in course.notes:
        screen.line(note)
    if args.shard:
        session.keep_shard(plans, args.shard)
    if args.max_cost is not None:
        judged = any(slot.judgments for plan in plans for slot in plan.slots)
        preflight.check_cost_limit(session, agent=True, judges=judged)
    preflight.confirm_upgrade(session, plans)
    for plan in plans:  # while there is still time to press Ctrl-C
        for warning in plan.warnings if plan.warnings and session.owed([plan]) else ():
            session.warn(warning)
    flags, folders = (
        portable_flags(args, project.settings),
        options.sort_targets(args).selection.skill_folders,
    )
    writer = course.writer(lambda rows: describe_run(session, flags, rows, folders))
    if args.shard:
        writer.first_number = args.shard.number
    session.listeners.insert(0, writer)  # a verdict that is on the screen is in the folder
    work(args, session, plans, dodo, screen)
    folder = writer.finish()
    results = [session.results[plan] for plan in plans]
    fresh = [result.row for result in results]
    rows = course.rows(fresh)
    lines = [*course.activation(fresh), *(line for result in results for line in activation_lines(result))]
    sum_up(session, screen, rows, lines)
    if any(plan.runs for plan in plans):
        _notices(session, screen, judged=any(row["judge_hash"] for row in fresh))
    if folder:
        screen.line(f"Run folder: {project.settings.shown(folder)}")
    return conclude(args, session, rows, folder, writer.failure)


def sum_up(session: Session, screen: Plain, rows: Sequence[Row], activation: Sequence[Row] = ()) -> None:
    budget = session.budget
    screen.table(rows)
    if activation:
        screen.line(verdicts.activation_totals(activation_summary(activation)))
    screen.line(verdicts.totals(rows))
    screen.line(verdicts.calls(budget.calls, session.reused(), budget.cost))
    if budget.priced and budget.unpriced:
        screen.line(f"That leaves out {text.count(budget.unpriced, 'call')} whose cost was not reported.")
    if budget.reached:
        screen.line(f"Stopped early: {budget.reached}. Run again to continue.")


def name_dead_judges(session: Session) -> None:
    for seat in session.project.judges:
        if cause := session.caller.access.get(seat.endpoint):
            session.warn(f"the judge {seat.name} was left out: {cause}")


def _notices(session: Session, screen: Plain, *, judged: bool) -> None:
    project = session.project
    if notice := options.stand_in_notice(project):
        screen.line(notice)
    if (
        session.caller.access.get(project.agent)
        and project.agent.tool.absent()
        and not project.settings.adapter_chosen
    ):
        session.warn(preflight.other_agents(project))
    if judged:
        name_dead_judges(session)
    for skill in project.suite.library.skills.edited() if any(session.budget.calls.values()) else ():
        session.warn(
            f"{skill.shown} was edited during the run. These verdicts are for the skill as it was before."
        )


def conclude(
    args: Namespace,
    session: Session,
    rows: Sequence[Row],
    folder: Path | None,
    failure: str | None,
    **more: object,
) -> int:
    """The exit code, after the reports that scripts read. `failure` is that of writing the folder."""
    troubles = list(filter(None, (session.project.store.failure, failure)))
    for trouble in troubles:
        text.say(f"error: {trouble}", sys.stderr)
    if args.junit:
        from harness.report.junit import write_junit

        write_junit(args.junit, rows)
    code = exit_code(rows) or (2 if session.budget.reached or troubles else 0)
    if args.json:
        about = {"run": folder and str(folder), **more, "summary": tally(rows), "calls": calls_of(session)}
        text.say_json(about | {"exit_code": code, "rows": rows})
    return code
