"""The options that several commands share, and their way from argparse to typed values."""

import math
import re
import sys
from argparse import Action, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from harness import limits
from harness.api.options import MOST_WORKERS, Flags, Options
from harness.cli.main import COMMANDS
from harness.report.text import say, say_json, warn
from harness.suite.settings import Settings

if TYPE_CHECKING:
    from argparse import _ArgumentGroup

    from harness.api.request import SuiteRequest

F = TypeVar("F", bound=Flags)
T = TypeVar("T", bound=Options)


def whole_number(least: int, most: float = math.inf) -> Callable[[str], int]:
    def convert(word: str) -> int:
        if not (word.isdecimal() and least <= int(word) <= most):
            bounds = f"{least} or more" if most == math.inf else f"from {least} to {most}"
            raise ArgumentTypeError(f'must be a whole number, {bounds}, not "{word}"')
        return int(word)

    return convert


def _seconds(word: str) -> float:
    if not re.fullmatch(r"\d{1,9}(\.\d+)?", word) or not float(word):
        raise ArgumentTypeError(f'must be a number of seconds above 0, such as 900, not "{word}"')
    return float(word)


def _dollars(word: str) -> float:
    if not re.fullmatch(r"\$?(\d+\.?\d*|\.\d+)", word) or math.isinf(amount := float(word.lstrip("$"))):
        raise ArgumentTypeError(f'must be an amount in dollars, such as 2.50, not "{word}"')
    return amount


class _LastOf(Action):
    """Keeps a flag's last value, as is usual, and says so, since its user may have wanted a run for each."""

    def __call__(self, _: ArgumentParser, args: Namespace, value: Any, flag: str | None = None) -> None:
        if (earlier := getattr(args, self.dest, None)) not in (None, value):
            warn(f"{flag} {value} replaces {flag} {earlier}. For a run under each, use run --matrix.")
        setattr(args, self.dest, value)


def _switch(purpose: str) -> dict[str, Any]:
    return {"action": "store_true", "help": purpose}


def _number(least: int, most: float, purpose: str) -> dict[str, Any]:
    return {"type": whole_number(least, most), "metavar": "N", "help": purpose}


_TARGETS = "eval, activation, eval:ID or activation:ID (wildcards work), a folder of skills or cases, or plugin:skill"
_REPEATABLE: dict[str, Any] = {"action": "append", "default": []}
_SHARED: dict[str, dict[str, Any]] = {
    "targets": {"nargs": "*", "metavar": "TARGET", "help": _TARGETS},
    "--all": _switch("every active definition (the default)"),
    "--definition": _REPEATABLE | {"metavar": "NAME", "help": "by name or id; repeatable"},
    "--tag": _REPEATABLE | {"help": "only those with this tag; repeatable"},
    "--adapter": {"action": _LastOf, "metavar": "NAME", "help": "the agent to run"},
    "--model": {"action": _LastOf, "help": "the agent's model"},
    "--trials": _number(1, limits.TRIALS, "trials of each task in each condition"),
    "--timeout": {"type": _seconds, "metavar": "SECONDS", "help": "how long one trial may take"},
    "--epoch": {"metavar": "TEXT", "help": "change it to draw fresh trials beside the old ones"},
    "--judge": {"metavar": "FILE", "help": "a judges file to use as the panel"},
    "--adaptive": {"action": BooleanOptionalAction, "help": "stop once a verdict is settled"},
    "--max-trials": _number(1, limits.TRIALS, "let an unsettled verdict go this far"),
    "--scaffold": _switch("run the scaffold scripts of `claude plugin eval` cases, as you")
    | {"default": None},
    "-n --process": _number(0, MOST_WORKERS, "make N calls at once") | {"dest": "workers"},
    "--max-calls": _number(0, math.inf, "make no more calls than this, agent and judge calls together"),
    "--max-cost": {"type": _dollars, "metavar": "USD", "help": "start no call once this is spent"},
    "--retry-errors": _switch("also try trials that hung silently twice, and failed run checks"),
    "--refresh-judgments": _switch("judge again where today's evidence differs from what a judge read"),
    "--against": {"metavar": "REF", "help": "compare each skill with its version where this branch left REF"},
    "--matrix": _REPEATABLE | {"metavar": "ADAPTER[:MODEL],...", "help": "a run for each, under one panel"},
    "--json": _switch("print the result as JSON"),
}
SELECTION = "targets", "--all", "--definition", "--tag"
AGENT_FLAGS = "--adapter", "--model", "--trials", "--timeout", "--epoch", "--scaffold"
FLAGS = *AGENT_FLAGS, "--judge", "--adaptive", "--max-trials"  # those that change what is measured
WORKERS = "-n --process"


def add(parser: "ArgumentParser | _ArgumentGroup", *shared: str) -> None:
    """Give a command, or a group in its help, these of the shared options."""
    for name in shared:
        parser.add_argument(*name.split(), **_SHARED[name])


def show(args: Namespace, document: Any, lines: Iterable[str]) -> None:
    """Print a command's result: the document under `--json`, and otherwise the lines."""
    if args.json:
        say_json(document)
    else:
        say("\n".join(lines))


def workers_of(args: Namespace, dodo: Mapping[str, Any] | None = None) -> int:
    """`-n`, or else doit's `num_process` setting."""
    configured = {**args.doit_config, **(dodo or {}).get("DOIT_CONFIG", {})}.get("num_process")
    return int((configured or 1) if args.workers is None else args.workers)


def typed(kind: type[F], args: Namespace) -> F:
    """The parsed arguments that `kind` has fields for. The parser has checked them."""
    given = {name: value for name, value in vars(args).items() if name in kind.model_fields}
    return kind.model_construct(**given)


def settings_of(args: Namespace) -> Settings:
    return typed(Flags, args).settings(Path.cwd())


def open_selection(kind: type[T], args: Namespace, *, pinning: bool = False) -> "SuiteRequest[T]":
    """The request of a command that takes the same selections of definitions as `run`."""
    from harness.api.request import SuiteRequest  # it brings the graph, which many commands do without

    request = SuiteRequest(typed(kind, args), Path.cwd(), pinning=pinning)
    request.refuse_unknown(COMMANDS)
    return request


def at_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def ask(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
