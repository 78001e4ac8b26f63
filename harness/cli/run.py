"""Bring definitions up to date and print their verdicts. Only missing trials and judgments are paid for.

Exit 0: no new failure. 1: a FAIL outside the known gaps. 2: something could not be measured. 3: bad usage.
"""

import math
import re
import sys
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from pathlib import Path

from harness.cli import options
from harness.cli.dry_run import dry_run
from harness.cli.earlier import add_earlier, course_of, earlier_flag
from harness.cli.guarded import ADVICE
from harness.cli.measuring import executing, measure
from harness.cli.own_tasks import Dodo
from harness.cli.paying import paying
from harness.errors import UsageError
from harness.graph.guards import Budget
from harness.graph.plan import is_adaptive, make_plans
from harness.graph.project import Project
from harness.graph.session import Session, Shard
from harness.graph.tasks import Graph
from harness.report import text
from harness.scoring.activation import gates_from_environment
from harness.suite.selection import Selection, is_target, select

EXAMPLE = """
run -n 4
run eval:commit-message --trials 5 --adaptive
run path/to/skill --adapter claude-code
run --changed-only results/latest
"""


def configure(parser: ArgumentParser) -> None:
    options.add_selection(parser)
    options.add_flags(parser)
    options.add_workers(parser)
    options.add_json(parser)
    add_earlier(parser)
    add = parser.add_argument
    add("--dry-run", action="store_true", help="parse and list; hash, start and write nothing")
    add("--max-calls", type=options.whole_number(0), metavar="N", help="agent and judge calls together")
    add("--max-cost", type=_dollars, metavar="USD", help="start no call once this is spent")
    add(
        "--retry-errors",
        action="store_true",
        help="also try trials that hung silently twice, and failed run checks",
    )
    add("--refresh-fixtures", action="store_true", help="resolve fixtures' branches again")
    add("--shard", type=_shard, metavar="I/N", help="do the Ith of N equal parts of the work")
    add("--cluster", metavar="ADDRESS", help='make calls on a Dask scheduler\'s workers, or "local"')
    add("--junit", type=Path, metavar="FILE", help="also write the verdicts as JUnit XML")
    add("--whole-graph", action="store_true", help="hand doit the finished tasks too; slower, same result")
    add("-a", "--always-execute", action="store_true", help=SUPPRESS)
    add("-c", "--continue", action="store_true", help=SUPPRESS)  # doit's own, and always so here
    add("-v", "--verbosity", help=SUPPRESS)
    add("-P", "--parallel-type", help=SUPPRESS)


def _dollars(word: str) -> float:
    if not re.fullmatch(r"\$?(\d+\.?\d*|\.\d+)", word) or math.isinf(amount := float(word.lstrip("$"))):
        raise ArgumentTypeError(f'must be an amount in dollars, such as 2.50, not "{word}"')
    return amount


def _shard(word: str) -> Shard:
    if not (match := re.fullmatch(r"(\d+)/(\d+)", word)) or not 1 <= int(match[1]) <= int(match[2]):
        raise ArgumentTypeError(f'must be I/N with I from 1 to N, such as 1/4, not "{word}"')
    return Shard(int(match[1]), int(match[2]))


def run(args: Namespace) -> int:
    if args.always_execute:
        raise UsageError(f"-a would pay again for finished work. {ADVICE}")
    sys.dont_write_bytecode |= args.dry_run  # not even for dodo.py
    gates_from_environment()  # a bad one is refused before anything is paid for
    selection, others = options.sort_targets(args)
    settings = options.settings_of(args, cached=not args.dry_run)
    if args.shard and is_adaptive(settings):
        raise UsageError(
            "an adaptive run needs all of a definition's scores, so it cannot be sharded. Add --no-adaptive."
        )
    project = Project(settings, selection.skill_folders, pinning=True, refresh=args.refresh_fixtures)
    dodo = Dodo(args, settings.root)
    own = _own_tasks(args, project, dodo, others)
    if (flag := earlier_flag(args)) and own:
        raise UsageError(f'{flag} takes definitions only. Run the task "{own[0]}" by itself.')
    if args.judge_only is not None:
        from harness.cli.judge_only import judge_only

        return judge_only(args, project, selection, dodo)
    if not (own or any(selection) or args.all or flag) and dodo.loaded:
        defaults = dodo.names.get("DOIT_CONFIG", {}).get("default_tasks", ())
        own = [name for name in defaults if not is_target(name)]
        args.all = True
    named = [name for word in own for name in dodo.matching(word)]
    needed = dodo.verdicts_needed(named) if own else []
    first = dodo.before_verdicts(named) if needed else own
    # Options that are not ours belong to the last task named, whenever that runs.
    early = bool(args.unknown) and (not needed or own[-1] in first)
    if first and not args.dry_run:
        words = [*(name for name in first if name != own[-1]), own[-1], *args.unknown] if early else first
        code = dodo.stock(Graph(Session(project), []), ["run", *words])
        if code or not (needed or any(selection) or args.all):
            return code
    entries = select(project.suite, selection) if any(selection) or args.all or not needed else []
    if needed:
        chosen = {entry.id for entry in (*entries, *select(project.suite, Selection(needed)))}
        entries = [entry for entry in project.suite.entries if entry.id in chosen]
    course = course_of(args, project, entries)
    if args.dry_run:
        left = course.preview()
        for note in course.notes:
            text.say(note, sys.stderr if args.json else sys.stdout)
        return dry_run(settings, left, as_json=args.json)
    with paying(project), executing(project, args), course.begun() as pending:
        session = Session(
            project, budget=Budget(args.max_calls, args.max_cost), retry_errors=args.retry_errors
        )
        plans = make_plans(project, pending)
        code = measure(args, session, plans, dodo, course)
    if needed:
        words = own if early else [*own, *args.unknown]
        theirs = dodo.stock(Graph(session, plans), ["run", "--continue", *words], first)
        return code or theirs
    return code


def _own_tasks(args: Namespace, project: Project, dodo: Dodo, words: Sequence[str]) -> list[str]:
    dodo.variables = [word for word in words if re.match(r"\w+=", word) and not Path(word).exists()]
    words = [word for word in words if word not in dodo.variables]
    if args.unknown and not (words and dodo.matching(words[0])):
        raise UsageError(f"unrecognized arguments: {' '.join(args.unknown)}. See: {args.program} run --help")
    for word in args.unknown:
        if is_target(word) or dodo.verdicts_needed(dodo.matching(word)):
            raise UsageError(
                f'name "{word}" before "{words[-1]}" and its options. If it is a value, write --option={word}.'
            )
    for word in words:
        if word.partition(":")[0] in ("trial", "judgment"):
            raise UsageError("trials and judgments are made for a definition. Select that, as eval:ID.")
        if not dodo.matching(word):
            raise options.unknown_target(word, project, list(dodo.tasks))
    return words
