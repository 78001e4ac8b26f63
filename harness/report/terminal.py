"""A run as it happens: a progress bar and colour at a terminal, plain lines in a pipe or a log."""

import os
import time
from collections.abc import Sequence
from typing import Any, TextIO, cast

from harness.graph.nodes.node import Node
from harness.graph.plan import Result
from harness.graph.session import Calls, Listener
from harness.report import changes, text, verdicts
from harness.report.notes import models
from harness.report.text import count
from harness.scoring.row import Row

_STYLES = {"PASS": "bold green", "FAIL": "bold red", "ERROR": "bold magenta", "SKIP": "dim"}
_HEARTBEAT = 30  # seconds between progress lines in a log


def display(stream: TextIO, *, verdicts_too: bool = True) -> "Plain":
    screen = Rich(stream) if stream.isatty() and os.environ.get("TERM") != "dumb" else Plain(stream)
    screen.verdicts_too = verdicts_too
    return screen


class Plain(Listener):
    """The display for a pipe or a log."""

    verdicts_too = True
    counts_first = True  # off where the first batch of calls says little of the whole

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.total = self.done = 0
        self._warned: set[str] = set()
        self._known_gaps: list[Result] = []
        self._last_word = self._first_done = time.monotonic()

    def planned(self, nodes: Sequence[Node]) -> None:
        if nodes and not self.total and self.counts_first:
            trials = sum(node.role == "agent" for node in nodes)
            self.note(f"To do: {count(trials, 'trial')} and {count(len(nodes) - trials, 'judgment')}.")
        self.total += len(nodes)

    def attempted(self, node: Node) -> None:
        self.done += 1
        self._progress()

    def _progress(self) -> None:
        now = time.monotonic()
        if self.done == 1:  # the first call may have waited for a probe, an install or a download
            self._first_done = now
        elif self.done < self.total and now - self._last_word > _HEARTBEAT:
            self._last_word = now
            left = (now - self._first_done) / (self.done - 1) * max(0, self.total - self.done)
            self.note(f"{self.done} of {self.total} done, about {text.duration(left)} left")

    def concluded(self, result: Result) -> None:
        row = result.row
        if not self.verdicts_too or changes.is_untouched(row) or row.skipped_for == "adapter":
            return
        if verdicts.group_of(row) == "gap":
            self._known_gaps.append(result)  # they are no news, so they come last
        else:
            self._verdict(result)

    def _verdict(self, result: Result) -> None:
        self._headline(result.row)
        if notes := [f"      {note}" for note in verdicts.notes(result)]:
            self.note("\n".join(notes))

    def _headline(self, row: Row) -> None:
        self.note(verdicts.headline(row))

    def warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._warning(message)

    def _warning(self, message: str) -> None:
        text.warn(message)

    def note(self, message: str) -> None:
        text.say(message, self.stream)

    def table(self, rows: Sequence[Row]) -> None:
        if rows:
            self._table(rows)
        if answered := models(rows):
            self.note(answered)

    def _table(self, rows: Sequence[Row]) -> None:
        self.note("\n".join(["", *map("".join, verdicts.table(rows, None)), ""]))

    def calls(self, calls: Calls) -> None:
        self.note(text.calls(calls.made, calls.reused, calls.cost_usd, calls.unpriced))

    def close(self) -> None:
        """End the display of progress, and print the verdicts that were held back."""
        while self._known_gaps:
            self._verdict(self._known_gaps.pop(0))


class _Lasting:
    """A stream that goes on taking text after its terminal has closed."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, words: str) -> None:
        text.write(words, self._stream)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class Rich(Plain):
    """The display for a terminal."""

    def __init__(self, stream: TextIO) -> None:
        from rich import progress
        from rich.console import Console

        super().__init__(stream)
        lasting = cast(TextIO, _Lasting(stream))
        self._console = Console(file=lasting, highlight=False, markup=False, emoji=False)
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("calls,"),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            speed_estimate_period=3600,  # calls can be minutes apart
        )
        self._task = self._bar.add_task("", total=0)

    def planned(self, nodes: Sequence[Node]) -> None:
        super().planned(nodes)
        if nodes:
            self._bar.update(self._task, total=self.total)
            self._bar.start()

    def _progress(self) -> None:
        self._bar.update(self._task, completed=self.done)

    def _print(self, words: str, style: str = "", start: int = 0, end: int | None = None) -> None:
        from rich.text import Text

        line = Text(text.printable(words))
        line.stylize(style, start, end)
        self._console.print(line, soft_wrap=True)

    def _wrapped(self, line: str, indent: int) -> str:
        return text.wrapped(line, text.width_of(self.stream), indent)

    def _headline(self, row: Row) -> None:
        headline = verdicts.headline(row)
        self._print(self._wrapped(headline, 8), _style(row), end=len(headline.split()[0]))

    def _warning(self, message: str) -> None:
        self._print(self._wrapped(f"warning: {message}", 4), "yellow", end=len("warning:"))

    def note(self, message: str) -> None:
        lines = message.split("\n")
        self._print("\n".join(self._wrapped(line, len(line) - len(line.lstrip()) + 2) for line in lines))

    def _table(self, rows: Sequence[Row]) -> None:
        head, *lines = verdicts.table(rows, text.width_of(self.stream))
        self._print("\n" + "".join(head), "bold")
        for row, (name, rest) in zip(rows, lines, strict=True):
            self._print(name + rest, _style(row), len(name), len(name) + len(text.label(row)))
        self._print("")

    def close(self) -> None:
        self._bar.stop()
        super().close()


def _style(row: Row) -> str:
    if row.is_new_failure:
        return _STYLES["FAIL"]
    return "yellow" if row.status == "FAIL" else _STYLES[row.status]
