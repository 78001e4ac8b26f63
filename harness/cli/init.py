"""Set a repository up so that the stock `doit` runs its evals. It only adds, and can be run again.

With a skill, also draft a judged and an activation definition. With --ci, also write a GitHub Actions workflow.
"""

import shutil
import sysconfig
from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.authoring import workflow
from harness.authoring.init import initialize
from harness.cli import options
from harness.cli.main import COMMANDS, GUARDED
from harness.errors import UsageError
from harness.report.text import columns, say, say_json, say_wrapped

EXAMPLE = "init\ninit skills/my-skill --adapter claude-code\ninit --ci --source ./vendor/eval-harness"


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("skills", nargs="*", metavar="SKILL", help="a skill's folder or name, to draft definitions for")
    add("--adapter", metavar="NAME", help="the agent to put in new settings and a new workflow")
    add("--ci", action="store_true", help="write .github/workflows/evals.yml")
    add("--source", metavar="URL", help="with --ci: the git URL or path that CI installs eval-harness from")
    options.add(parser, "--json")


def run(args: Namespace) -> int:
    if args.source and not args.ci:
        raise UsageError("--source is for the workflow. Add --ci.")
    source = workflow.checked_source(args.source) if args.source else workflow.installed_source()
    settings = options.settings_of(args)
    ci = workflow.Request(source, args.adapter and settings.adapter) if args.ci else None
    files, notes = initialize(settings, args.skills, (*COMMANDS, *GUARDED), ci)
    if args.json:
        say_json({"root": str(settings.root), "files": files, "notes": notes})
    else:
        say("\n".join(columns([(action, shown) for shown, action in files.items()])))
        say_wrapped("\n".join(["", *notes, _next_step()]))
    return 0


def _next_step() -> str:
    """What to run next. `uv tool` and pipx leave doit off PATH, and another doit cannot import the graph."""
    doit = shutil.which("doit")
    ours = doit and Path(doit).resolve().parent == Path(sysconfig.get_path("scripts")).resolve()
    run = "doit" if ours else "eval-harness run"
    return f"Next: `eval-harness list` shows what a run would cost, and `{run}` runs it."
