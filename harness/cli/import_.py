"""Take in a bundle, of this harness or the bash harness: its run folder, and its trials and judgments.

Nothing is overwritten. A bundle with any fault is refused whole, with exit 3.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from harness.cli import options
from harness.errors import UsageError
from harness.graph.project import Project
from harness.report.text import count, warn
from harness.runs.bundles.bundle import BundleError
from harness.runs.bundles.importing import Imported, import_bundle

EXAMPLE = "import 2026-03-01T09-30-00Z.tar.gz\nimport laptop.tar.gz --name laptop"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a bundle")
    parser.add_argument("--name", help="the run folder's name here (default: the one it had)")
    options.add(parser, "--json")


def run(args: Namespace) -> int:
    if not args.file.is_file():
        raise UsageError(f"there is no file {args.file}.")
    with Project(options.settings_of(args)) as project:
        try:
            imported = import_bundle(project, args.file, args.name)
        except BundleError as error:
            raise UsageError(f"{args.file} is refused: {error}. Nothing was imported.") from None
    shown, warnings = project.settings.shown(imported.path), list(_warnings(imported))
    for warning in warnings:
        warn(warning)
    trials = count(imported.added["trials"], "trial")
    judgments = count(imported.added["judgments"] + imported.added["votes"], "judgment")
    present = sum(imported.present[kind] for kind in ("trials", "judgments", "votes"))
    more = f"; {present} more were here" if present else ""
    document = {"run": shown, "added": imported.added, "present": imported.present, "warnings": warnings}
    options.show(args, document, [f"Imported {shown}, with {trials} and {judgments}{more}."])
    return 0


def _warnings(imported: Imported) -> Iterator[str]:
    if imported.other_trials:
        yield (
            f"this store has its own attempt at {count(imported.other_trials, 'trial')} of the bundle, "
            "and runs here go on using those"
        )
    if imported.other_pins:
        yield (
            f"this store pins {count(imported.other_pins, 'fixture')} to another commit than the bundle does. "
            "The pins here stay, so runs here do not use the bundle's trials of those fixtures"
        )
