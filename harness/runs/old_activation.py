"""TRANSITIONAL: RunFolder.has_rows."""

from harness.runs.folder import RunFolder
from harness.scoring.row import Row


def rows_of(run: RunFolder) -> list[Row]:
    return RunFolder(run.path, lenient=True).rows
