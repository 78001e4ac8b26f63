"""The paid part of `init --draft`: one call of the writer for each skill."""

import sys
from argparse import Namespace
from typing import Any

from harness.authoring.drafts import find_skill
from harness.cli import options
from harness.cli.paying import Payer, paying
from harness.errors import HarnessError
from harness.experiments.drafting import Drafting
from harness.graph.project import Project
from harness.report import text


def show_cost(args: Namespace) -> int:
    project = Project(options.settings_of(args))
    with paying(args, project) as payer:
        owed = _announced(payer, _draftings(args, project))
    if args.json:
        text.say_json({"dry_run": True, "writer_calls": owed})
    return 0


def write_drafts(args: Namespace, files: dict[str, str], notes: list[str]) -> tuple[dict[str, Any], bool]:
    """Draft, and add what was done to `files` and `notes`. Returns the calls, and whether every reply was of use."""
    project, is_whole = Project(options.settings_of(args)), True
    with paying(args, project) as payer:
        if _announced(payer, draftings := _draftings(args, project)):
            payer.confirm([])
            payer.require_writer()
        for drafting in draftings:
            try:
                edits = drafting.edits(payer.write)
            except HarnessError as error:
                project.cancellation.check()
                text.say(f"error: {drafting.drafts[0].path.stem} was not drafted: {error}", sys.stderr)
                edits, is_whole = [], False
            for edit in edits:
                files[project.settings.shown(edit.path)] = edit.apply().replace("added to", "wrote")
                notes += edit.notes
    payer.screen.calls(calls := payer.session.calls())
    return calls.to_json(), is_whole


def _draftings(args: Namespace, project: Project) -> list[Drafting]:
    """One for each skill, however often it is named."""
    library = project.suite.library
    # Before a project is set up, its skills may lie outside the folders that it will have.
    skills = (
        library.skills.named(word) if args.dry_run else find_skill(word, library) for word in args.skills
    )
    every = (Drafting(project, skill, f"draft{number}") for number, skill in enumerate(skills))
    return list({one.drafts: one for one in every}.values())


def _announced(payer: Payer, draftings: list[Drafting]) -> int:
    """Show what the drafts cost, and return the number of calls."""
    owed = [one.node for one in draftings if one.is_owed]
    payer.screen.note(f"Drafting takes {payer.cost(owed)}.")
    return len(owed)
