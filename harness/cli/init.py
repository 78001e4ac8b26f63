"""Set a repository up so that the stock `doit` runs its evals. It only adds, and can be run again.

With a skill, also draft a judged and an activation definition. With --ci, also write a GitHub Actions workflow.
With --draft, the writer fills the drafts in, at one call for each skill.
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

EXAMPLE = """init
init skills/my-skill --adapter claude-code
init my-skill --draft
init --ci --source ./vendor/eval-harness"""


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("skills", nargs="*", metavar="SKILL", help="a skill's folder or name, to draft definitions for")
    add("--adapter", metavar="NAME", help="the agent to put in new settings and a new workflow")
    add("--ci", action="store_true", help="write .github/workflows/evals.yml")
    add("--source", metavar="URL", help="with --ci: the git URL or path that CI installs eval-harness from")
    add("--draft", action="store_true", help="have the writer draft the skills' tasks and prompts")
    add("--dry-run", action="store_true", help="with --draft: show the cost and stop")
    add("-y", "--yes", action="store_true", help="with --draft: do not ask before paying")
    options.add(parser, "--json", "--max-calls", "--max-cost", "--epoch")
    parser.set_defaults(workers=1, retry_errors=False)


def run(args: Namespace) -> int:
    if args.source and not args.ci:
        raise UsageError("--source is for the workflow. Add --ci.")
    if args.draft and not args.skills:
        raise UsageError("--draft needs a skill: init SKILL --draft.")
    if not args.draft and (args.dry_run or {args.max_calls, args.max_cost, args.epoch} != {None}):
        raise UsageError("--dry-run, --epoch and a budget are for the writer's calls. Add --draft.")
    if args.dry_run:
        from harness.cli.drafting import show_cost

        return show_cost(args)
    source = workflow.checked_source(args.source) if args.source else workflow.installed_source()
    settings = options.settings_of(args)
    ci = workflow.WorkflowRequest(source, args.adapter and settings.adapter) if args.ci else None
    files, notes = initialize(settings, args.skills, (*COMMANDS, *GUARDED), ci, blanks=not args.draft)
    found: dict[str, object] = {"root": str(settings.root), "files": files, "notes": notes}
    is_whole = True
    if args.draft:
        from harness.cli.drafting import write_drafts  # it brings the engine, which a plain init does without

        found["calls"], is_whole = write_drafts(args, files, notes)
    if args.json:
        say_json(found)
    else:
        say("\n".join(columns([(action, shown) for shown, action in files.items()])))
        say_wrapped("\n".join(["", *notes, *([_next_step()] if is_whole else [])]))
    return 0 if is_whole else 2


def _next_step() -> str:
    """What to run next. `uv tool` and pipx leave doit off PATH, and another doit cannot import the graph."""
    doit = shutil.which("doit")
    ours = doit and Path(doit).resolve().parent == Path(sysconfig.get_path("scripts")).resolve()
    run = "doit" if ours else "eval-harness run"
    return f"Next: `eval-harness list` shows what a run would cost, and `{run}` runs it."
