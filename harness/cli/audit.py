"""Test the tests: tasks that cannot tell the conditions apart, checks that ask nothing, and too few trials.

It reads what the store holds for today's definitions, or a run that you name. No agent or judge is called.
Exit 0 whatever it finds, or 2 if a definition is broken.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from harness.analysis.audit import Audit, audit_folder, audit_store
from harness.api.options import Options
from harness.api.request import SuiteRequest, open_run
from harness.cli import options
from harness.cli.signals import checking
from harness.errors import UsageError
from harness.graph.project import Project
from harness.graph.sharing import shared
from harness.report import text
from harness.runs.drift.staleness import survey
from harness.runs.folder import LATEST, is_run, latest_run
from harness.suite.model import Broken
from harness.wording import first_few

EXAMPLE = "audit\naudit path/to/skill --adapter claude-code\naudit latest --json"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="a selection as for `run`, or one RUN")
    options.add(parser, *options.SELECTION[1:], *options.FLAGS, "--json")


def run(args: Namespace) -> int:
    results = options.settings_of(args).results
    runs = [w for w in args.targets if w in (LATEST, "previous") or is_run(Path(w)) or is_run(results / w)]
    if runs and (args.targets[1:] or args.definition or args.tag):
        raise UsageError(f"{runs[0]} is a run, which is audited whole. Leave out the selection, or the run.")
    audit, notes, is_broken = _of_run(args, runs[0]) if runs else _of_store(args)
    notes += [f"{name} is left out: {why.rstrip('.')}." for name, why in audit.left_out.items()]
    if not (audit.audited or audit.left_out):
        notes.append("There is no judged task to audit. Activation definitions are not audited.")
    document = {
        "findings": [finding._asdict() for finding in audit.findings],
        "sensitivity": [one._asdict() for one in audit.sensitivities],
        "audited": audit.audited,
        "notes": notes,
    }
    options.show(args, document, [*_lines(audit), *notes])
    return 2 if is_broken else 0


def _of_store(args: Namespace) -> tuple[Audit, list[str], bool]:
    request: SuiteRequest[Options] = options.open_selection(Options, args)
    project, entries = request.project, request.entries()
    with checking(project, project.suite.entries), shared(project, text.warn, sending=False):
        audit = audit_store(project, entries)
    is_plain = not (request.selects or request.options.portable(project.settings, request.start))
    if (
        is_plain
        and audit.audited
        and not audit.has_scores
        and (latest := latest_run(project.settings.results))
    ):
        audit, notes, _ = _of_run(args, LATEST)
        lack = f"The store has no scores under {project.settings.adapter}"
        return audit, [f"{lack}, so this is the latest run, {latest.name}.", *notes], False
    notes = []
    if audit.unscored:
        lack = f"The store lacks scores under {project.settings.adapter} for {first_few(audit.unscored)}"
        notes.append(f"{lack}, so there may be more to find. Run them, or audit an earlier run: audit latest")
    return audit, notes, any(isinstance(entry, Broken) and entry.kind == "eval" for entry in entries)


def _of_run(args: Namespace, given: str) -> tuple[Audit, list[str], bool]:
    settings = options.settings_of(args)
    run = open_run(settings, given, Path.cwd(), text.warn)
    project = Project(settings, run.skill_folders(settings.root))
    with checking(project, project.suite.entries):
        audit = audit_folder(project, run, execute=True)
    rows = [
        row
        for row in run.with_definitions(project.suite.entries, lenient=True).rows
        if row.id in audit.audited
    ]
    notes = []
    if drifted := [
        one.row.id for one in survey(settings, run, {}, text.warn, rows) if one.state == "drifted"
    ]:
        notes.append(f"The run {run.name} predates a change to {first_few(drifted)}: see `staleness`.")
    if audit.unscored:
        notes.append(f"The run lacks scores for {first_few(audit.unscored)}, so there may be more to find.")
    return audit, notes, False


def _lines(audit: Audit) -> Iterator[str]:
    for name, findings in groupby(audit.findings, lambda finding: finding.id):
        rows = [("  all" if one.task is None else f"  task {one.task}", one.message) for one in findings]
        yield from [name, *text.columns(rows), ""]
    yield f"{text.count(len(audit.findings), 'finding')} in {text.count(len(audit.audited), 'definition')}."
    if effects := sorted(one.smallest_effect for one in audit.sensitivities if one.smallest_effect):
        span = " to ".join(dict.fromkeys(f"{effect:.2f}" for effect in (effects[0], effects[-1])))
        yield f"The smallest effect that a definition would detect 4 times in 5 is {span} points."
