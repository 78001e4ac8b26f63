"""Bring definitions up to date and print their verdicts. Only missing trials and judgments are paid for.

Exit 0: no new failure. 1: a FAIL outside the known gaps. 2: something could not be measured. 3: bad usage.
"""

import contextlib
import math
import os
import re
import sys
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.api.request import Request, RunOptions, open_request, parse_shard
from harness.api.results import RunResult
from harness.api.running import Frontend, check_options, run_request
from harness.cli import options
from harness.cli.guarded import ADVICE
from harness.cli.own_tasks import OwnTasks
from harness.cli.signals import stoppable
from harness.errors import UsageError, suggest
from harness.graph.engine.runner import REPORTERS, DoitReport
from harness.graph.engine.tasks import Graph, graph_of_rows
from harness.graph.engine.user_tasks import Dodo
from harness.graph.session import Shard
from harness.report import text, verdicts
from harness.report.terminal import Plain, display
from harness.report.text import say_json
from harness.suite.model import Entry
from harness.suite.selection import Selection, select
from harness.suite.settings import Settings

EXAMPLE = """
run -n 4
run eval:commit-message --trials 5 --adaptive
run path/to/skill --adapter claude-code
run --changed-only results/latest
run trial:commit-message/with-skill/task0/trial1
"""


def configure(parser: ArgumentParser) -> None:
    options.add_selection(parser)
    options.add_flags(parser)
    options.add_workers(parser)
    options.add_json(parser)
    earlier = parser.add_mutually_exclusive_group()
    for flag, purpose in (
        ("--skip-completed", "skip the definitions scored in RUN, and append the rest to it"),
        ("--changed-only", "run only what drifted from RUN or is new, and carry its other rows"),
        ("--judge-only", "score RUN's retained outputs with today's judges; no agent is called"),
    ):
        earlier.add_argument(flag, metavar="RUN", help=purpose)
    options.add_max_calls(parser)
    options.add_retry_errors(parser)
    add = parser.add_argument
    add("--dry-run", action="store_true", help="parse and list; hash, start and write nothing")
    add("--max-cost", type=_dollars, metavar="USD", help="start no call once this is spent")
    add("--refresh-fixtures", action="store_true", help="resolve fixtures' branches again")
    add("--shard", type=_shard, metavar="I/N", help="do the Ith of N equal parts of the work")
    add("--cluster", metavar="ADDRESS", help='make calls on a Dask scheduler\'s workers, or "local"')
    add("--junit", type=Path, metavar="FILE", help="also write the verdicts as JUnit XML")
    add("--whole-graph", action="store_true", help="hand doit the tasks of current definitions too")
    purpose = f"print doit's own report ({', '.join(REPORTERS)}); ours then goes to stderr"
    add("-r", "--reporter", nargs="?", const="", metavar="NAME", help=purpose)
    add("-a", "--always-execute", action="store_true", help=SUPPRESS)
    add("-c", "--continue", action="store_true", help=SUPPRESS)  # doit's own, and always so here
    add("-v", "--verbosity", help=SUPPRESS)
    add("-P", "--parallel-type", help=SUPPRESS)


def _dollars(word: str) -> float:
    if not re.fullmatch(r"\$?(\d+\.?\d*|\.\d+)", word) or math.isinf(amount := float(word.lstrip("$"))):
        raise ArgumentTypeError(f'must be an amount in dollars, such as 2.50, not "{word}"')
    return amount


def _shard(word: str) -> Shard:
    try:
        return Shard(*parse_shard(word))
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def run(args: Namespace) -> int:
    if args.always_execute:
        raise UsageError(f"-a would pay again for finished work. {ADVICE}")
    sys.dont_write_bytecode |= args.dry_run  # not even for dodo.py
    chosen = options.typed(RunOptions, args)
    request = open_request(chosen, Path.cwd(), pinning=True)
    check_options(request, chosen)
    dodo = Dodo(request.project.settings.root, args.load_dodo)
    own = OwnTasks(dodo, request, chosen, args)
    report = _doit_report(args, own)
    try:
        return _Command(args, chosen, request, own, report).run()
    finally:
        if report:
            report.complete()


def _doit_report(args: Namespace, own: OwnTasks) -> DoitReport | None:
    if args.reporter is None or own.takes_option("r", "reporter", args.reporter):
        return None
    if args.reporter not in REPORTERS:
        raise UsageError(f'-r: there is no reporter "{args.reporter}".' + suggest(args.reporter, REPORTERS))
    if args.json:
        raise UsageError("--json and -r both print to stdout. Give one of them.")
    return DoitReport(args.reporter, sys.stdout)


@dataclass
class _Command:
    """A run in up to three steps: the user's tasks that need no verdict, the definitions, and the rest."""

    args: Namespace
    options: RunOptions
    request: Request
    own: OwnTasks
    report: DoitReport | None

    def run(self) -> int:
        own, request = self.own, self.request
        selects = own.with_definitions or any(request.selection) or self.options.all
        if own.first and not self.options.dry_run:
            code = self._run_own(Graph(), own.first_words())
            if code or not (selects or own.verdicts or request.paid_tasks):
                return code
        result = self._run_definitions(self._entries(selects))
        if own.verdicts and not self.options.dry_run:
            theirs = self._run_own(graph_of_rows(result.rows), ["--continue", *own.last_words()], own.first)
            return result.exit_code or theirs
        return result.exit_code

    def _entries(self, selects: bool) -> list[Entry] | None:
        """The selected definitions with those that the user's tasks need, or None for just the selection."""
        suite = self.request.project.suite
        if not self.own.verdicts:
            return None
        wanted = [*(self.request.entries() if selects else ()), *select(suite, Selection(self.own.verdicts))]
        ids = {entry.id for entry in wanted}
        return [entry for entry in suite.entries if entry.id in ids]

    def _run_own(self, graph: Graph, words: Sequence[str], done: Sequence[str] = ()) -> int:
        document = self.args.json or (self.report and self.args.reporter == "json")
        with _stdout_to_stderr() if document else contextlib.nullcontext():
            return self.own.dodo.run_stock(graph, ["run", *words], done, self.report)

    def _run_definitions(self, entries: list[Entry] | None) -> RunResult:
        args, project, dodo = self.args, self.request.project, self.own.dodo
        screen = display(sys.stderr if args.json or self.report else sys.stdout)
        frontend = Frontend(
            listener=screen,
            ask=options.ask if options.at_terminal() else None,
            dodo=dodo.loaded,
            report=self.report,
            default_workers=options.configured_workers(args, dodo.loaded),
        )
        # A user's check may print, and stdout may be carrying a document.
        with stoppable(project), contextlib.redirect_stdout(screen.stream), contextlib.closing(screen):
            result = run_request(self.request, self.options, frontend, entries)
        if self.options.dry_run:
            show_dry_run(
                result,
                project.settings.adapter,
                screen,
                judging=self.options.judge_only is not None,
                as_json=args.json,
            )
            return result
        show_result(result, project.settings, screen)
        if args.junit:
            from harness.report.junit import write_junit

            write_junit(Path(args.junit), result.rows)
        if args.json:
            say_json(as_json(result))
        return result


@contextlib.contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Keep stdout for the one document: doit and the commands of its tasks print to stderr."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def show_result(result: RunResult, settings: Settings, screen: Plain) -> None:
    for task in result.tasks:
        screen.note(f"{task.name}: {task.state}: {task.detail}")
    if result.rows or not result.tasks:
        screen.table(result.rows)
        if result.activation:
            screen.note(verdicts.activation_totals(result.activation))
        screen.note(verdicts.totals(result.rows))
    screen.calls(result.calls)
    for note in result.notes:
        screen.note(note)
    for warning in result.warnings:
        screen.warn(warning)
    if result.scores:
        screen.note(f"New scores: {settings.shown(result.scores)}")
    elif result.folder:
        screen.note(f"Run folder: {settings.shown(result.folder)}")
    for error in result.errors:
        text.say(f"error: {error}", sys.stderr)


def as_json(result: RunResult) -> dict[str, Any]:
    return {
        "run": result.folder and str(result.folder),
        **({"scores": str(result.scores)} if result.scores else {}),
        **({"tasks": [task._asdict() for task in result.tasks]} if result.tasks else {}),
        "summary": result.summary,
        "calls": result.calls.to_json(),
        "exit_code": result.exit_code,
        "rows": [row.to_json() for row in result.rows],
    }


def show_dry_run(result: RunResult, adapter: str, screen: Plain, *, judging: bool, as_json: bool) -> None:
    """`judging` is for `--judge-only`."""
    lines = result.definitions
    agent, judge = sum(line.agent_calls for line in lines), sum(line.judge_calls for line in lines)
    if as_json:
        definitions = [line._asdict() for line in lines]
        text.say_json(
            {"dry_run": True, "definitions": definitions, "agent_calls": agent, "judge_calls": judge}
        )
        return
    table = text.columns([(f"{line.kind}:{line.id}", line.status, line.reason) for line in lines])
    text.say("\n".join(table), screen.stream)
    for warning in dict.fromkeys(warning for line in lines for warning in line.warnings):
        text.warn(warning)
    calls = f"{agent} agent and {judge} judge calls"
    if judging:
        total = f"with nothing stored, that is {calls}."
    else:
        total = (
            f"{text.count(len(lines), 'definition')} under {adapter}. With nothing stored or shared, "
            f"that is {calls}; `list` says what is really owed."
        )
    text.say(f"\nDry run: {total}", screen.stream)
