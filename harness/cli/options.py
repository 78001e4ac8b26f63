"""The options that several commands share, and the project that they open."""

import math
import sys
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from harness import limits
from harness.errors import UsageError, suggest
from harness.graph.project import Project
from harness.suite.selection import KINDS, Selection, is_target
from harness.suite.settings import Settings, load_settings

FLAGS = ("adapter", "model", "trials", "epoch", "judge", "adaptive", "max_trials")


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
        type=whole_number(0, 1024),
        metavar="N",
        help="make N calls at once",
    )


def workers_of(args: Namespace, dodo: Mapping[str, Any] | None = None) -> int:
    """`-n`, or doit's `num_process` setting."""
    configured = {**args.doit_config, **(dodo or {}).get("DOIT_CONFIG", {})}.get("num_process")
    return max(1, int(configured or 1) if args.workers is None else args.workers)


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


def flags_of(args: Namespace) -> dict[str, Any]:
    return {name: getattr(args, name, None) for name in FLAGS}


def settings_of(args: Namespace, *, cached: bool = True) -> Settings:
    flags = flags_of(args)
    if flags["trials"] and flags["max_trials"] and flags["max_trials"] < flags["trials"]:
        raise UsageError("--max-trials cannot be less than --trials.")
    if flags["max_trials"] and flags["adaptive"] is None:
        flags["adaptive"] = True  # a flag beats the settings
    return load_settings(Path.cwd(), flags, cached=cached)


class Targets(NamedTuple):
    selection: Selection
    others: list[str]  # words that are neither a kind, a definition nor a skill's folder


def sort_targets(args: Namespace) -> Targets:
    targets, folders, others = [], [], []
    for word in args.targets:
        path = Path(word).absolute()
        if is_target(word):
            targets.append(word)
        elif word and ((path / "SKILL.md").is_file() or (path.name == "SKILL.md" and path.is_file())):
            folder = path.parent if path.is_file() else path
            folders.append(folder.resolve() if ".." in folder.parts else folder)
        else:
            others.append(word)
    return Targets(Selection(targets, args.definition, args.tag, folders), others)


def unknown_target(word: str, project: Project, more: Sequence[str] = ()) -> UsageError:
    from harness.cli.main import COMMANDS

    if Path(word).is_dir():
        return UsageError(f"{word} is not a skill's folder: it has no SKILL.md.")
    tasks = {entry.id: f"{entry.kind}:{entry.id}" for entry in project.suite.entries}
    hint = (
        f' Did you mean "{tasks[word]}"?'
        if word in tasks
        else suggest(word, [*COMMANDS, *KINDS, *tasks.values(), *more])
    )
    return UsageError(f'"{word}" is not a command, a task or a skill\'s folder.{hint}')


def open_selection(args: Namespace, *, pinning: bool = False) -> tuple[Project, Selection]:
    """For commands that take the same selections as `run`."""
    selection, others = sort_targets(args)
    project = Project(
        settings_of(args),
        selection.skill_folders,
        pinning=pinning,
        refresh=getattr(args, "refresh_fixtures", False),
    )
    if others:
        raise unknown_target(others[0], project)
    return project, selection


def stand_in_notice(project: Project) -> str | None:
    tool = project.agent.tool
    if tool.installed is not None or tool.version is None:
        return None
    state = "is not installed here" if tool.absent() else "did not tell its version"
    return f"{tool.name} {state}; its newest recorded version ({tool.version or 'none'}) stands in."


def at_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def ask(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
