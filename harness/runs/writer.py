"""Writing a run folder. Rows are added as verdicts land, so a killed run leaves one that can be resumed."""

import contextlib
import itertools
import json
import os
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from harness.errors import UsageError
from harness.files import encode, remove, write_atomic
from harness.graph.plan import Plan
from harness.graph.results import Result
from harness.graph.session import Listener
from harness.runs.details import activation_lines, details_of, file_word, samples_of
from harness.runs.folder import LATEST, Row, Run, latest_run, to_line
from harness.runs.meta import activation_summary, current_commit
from harness.store.records import Damaged
from harness.suite.model import Definition
from harness.suite.settings import Settings


def timestamp() -> str:
    return time.strftime("%Y-%m-%dT%H-%M-%SZ", time.gmtime())


def write_json(path: Path, value: Any) -> None:
    write_atomic(path, encode(json.dumps(value, indent=2, ensure_ascii=False) + "\n"))


class RunWriter(Listener):
    """The folder is made only once the run is known to differ from the latest, or is about to pay."""

    def __init__(
        self, settings: Settings, plans: Sequence[Plan], describe: Callable[[Sequence[Row] | None], Row]
    ) -> None:
        self._settings, self._plans, self._describe = settings, plans, describe
        self._results: dict[Plan, Result] = {}
        self._names: set[str] = set()
        self._opened: Row = {}
        self.path: Path | None = None
        self.failure: str | None = None
        self._previous: Run | None = None
        self._previous_lines: set[bytes] = set()
        with contextlib.suppress(UsageError):
            self._previous = latest_run(settings.results)
            if self._previous and self._previous.meta.get("finished"):
                self._previous_lines = set(
                    encode(self._previous.text("scores.jsonl")).splitlines(keepends=True)
                )

    def paying(self) -> None:
        self._guarded(self._open)

    def concluded(self, result: Result) -> None:
        self._results[result.plan] = result
        if self.path:
            self._guarded(lambda: self._add(result))
        elif len(self._previous_lines) != len(self._plans) or to_line(result.row) not in self._previous_lines:
            self._guarded(self._open)

    def finish(self) -> Path | None:
        """The folder that holds this run's rows: a new one, or the latest if it holds the same."""
        if self.path is None and not self.failure:
            return self._previous.path if self._previous else None
        self._guarded(self._close)
        return None if self.failure else self.path

    def _guarded(self, step: Callable[[], None]) -> None:
        """The store is what matters: a run folder can be written again from it for nothing."""
        try:
            if not self.failure:
                step()
        except (OSError, Damaged) as error:
            self.failure = f"the run folder could not be written: {error}."

    def _open(self) -> None:
        if self.path:
            return
        results, moment = self._settings.results, timestamp()
        results.mkdir(parents=True, exist_ok=True)
        for path in (results / (moment + f"-{n}" * (n > 1)) for n in itertools.count(1)):
            with contextlib.suppress(FileExistsError):
                path.mkdir()
                break
        self.path = path
        self._opened = {"run": path.name, "timestamp": moment, "commit": current_commit(self._settings.root)}
        (path / "outputs").mkdir()
        write_json(path / "meta.json", self._opened | self._describe(None))
        (path / "scores.jsonl").touch()
        point_latest(path)
        for result in self._results.values():
            self._add(result)

    def _add(self, result: Result) -> None:
        assert self.path
        entry = result.plan.entry
        if isinstance(entry, Definition):
            write_atomic(self.path / "definitions" / self._source_name(entry), entry.source)
        if result.scored or result.decisions:
            name = (
                entry.name if file_word(entry.name).lower() not in self._names else f"{entry.name}.{entry.id}"
            )
            self._names.add(file_word(name).lower())
            details = details_of(result, name)
            for (sample, _), described in zip(samples_of(result), details["trials"], strict=True):
                if trial := sample.trial:
                    (self.path / described["output"]).write_bytes(encode(trial.load()[0].answer + "\n"))
            self._append("details.jsonl", [details])
        if entry.kind == "activation":
            lines = list(activation_lines(result))
            self._append("activation.jsonl", [line for line in lines if line["result"]])
            self._append("activation-unscored.jsonl", [line for line in lines if not line["result"]])
        self._append("scores.jsonl", [result.row])  # last, so that a row's files are there if it is

    def _source_name(self, definition: Definition) -> str:
        if definition.path.is_relative_to(self._settings.definitions):
            return definition.path.relative_to(self._settings.definitions).as_posix()
        return file_word(definition.id) + definition.path.suffix

    def _append(self, name: str, lines: Sequence[Row]) -> None:
        assert self.path
        with open(self.path / name, "ab") as file:
            file.write(b"".join(map(to_line, lines)))

    def _close(self) -> None:
        assert self.path
        results = [self._results[plan] for plan in self._plans]
        rows = [to_line(result.row) for result in results]
        if self._previous and set(rows) == self._previous_lines:
            point_latest(self._previous.path)
            remove(self.path)
            self.path = self._previous.path
            return
        # Verdicts landed in the order that they finished; the folder should not depend on `-n`.
        write_atomic(self.path / "scores.jsonl", b"".join(rows))
        if any(result.plan.entry.kind == "activation" for result in results):
            lines = [line for result in results for line in activation_lines(result)]
            for name, decided in (("activation.jsonl", True), ("activation-unscored.jsonl", False)):
                write_atomic(
                    self.path / name, b"".join(to_line(x) for x in lines if bool(x["result"]) == decided)
                )
            about = {"timestamp": self._opened["timestamp"], "tool": self._settings.adapter}
            write_json(self.path / "summary.json", about | activation_summary(lines))
        write_json(self.path / "meta.json", self._opened | self._describe([result.row for result in results]))
        point_latest(self.path)


def point_latest(run: Path) -> None:
    """Where links cannot be made, `latest` is a copy, whose meta.json names the run."""
    latest, staged = run.with_name(LATEST), run.with_name(f".{LATEST}-{os.urandom(4).hex()}")
    if run == latest:
        return
    try:
        os.symlink(run.name, staged, target_is_directory=True)
    except (OSError, NotImplementedError):
        shutil.copytree(run, staged)
    if not (latest.is_symlink() and staged.is_symlink()) or os.name == "nt":
        remove(latest)
    os.replace(staged, latest)
