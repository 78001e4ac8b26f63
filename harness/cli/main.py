"""The way in, for `eval-harness X` and for `doit X` alike.

Each command is a module with an `EXAMPLE`, a `configure(parser)` and a `run(args)` that gives the exit code.
Its docstring is its help. Only the one that is asked for is imported.
"""

import argparse
import gc
import io
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any, NoReturn

from harness import __version__
from harness.api import system_errors_as_ours
from harness.errors import HarnessError, UsageError
from harness.execution import descendants
from harness.report.text import columns, say

_BY_PURPOSE = {
    "Get started": {
        "doctor": "which agents are installed, and which answer",
        "init": "set a repository up, or draft definitions for a skill",
        "lint": "static checks of skills and definitions",
    },
    "Measure": {
        "run": "bring definitions up to date and print their verdicts (the default)",
        "list": "what is current, what is stale and why, and what a run would cost",
        "collisions": "which skill takes another's prompts",
    },
    "Understand a result": {
        "report": "write report.html for a run",
        "explain": "why one definition fails",
        "compare": "regressions between two runs",
        "agreement": "how far the judges agree",
        "info": "why one task of the graph would run",
    },
    "Improve a skill and its tests": {
        "ablate": "which sections and reference files of a skill earn their tokens",
        "tune": "a better description for a skill, confirmed on prompts kept back",
        "audit": "which tasks, expectations and checks measure nothing",
    },
    "Score stored traces": {
        "replay": "score the stored traces with today's checks, for free",
        "ingest": "take in traces that were recorded elsewhere",
    },
    "Keep results in order": {
        "staleness": "which rows of a run still describe the tree",
        "deferred": "the runs that SKIP rows still owe",
        "retire": "move a definition to retired/",
        "export": "pack a run with its trials and judgments",
        "import": "unpack such a bundle",
        "gc": "free the space of results that nothing needs",
    },
}
COMMANDS = {name: purpose for group in _BY_PURPOSE.values() for name, purpose in group.items()}
GUARDED = ("clean", "forget", "ignore", "reset-dep")  # doit's own, which must neither spend nor delete
_MODULES = {"list": "list_", "import": "import_", **dict.fromkeys(GUARDED, "guarded")}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See: {self.prog} --help")


def parser_for(name: str, program: str) -> tuple[Parser, Any]:
    module = import_module(f"harness.cli.{_MODULES.get(name, name)}")
    examples = "\n".join(f"  {program} {line}" for line in module.EXAMPLE.strip().splitlines())
    parser = Parser(
        prog=f"{program} {name}",
        description=module.__doc__,
        epilog=f"example:\n{examples}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    module.configure(parser)
    return parser, module


def dispatch(
    name: str,
    words: Sequence[str],
    program: str,
    load_dodo: Callable[[], Mapping[str, Any]] | None = None,
    config: Mapping[str, Any] | None = None,
) -> int:
    """Run one command, and return its exit code.

    Under doit, `load_dodo` gives the names in dodo.py and `config` is doit's own.
    """
    gc.set_threshold(100_000)  # plans and records live as long as the command, so collecting finds little
    descendants.adopt_orphans()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with system_errors_as_ours():
            parser, module = parser_for(name, program)
        args, unknown = parser.parse_known_intermixed_args(list(words))
        if unknown and name != "run":  # there they may be the options of a user's task
            parser.error(f"unrecognized arguments: {' '.join(unknown)}")
        vars(args).update(command=name, program=program, unknown=unknown)
        args.load_dodo, args.doit_config = load_dodo, config or {}
        with system_errors_as_ours():
            return int(module.run(args))
    except SystemExit as done:  # after --help
        return done.code if isinstance(done.code, int) else 0
    except HarnessError as error:
        say(f"error: {error}", sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return 130
    except Exception:
        import traceback

        say(traceback.format_exc().rstrip("\n"), sys.stderr)
        say("error: this is a fault in eval-harness. Stored work is safe.", sys.stderr)
        return HarnessError.exit_code  # Python would exit 1, which here means that a skill failed
    finally:
        gc.freeze()  # spares the collections at exit


def overview(program: str) -> str:
    lines = iter(columns([(f"  {name}", purpose) for name, purpose in COMMANDS.items()]))
    listed = "\n\n".join(
        "\n".join([f"{title}:", *(next(lines) for _ in group)]) for title, group in _BY_PURPOSE.items()
    )
    return (
        f"usage: {program} [COMMAND] [options]\n\nFind out whether an agent skill helps.\n\n{listed}\n\n"
        f"example:\n  {program} run path/to/skill --adapter claude-code -n 4\n\n"
        f"Each command has its own: {program} COMMAND --help"
    )


def main() -> NoReturn:
    words, program = sys.argv[1:], "eval-harness"
    if words[:1] == ["help"] and words[1:]:
        words = [words[1], "--help"]
    if words[:1] in (["--help"], ["-h"], ["help"], ["--version"]):
        say(f"{program} {__version__}" if words[0] == "--version" else overview(program))
        sys.exit(0)
    name = words.pop(0) if words and words[0] in (*COMMANDS, *GUARDED) else "run"
    sys.exit(dispatch(name, words, program))
