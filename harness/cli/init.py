"""Set a repository up so that the stock `doit` runs its evals. It only adds, and can be run again.

With a skill, also draft a judged and an activation definition. With --ci, also write a GitHub Actions workflow.
"""

import shutil
import sysconfig
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path

from harness.authoring import doit_tables, drafts, project_files, workflow
from harness.authoring.steps import Step, carry_out
from harness.cli import options
from harness.errors import UsageError
from harness.report.text import columns, say, say_json, say_wrapped
from harness.suite.definitions import Library
from harness.suite.settings import Settings, load_settings

EXAMPLE = "init\ninit skills/my-skill --adapter claude-code\ninit --ci --source ./vendor/eval-harness"


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("skills", nargs="*", metavar="SKILL", help="a skill's folder or name, to draft definitions for")
    add("--adapter", metavar="NAME", help="the agent to put in new settings and a new workflow")
    add("--ci", action="store_true", help="write .github/workflows/evals.yml")
    add("--source", metavar="URL", help="with --ci: the git URL or path that CI installs eval-harness from")
    options.add_json(parser)


def run(args: Namespace) -> int:
    if args.source and not args.ci:
        raise UsageError("--source is for the workflow. Add --ci.")
    source = workflow.checked_source(args.source) if args.source else workflow.installed_source()
    before = options.settings_of(args)
    library = Library(project_files.as_laid_out(before))
    skills = [drafts.find_skill(word, library) for word in args.skills]

    done = _apply([project_files.settings_step(before, library.settings, skills)])
    settings = load_settings(before.root)
    done += _apply(
        [project_files.dodo_step(settings), doit_tables.step(settings), project_files.ignore_step(settings)]
    )
    for skill in skills:
        done += _apply(drafts.steps(skill, settings))
    if args.ci:
        done += _apply([workflow.step(settings, source, args.adapter and before.adapter)])
    _tell(args, settings, done)
    return 0


def _apply(steps: Iterable[Step]) -> list[tuple[Step, str]]:
    return [(step, carry_out(step)) for step in steps]


def _tell(args: Namespace, settings: Settings, done: list[tuple[Step, str]]) -> None:
    files: dict[str, str] = {}
    for step, action in done:
        if files.get(shown := settings.shown(step.path), "kept") == "kept":
            files[shown] = action
    notes = [note for step, _ in done for note in step.notes]
    if args.json:
        say_json({"root": str(settings.root), "files": files, "notes": notes})
        return
    say("\n".join(columns([(action, shown) for shown, action in files.items()])))
    say_wrapped("\n".join(["", *notes, _next_step()]))


def _next_step() -> str:
    """`uv tool` and pipx leave doit off PATH, and one from elsewhere cannot import the graph."""
    doit = shutil.which("doit")
    ours = doit and Path(doit).resolve().parent == Path(sysconfig.get_path("scripts")).resolve()
    run = "doit" if ours else "eval-harness run"
    return f"Next: `eval-harness list` shows what a run would cost, and `{run}` runs it."
