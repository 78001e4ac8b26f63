"""Pack a run into a .tar.gz, with the trials and judgments that it rests on.

The machine that imports it pays for none of them, and does not need the agent.
"""

import contextlib
import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.cli import options
from harness.errors import UsageError
from harness.graph.project import Project
from harness.report.text import count, warn
from harness.runs.bundles.bundle import BundleError
from harness.runs.bundles.exporting import Packed, Scrubber, export_run
from harness.runs.folder import find_run
from harness.store.locks import in_use

EXAMPLE = "export latest\nexport 2026-03-01T09-30-00Z baseline.tar.gz"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("run", nargs="?", metavar="RUN", help="a run folder or its name (default: latest)")
    parser.add_argument("file", nargs="?", metavar="FILE", help="where to write (default: RUN.tar.gz)")
    parser.add_argument("--force", action="store_true", help="replace FILE if it exists")
    options.add(parser, "--json")


def run(args: Namespace) -> int:
    project = Project(options.settings_of(args))
    settings, store = project.settings, project.store
    found = find_run(settings.results, args.run)
    file = Path(args.file or ".")
    if file.is_dir() or (args.file or "").endswith(("/", os.sep)):
        file /= f"{found.name}.tar.gz"
    if file.exists() and not (args.force and file.is_file()):
        raise UsageError(f"{file} already exists. Name another file, or replace it with --force.")
    scrubber = Scrubber(settings.root, settings.results, project.redactor)
    try:
        with in_use(store) if store.root.is_dir() else contextlib.nullcontext():
            packed = export_run(found, store, scrubber, file)
    except BundleError as error:
        raise UsageError(f"{found.name} cannot be exported: {error}.") from None
    warnings = _warnings(packed)
    for warning in warnings:
        warn(warning)
    trials = count(packed.records["trials"], "trial")
    judgments = count(packed.records["judgments"] + packed.records["votes"], "judgment")
    document = {"run": found.name, "file": str(file), "records": packed.records, "warnings": warnings}
    options.show(args, document, [f"Exported {found.name} to {file}, with {trials} and {judgments}."])
    return 0


def _warnings(packed: Packed) -> list[str]:
    cases = (
        (packed.missing, "missing from the store or damaged, so the other machine will lack them"),
        (packed.withheld, "left out, because they hold a secret from the environment"),
        (packed.links, "left out, because they are not plain files"),
        (packed.with_paths, "name a folder of this machine, in text that judges or checks read; it stays"),
    )
    return [f"{count(len(found), 'file')} {what} (the first: {found[0]})" for found, what in cases if found]
