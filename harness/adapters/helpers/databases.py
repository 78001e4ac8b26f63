"""Reading the SQLite database in which a CLI keeps a call's conversation, perhaps while it still runs."""

import contextlib
import sqlite3
from pathlib import Path

from harness.trace.fields import Record
from harness.trace.tree import TraceError

_JOURNAL_MODE, _WRITE_AHEAD = 18, b"\x02"  # in the file's header


def read_tables(path: Path, *names: str, finished: bool) -> list[list[Record]]:
    """The rows of each table in the order written, all as of one moment. Empty while it is set up."""
    empty: list[list[Record]] = [[] for _ in names]
    try:
        with path.open("rb") as file:
            shareable = file.read(_JOURNAL_MODE + 1)[_JOURNAL_MODE:] == _WRITE_AHEAD
    except OSError:
        return empty
    if not finished and not shareable:
        return empty  # our read lock would make the CLI's own start fail
    try:
        with contextlib.closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            database.text_factory = lambda data: data.decode("utf-8", "replace")
            database.execute("BEGIN")
            cursors = (database.execute(f"SELECT * FROM {name} ORDER BY rowid") for name in names)
            return [list(map(dict, rows)) for rows in cursors]
    except sqlite3.Error as error:
        if not finished and "no such table" in str(error):
            return empty
        raise TraceError(f"{path.name} cannot be read: {error}") from None
