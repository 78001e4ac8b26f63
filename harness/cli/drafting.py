"""The paid part of `init --draft`: one call of the writer for each skill."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any

from harness.authoring import written_drafts
from harness.authoring.drafts import Draft, drafts_of, find_skill, schema_edits
from harness.authoring.editing import FileEdit
from harness.authoring.written_drafts import Written
from harness.cli import options
from harness.cli.paying import Payer, paying
from harness.errors import HarnessError
from harness.graph.nodes.writing import WritingNode
from harness.graph.project import Project
from harness.report import text

Work = dict[tuple[Draft, Draft], WritingNode[list[Written]]]


def show_cost(args: Namespace) -> int:
    project = Project(options.settings_of(args))
    with paying(args, project) as payer:
        owed = _announced(payer, _work(args, project))
    if args.json:
        text.say_json({"dry_run": True, "writer_calls": owed})
    return 0


def write_drafts(args: Namespace, files: dict[str, str], notes: list[str]) -> tuple[dict[str, Any], bool]:
    """Draft, and add what was done to `files` and `notes`. Returns the calls, and whether every reply was of use."""
    project, is_whole = Project(options.settings_of(args)), True
    with paying(args, project) as payer:
        if _announced(payer, work := _work(args, project)):
            payer.confirm([])
            payer.require_writer()
        for drafts, node in work.items():
            edits = [FileEdit(draft.path, None, [_kept(draft, project)]) for draft in drafts]
            try:
                if _is_wanted(drafts):
                    payer.write(node)
                    edits = list(_edits(drafts, node.value(), project))
            except HarnessError as error:
                project.cancellation.check()
                text.say(f"error: {drafts[0].path.stem} was not drafted: {error}", sys.stderr)
                edits, is_whole = [], False
            for edit in edits:
                files[project.settings.shown(edit.path)] = edit.apply().replace("added to", "wrote")
                notes += edit.notes
    payer.screen.calls(calls := payer.session.calls())
    return calls.to_json(), is_whole


def _work(args: Namespace, project: Project) -> Work:
    library, work = project.suite.library, {}
    for number, word in enumerate(args.skills):
        # Before a project is set up, its skills may lie outside the folders that it will have.
        skill = library.skills.named(word) if args.dry_run else find_skill(word, library)
        drafts = drafts_of(skill, project.suite)
        read = partial(written_drafts.read_reply, skill=skill, drafts=drafts, library=library)
        work[drafts] = WritingNode(
            project, f"draft{number}", written_drafts.question(skill, project.writer), read
        )
    return work


def _is_wanted(drafts: tuple[Draft, Draft]) -> bool:
    return any(draft.is_blank for draft in drafts)


def _announced(payer: Payer, work: Work) -> int:
    """Show what the drafts cost, and return the number of calls."""
    owed = [node for drafts, node in work.items() if _is_wanted(drafts) and not node.is_stored()]
    payer.screen.note(f"Drafting takes {payer.cost(owed)}.")
    return len(owed)


def _edits(drafts: tuple[Draft, Draft], written: list[Written], project: Project) -> Iterator[FileEdit]:
    for draft, one in zip(drafts, written, strict=True):
        if draft.is_blank:  # asked again, since the author may have typed while the writer wrote
            review = (
                f"A model wrote {project.settings.shown(draft.path)}. Review it before you trust a verdict."
            )
            yield FileEdit(draft.path, one.text, [review, *one.notes])
        else:
            yield FileEdit(draft.path, None, [_kept(draft, project)])
    yield from schema_edits(project.settings)


def _kept(draft: Draft, project: Project) -> str:
    return f"{project.settings.shown(draft.path)} is filled in already. Delete it to have it drafted."
