"""How a run stands to earlier ones. The modes that build on one are in `earlier`, and are imported on use."""

import contextlib
from collections.abc import Iterator, Sequence

from harness.graph.session import Session
from harness.runs.details import ActivationLine
from harness.runs.writing.writer import Describe, RunWriter, Writer
from harness.scoring.row import Row
from harness.suite.model import Entry


class RunMode:
    """A run that takes nothing from another. The other modes build on it."""

    def __init__(self, session: Session, entries: Sequence[Entry]) -> None:
        self.session, self.settings, self.entries = session, session.project.settings, entries

    def preview(self) -> Sequence[Entry]:
        """The definitions that are sure to run, found without hashing or writing."""
        return self.entries

    @contextlib.contextmanager
    def begun(self) -> Iterator[Sequence[Entry]]:
        """The definitions that are to run."""
        yield self.entries

    def writer(self, describe: Describe) -> Writer:
        return RunWriter(self.settings, self.entries, describe)

    def rows(self, fresh: Sequence[Row]) -> Sequence[Row]:
        """All the rows that the summary and the exit code cover, given those of the definitions that ran."""
        return fresh

    def activation(self, fresh: Sequence[Row]) -> list[ActivationLine]:
        """The activation lines of the rows that are not `fresh`."""
        return []
