"""Bring definitions up to date and print their verdicts. Only missing trials and judgments are paid for.

Exit 0: no failure. 1: a FAIL outside the known gaps; with --against, only a drop beyond the noise or a FAIL
of what is new. 2: something could not be measured. 3: bad usage.
"""

import contextlib
import sys
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.api.options import RunOptions, parse_shard
from harness.api.request import SuiteRequest
from harness.api.results import Preview, RunResult
from harness.api.running import Run, check_options
from harness.cli import options
from harness.cli.guarded import ADVICE
from harness.cli.own_tasks import OwnTasks
from harness.cli.signals import stoppable
from harness.errors import UsageError
from harness.graph.engine.runner import REPORTERS
from harness.report import changes, text, verdicts
from harness.report.terminal import Plain, display
from harness.suite.settings import Settings

EXAMPLE = """
run -n 4
run eval:commit-message --trials 5 --adaptive
run path/to/skill --adapter claude-code
run --against main
run --matrix claude-code:haiku,claude-code:opus,codex
run --changed-only results/latest
run trial:commit-message/with-skill/task0/trial1
"""


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [TARGET ...] [options]"
    options.add(parser.add_argument_group("what to run"), *options.SELECTION)
    options.add(parser.add_argument_group("how to measure it"), *options.FLAGS)
    options.add(parser.add_argument_group("what to compare"), "--against", "--matrix")

    group = parser.add_argument_group("time and money")
    options.add(group, options.WORKERS, "--max-calls", "--max-cost")
    add = group.add_argument
    add("-y", "--yes", action="store_true", help="ask nothing before paying")
    add("--dry-run", action="store_true", help="parse and list; hash, start and write nothing")
    add("--shard", type=_shard, metavar="I/N", help="do the Ith of N equal parts of the work")
    add("--cluster", metavar="ADDRESS", help='make calls on a Dask scheduler\'s workers, or "local"')

    group = parser.add_argument_group("earlier work")
    earlier = group.add_mutually_exclusive_group()
    for flag, purpose in (
        ("--skip-completed", "skip the definitions scored in RUN, and append the rest to it"),
        ("--changed-only", "run only what drifted from RUN or is new, and carry its other rows"),
        ("--judge-only", "score RUN's retained outputs with today's judges; no agent is called"),
    ):
        earlier.add_argument(flag, metavar="RUN", help=purpose)
    options.add(group, "--retry-errors", "--refresh-judgments")
    group.add_argument("--refresh-fixtures", action="store_true", help="resolve fixtures' branches again")

    group = parser.add_argument_group("output")
    options.add(group, "--json")
    add = group.add_argument
    add("--junit", metavar="FILE", help="also write the verdicts as JUnit XML")
    add("--whole-graph", action="store_true", help="hand doit the tasks of current definitions too")
    purpose = f"print doit's own report ({', '.join(REPORTERS)}); ours then goes to stderr"
    add("-r", "--reporter", nargs="?", const="", metavar="NAME", help=purpose)
    add("-a", "--always-execute", action="store_true", help=SUPPRESS)
    add("-c", "--continue", action="store_true", help=SUPPRESS)  # doit's own, and always so here
    add("-v", "--verbosity", help=SUPPRESS)
    add("-P", "--parallel-type", help=SUPPRESS)


def _shard(word: str) -> tuple[int, int]:
    try:
        return parse_shard(word)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def run(args: Namespace) -> int:
    if args.always_execute:
        raise UsageError(f"-a would pay again for finished work. {ADVICE}")
    sys.dont_write_bytecode |= args.dry_run  # not even for dodo.py
    request = SuiteRequest(options.typed(RunOptions, args), Path.cwd(), pinning=True)
    check_options(request)
    if args.matrix:
        return _run_matrix(args, request)
    own = OwnTasks(request, args)
    with contextlib.closing(own.report) if own.report else contextlib.nullcontext():
        # Up to three steps: the user's tasks that need no verdict, the definitions, and the user's other tasks.
        if own.first and not args.dry_run:
            code = own.run_first()
            if code or not (own.selects or own.verdicts or request.paid_tasks):
                return code
        result = _run_definitions(args, request, own)
        theirs = own.run_last(result.rows) if own.verdicts and not args.dry_run else 0
        return result.exit_code or theirs


def _run_definitions(args: Namespace, request: SuiteRequest[RunOptions], own: OwnTasks) -> RunResult:
    project, dodo = request.project, own.dodo.loaded
    screen = display(sys.stderr if args.json or own.report else sys.stdout)
    ask = options.ask if options.at_terminal() else None
    work = Run(request, [screen], ask, dodo, own.report, options.workers_of(args, dodo))
    # A user's check may print, and stdout may be carrying a document.
    with stoppable(project), contextlib.redirect_stdout(screen.stream), contextlib.closing(screen):
        result = work.make(own.entries() if own.verdicts else None)
    if args.dry_run:
        _show_dry_run(args, result.definitions, project.settings.adapter, screen)
        _show_remarks(result, screen)
        return result
    _show(result, project.settings, screen)
    if step := not (args.json or result.scores) and verdicts.next_step(result.rows, args.program):
        screen.note(step)
    _hand_over(args, result)
    return result


def _run_matrix(args: Namespace, request: SuiteRequest[RunOptions]) -> int:
    from harness.api.matrix import run_matrix
    from harness.report import matrix

    if stray := [*args.unknown, *(["-r"] if args.reporter is not None else [])]:
        raise UsageError(f"--matrix is not allowed with {' '.join(stray)}.")
    stream, ask = sys.stderr if args.json else sys.stdout, options.ask if options.at_terminal() else None

    def run_cell(cell: SuiteRequest[RunOptions]) -> RunResult:
        screen, project = display(stream), cell.project
        screen.note(f"== {text.agent(project.settings.adapter, project.agent.model)}")
        with stoppable(project), contextlib.redirect_stdout(stream), contextlib.closing(screen):
            result = Run(cell, [screen], ask, default_workers=options.workers_of(args)).make()
        _show(result, project.settings, screen)
        screen.note("")
        return result

    result, screen = run_matrix(request, run_cell), Plain(stream)
    table = matrix.table({text.agent(cell.adapter, cell.model): cell.rows for cell in result.cells})
    screen.note("\n".join([*text.aligned(table), "", matrix.LEGEND]))
    screen.calls(result.calls)
    _hand_over(args, result)
    return result.exit_code


def _hand_over(args: Namespace, result: RunResult) -> None:
    if args.junit:
        from harness.report.junit import write_junit

        write_junit(Path(args.junit), result.test_cases)
    if args.json:
        text.say_json(_as_json(result))


def _show_remarks(result: RunResult, screen: Plain) -> None:
    for note in result.notes:
        screen.note(note)
    for warning in result.warnings:
        screen.warn(warning)


def _show(result: RunResult, settings: Settings, screen: Plain) -> None:
    for task in result.tasks:
        screen.note(f"{task.name}: {task.state}: {task.detail}")
    if against := changes.summary(result.rows):
        lines = text.aligned(changes.table(result.rows))
        screen.note("\n".join(["", f"{against}.", *([""] if lines else []), *lines]))
        screen.table([row for row in verdicts.for_this_agent(result.rows) if not changes.is_untouched(row)])
    elif result.rows or not result.tasks:
        screen.table(verdicts.for_this_agent(result.rows))
        if result.activation:
            screen.note(verdicts.activation_totals(result.activation))
        screen.note(verdicts.totals(result.rows))
    if elsewhere := verdicts.for_other_agents(result.rows):
        screen.note(elsewhere)
    screen.calls(result.calls)
    _show_remarks(result, screen)
    if result.scores:
        screen.note(f"New scores: {settings.shown(result.scores)}")
    elif result.folder:
        screen.note(f"Run folder: {settings.shown(result.folder)}")
    for error in result.errors:
        text.say(f"error: {error}", sys.stderr)


def _as_json(result: RunResult) -> dict[str, Any]:
    cells = [{"adapter": cell.adapter, "model": cell.model} | _as_json(cell.result) for cell in result.cells]
    return {
        "run": result.folder and str(result.folder),
        **({"scores": str(result.scores)} if result.scores else {}),
        **({"tasks": [task._asdict() for task in result.tasks]} if result.tasks else {}),
        "summary": result.summary,
        "calls": result.calls.to_json(),
        "exit_code": result.exit_code,
        "rows": [row.to_json() for row in result.rows],
        **({"cells": cells} if cells else {}),
    }


def _show_dry_run(args: Namespace, lines: Sequence[Preview], adapter: str, screen: Plain) -> None:
    agent, judge = sum(line.agent_calls for line in lines), sum(line.judge_calls for line in lines)
    if args.json:
        document = {"dry_run": True, "definitions": [line._asdict() for line in lines]}
        text.say_json(document | {"agent_calls": agent, "judge_calls": judge})
        return
    table = text.columns([(f"{line.kind}:{line.id}", line.status, line.reason) for line in lines])
    text.say("\n".join(table), screen.stream)
    for warning in dict.fromkeys(warning for line in lines for warning in line.warnings):
        text.warn(warning)
    calls = f"{agent} agent and {judge} judge calls"
    scope = f"{text.count(len(lines), 'definition')} under {adapter}"
    total = f"{scope}. With nothing stored or shared, that is {calls}; `list` says what is really owed."
    if args.judge_only is not None:
        total = f"with nothing stored, that is {calls}."
    text.say(f"\nDry run: {total}", screen.stream)
