"""The options that several commands share, and their way from argparse to typed values."""

import math
import sys
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from harness import limits
from harness.api import request
from harness.api.request import MOST_WORKERS, Flags, Options
from harness.cli.commands import COMMANDS
from harness.report.text import warn
from harness.runs.folder import RunFolder
from harness.suite.settings import Settings

T = TypeVar("T", bound=Flags)


def whole_number(least: int, most: float = math.inf) -> Callable[[str], int]:
    def convert(word: str) -> int:
        if not (word.isdecimal() and least <= int(word) <= most):
            bounds = f"{least} or more" if most == math.inf else f"from {least} to {most}"
            raise ArgumentTypeError(f'must be a whole number, {bounds}, not "{word}"')
        return int(word)

    return convert


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_workers(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-n",
        "--process",
        dest="workers",
        type=whole_number(0, MOST_WORKERS),
        metavar="N",
        help="make N calls at once",
    )


def add_max_calls(parser: ArgumentParser) -> None:
    purpose = "make no more calls than this, agent and judge calls together"
    parser.add_argument("--max-calls", type=whole_number(0), metavar="N", help=purpose)


def add_retry_errors(parser: ArgumentParser) -> None:
    purpose = "also try trials that hung silently twice, and failed run checks"
    parser.add_argument("--retry-errors", action="store_true", help=purpose)


def configured_workers(args: Namespace, dodo: Mapping[str, Any] | None = None) -> int:
    """doit's `num_process` setting, which `-n` beats."""
    return int({**args.doit_config, **(dodo or {}).get("DOIT_CONFIG", {})}.get("num_process") or 1)


def workers_of(args: Namespace) -> int:
    return configured_workers(args) if args.workers is None else int(args.workers)


def add_selection(parser: ArgumentParser, *, with_all: bool = True) -> None:
    parser.add_argument(
        "targets",
        nargs="*",
        metavar="TARGET",
        help="eval, activation, eval:ID or activation:ID (wildcards work), or a skill's folder",
    )
    if with_all:
        parser.add_argument("--all", action="store_true", help="every active definition (the default)")
    parser.add_argument(
        "--definition", action="append", default=[], metavar="NAME", help="by name or id; repeatable"
    )
    parser.add_argument("--tag", action="append", default=[], help="only those with this tag; repeatable")


def add_flags(parser: ArgumentParser, *, judged: bool = True) -> None:
    """The flags that change what is measured. Each beats the settings."""
    trials = whole_number(1, limits.TRIALS)
    parser.add_argument("--adapter", metavar="NAME", help="the agent to run")
    parser.add_argument("--model", help="the agent's model")
    parser.add_argument("--trials", type=trials, metavar="N", help="trials of each task in each condition")
    parser.add_argument("--epoch", metavar="TEXT", help="change it to draw fresh trials beside the old ones")
    if not judged:
        return
    parser.add_argument("--judge", metavar="FILE", help="a judges file to use as the panel")
    parser.add_argument("--adaptive", action=BooleanOptionalAction, help="stop once a verdict is settled")
    parser.add_argument("--max-trials", type=trials, metavar="N", help="let an unsettled verdict go this far")


def typed(kind: type[T], args: Namespace) -> T:
    """The parsed arguments that `kind` has fields for."""
    return kind.checked(**{name: value for name, value in vars(args).items() if name in kind.model_fields})


def settings_of(args: Namespace) -> Settings:
    return request.settings_under(typed(Flags, args), Path.cwd())


def portable_flags(args: Namespace, settings: Settings) -> dict[str, Any]:
    return request.portable_flags(typed(Flags, args), settings, Path.cwd())


def open_run(settings: Settings, given: str | None) -> RunFolder:
    return request.open_run(settings, given, Path.cwd(), warn)


def open_selection(options: Options, *, pinning: bool = False) -> request.Request:
    """The request of a command that takes the same selections of definitions as `run`."""
    opened = request.open_request(options, Path.cwd(), pinning=pinning)
    opened.refuse_unknown(COMMANDS)
    return opened


def at_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def ask(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
