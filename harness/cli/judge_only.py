"""`run --judge-only`: score a run's retained outputs with today's judges."""

import os
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence

from harness.cli import measuring
from harness.cli.earlier import open_run, portable_flags
from harness.cli.own_tasks import Dodo
from harness.cli.paying import paying
from harness.cli.preflight import check_cost_limit
from harness.errors import HarnessError, UsageError
from harness.experiments.rejudging.criteria import CURRENT, FOLDER, recall
from harness.experiments.rejudging.rejudge import Rejudging, Subject, subject_of, write_rejudge
from harness.graph.guards import Budget
from harness.graph.plan import task_word
from harness.graph.project import Project
from harness.report import text
from harness.runs.folder import RunFolder
from harness.runs.recorded import as_today, details_for, is_scored, recorded_rows
from harness.suite.model import Broken
from harness.suite.selection import Selection, select

_OF_TRIALS = ("trials", "epoch", "adaptive", "max_trials", "refresh_fixtures", "retry_errors")
_SOURCES = {FOLDER: "as recorded in the run folder", CURRENT: "from the current definitions"}


def judge_only(args: Namespace, project: Project, selection: Selection, dodo: Dodo) -> int:
    if args.shard:
        raise UsageError("--shard deals out trials, and --judge-only makes none. Select definitions instead.")
    run = open_run(project.settings, args.judge_only)
    if idle := [f"--{name.replace('_', '-')}" for name in _OF_TRIALS if getattr(args, name)]:
        text.warn(f"--judge-only makes no trials, so it ignores {', '.join(idle)}.")
    if args.dry_run:
        return _dry_run(project, _subjects(project, run, selection, dry=True), as_json=args.json)
    subjects = _subjects(project, run, selection)
    if not os.access(run.path, os.W_OK):
        raise HarnessError(f"cannot write to {run.path}, where the new scores go. Judge a copy of it.")
    with paying(project), measuring.executing(project, args), project.temp_dirs.folder() as scratch:
        session = Rejudging(project, run, Budget(args.max_calls, args.max_cost), scratch)
        screen = measuring.watch(args, session)
        if args.max_cost is not None:
            check_cost_limit(session, agent=False, judges=True)
        plans = [session.plan(subject) for subject in subjects]
        for source, number in Counter(subject.source for subject in subjects if subject.source).items():
            told = _SOURCES.get(source) or f"as recorded in {source.replace(':', ' ')}"
            screen.line(f"Judging {text.count(number, 'row')} of {run.name} again, with the criteria {told}.")
        measuring.work(args, session, plans, dodo, screen)
        rows = [session.results[plan].row for plan in plans]
        measuring.sum_up(session, screen, rows)
        measuring.name_dead_judges(session)
        for row in rows:
            if row["status"] != row["original_status"]:
                was = f"{row['original_status']} ({text.figure(row['original_score'])})"
                screen.line(
                    f"{row['name']} was {was} and is now {row['status']} ({text.figure(row['score'])})."
                )
        path = write_rejudge(session, portable_flags(args, project.settings))
        screen.line(f"New scores: {project.settings.shown(path)}")
        return measuring.conclude(args, session, rows, run.path, None, scores=str(path))


def _subjects(project: Project, run: RunFolder, selection: Selection, *, dry: bool = False) -> list[Subject]:
    suite = project.suite
    today = {entry.id: entry for entry in suite.entries}
    rows = [
        row
        for row in recorded_rows(run, suite.entries)
        if row["kind"] == "eval"
        if is_scored(row) or "recorded_status" in row or (row["status"] == "ERROR" and details_for(run, row))
    ]
    if not rows:
        raise UsageError(f"the run {run.name} has nothing to judge: no row of it has retained outputs.")
    shared = Counter(row["id"] for row in rows)
    subjects = []
    for row in rows:
        entry, name = today.get(row["id"]), row["id"] + f"@{row['adapter']}" * (shared[row["id"]] > 1)
        subject = subject_of(run, row, recall(project, run, row, entry, dry=dry), task_word(name))
        subjects.append(subject._replace(row=as_today(row, entry)))
    if not any(selection):
        return subjects
    # A definition that has since gone can still be named, as it was.
    gone = {s.row["id"]: s.entry._replace(id=s.row["id"]) for s in subjects if s.row["id"] not in today}
    entries = [entry._replace(retired=False) for entry in (*suite.entries, *gone.values())]
    chosen = {entry.id for entry in select(suite._replace(entries=tuple(entries)), selection)}
    if not (subjects := [subject for subject in subjects if subject.row["id"] in chosen]):
        raise UsageError(f"the selection matches no judged row of {run.name}.")
    return subjects


def _dry_run(project: Project, subjects: Sequence[Subject], *, as_json: bool) -> int:
    panel, lines = len(project.settings.judges) or 1, []
    for subject in subjects:
        row, entry = subject.row, subject.entry
        line = {"id": row["id"], "name": row["name"], "kind": "eval", "agent_calls": 0, "judge_calls": 0}
        if isinstance(entry, Broken):
            line |= {"status": "ERROR", "reason": f"{entry.error} (a dry run does not ask git)"}
        else:
            outputs = sum(
                entry.tasks[place.task].judged and bool(trial.facts.get("key") or trial.facts.get("score"))
                for place, trial in subject.trials.items()
            )
            shape = f"{text.count(outputs, 'output')} x {text.count(panel, 'judge')}"
            line |= {"status": "READY", "reason": shape, "judge_calls": outputs * panel}
        lines.append(line)
    calls = sum(line["judge_calls"] for line in lines)
    if as_json:
        text.say_json({"dry_run": True, "definitions": lines, "agent_calls": 0, "judge_calls": calls})
    else:
        text.say("\n".join(text.columns([(f"eval:{x['id']}", x["status"], x["reason"]) for x in lines])))
        text.say(f"\nDry run: with nothing stored, that is 0 agent and {calls} judge calls.")
    return 2 if any(line["status"] == "ERROR" for line in lines) else 0
