"""Write report.html in a run's folder: one page that needs no network. Nothing is run or paid for.

It exits 0 whatever the verdicts are.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.cli import options
from harness.errors import HarnessError, UsageError
from harness.files import encode, writing_atomically
from harness.graph.project import Project
from harness.report import markdown, text
from harness.report.notes import caveats
from harness.runs.folder import find_run
from harness.scoring.row import tally

EXAMPLE = "report\nreport 2026-03-02T09-15-00Z --output site/index.html\nreport --markdown"


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("run", nargs="?", metavar="RUN", help="a run folder, by path or name; the latest by default")
    add("-o", "--output", type=Path, metavar="FILE", help="write the page here instead")
    add("--markdown", action="store_true", help="print a summary for a CI job, and write no page")
    options.add(parser, "--json")


def run(args: Namespace) -> int:
    if args.markdown and (args.output or args.json):
        raise UsageError("--markdown prints a summary and nothing else. Leave out --output and --json.")
    settings = options.settings_of(args)
    found = find_run(settings.results, args.run)
    project = Project(settings)
    found = found.with_definitions(project.suite.entries, lenient=True)
    if args.markdown:
        summary = markdown.summary(found.name, found.rows, caveats(found), finished=found.finished)
        text.say(encode(summary).decode())
        return 0
    from harness.report.page.render import Page

    path = (args.output or found.path / "report.html").absolute()
    page = Page(found, project)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # A user's own file may be a link or a device, so it is written in place.
        with project, open(path, "wb") if args.output else writing_atomically(path) as file:
            notes = page.write(file)
    except OSError as error:
        cause = error.strerror or error
        raise HarnessError(f"cannot write {path}: {cause}. Name another file with --output.") from None
    for note in notes:
        text.warn(note)
    document = {"run": str(found.path), "report": str(path), "summary": tally(found.rows), "notes": notes}
    options.show(args, document, [f"Wrote {settings.shown(path)}", f"Open {path.as_uri()}"])
    return 0
