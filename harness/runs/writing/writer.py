"""Writing a run folder. Rows are added as verdicts land, so a killed run leaves one that can be resumed."""

import contextlib
import itertools
import json
import os
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.errors import UsageError
from harness.files import encode, remove, write_atomic
from harness.graph.plan import Result
from harness.graph.session import Listener
from harness.runs.details import activation_lines
from harness.runs.files import to_line
from harness.runs.folder import LATEST, RunFolder, latest_run
from harness.runs.meta import Meta
from harness.runs.writing.contents import ACTIVATION_FILES, Contents, item_of
from harness.runs.writing.meta import activation_summary, current_commit
from harness.scoring.row import Fields, Row
from harness.store.locks import Lock
from harness.store.records import Damaged
from harness.suite.model import Definition, Entry
from harness.suite.settings import CACHE, Settings

if TYPE_CHECKING:  # a plain run has no use for all that decides what is carried
    from harness.runs.drift.carry import Carried

# The fields of a run's meta.json, from its rows, or from None while it goes on.
Describe = Callable[[Sequence[Row] | None], Fields]


def timestamp(seconds: float | None = None) -> str:
    return time.strftime("%Y-%m-%dT%H-%M-%SZ", time.gmtime(seconds))


def write_json(path: Path, value: Any) -> None:
    write_atomic(path, encode(json.dumps(value, indent=2, ensure_ascii=False) + "\n"))


def write_meta(path: Path, fields: Fields, entries: Sequence[Entry]) -> None:
    """Write the meta of a run of `entries`, with what the reader needs to know of their SKIP rows."""
    meta = Meta(**fields)
    if needed := {one.id: one.adapters for one in entries if isinstance(one, Definition) and one.adapters}:
        meta = meta.updated(needed_adapters=needed)
    write_json(path, meta.to_json())


def claim_timestamp(folder: Path, kind: str) -> str:
    """Create meta-KIND-<ts>.json. A second one within a second takes the next, so names still sort by age."""
    seconds = time.time()
    while True:
        with contextlib.suppress(FileExistsError):
            (folder / f"meta-{kind}-{timestamp(seconds)}.json").touch(exist_ok=False)
            return timestamp(seconds)
        seconds += 1


def folder_lock(settings: Settings, folder: Path) -> Lock:
    """The lock that is held by whatever adds rows to the folder."""
    return Lock(settings.results / CACHE / "writing" / folder.name)


class Writer(Listener):
    """Keeps a run's rows in a folder. The store is what matters, so a failure here stops no paid work."""

    path: Path | None = None
    failure: str | None = None
    first_number = 1  # of a new folder among those of its second; shards start together, and are merged later

    def finish(self) -> Path | None:
        """The folder that holds this run's rows."""
        raise NotImplementedError

    def _guarded(self, step: Callable[[], None]) -> None:
        try:
            if not self.failure:
                step()
        except (OSError, Damaged) as error:
            self.failure = f"the run folder could not be written: {error}."


class RunWriter(Writer):
    """Writes a new folder, but only once the run is known to differ from the latest, or is about to pay."""

    def __init__(
        self,
        settings: Settings,
        entries: Sequence[Entry],
        describe: Describe,
        carried: Sequence["Carried"] = (),
    ) -> None:
        self._settings, self._entries, self._describe = settings, entries, describe
        self._carried = {one.entry.id: one for one in carried}
        self._results: dict[str, Result] = {}
        self._opened: Fields = {}
        self._previous: RunFolder | None = None
        self._previous_lines: set[bytes] = set()
        with contextlib.suppress(UsageError):
            self._previous = latest_run(settings.results)
            if self._previous and self._previous.meta.finished:
                self._previous_lines = set(
                    encode(self._previous.text("scores.jsonl")).splitlines(keepends=True)
                )

    def paying(self) -> None:
        self._guarded(self._open)

    def concluded(self, result: Result) -> None:
        self._results[result.plan.entry.id] = result
        if self.path:
            self._guarded(lambda: self._contents.add(item_of(result)))
        elif self._differs(result.row):
            self._guarded(self._open)

    def finish(self) -> Path | None:
        """A new folder, or the latest if it holds the same rows."""
        if any(self._differs(one.row) for one in self._carried.values()):
            self._guarded(self._open)
        if self.path is None and not self.failure:
            return self._previous.path if self._previous else None
        self._guarded(self._close)
        return None if self.failure else self.path

    def _differs(self, row: Row) -> bool:
        return len(self._previous_lines) != len(self._entries) or to_line(row) not in self._previous_lines

    def _open(self) -> None:
        if self.path:
            return
        results, moment = self._settings.results, timestamp()
        results.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(self.first_number):
            path = results / (f"{moment}-{number}" if number > 1 else moment)
            with contextlib.suppress(FileExistsError):
                path.mkdir()
                break
        self.path, self._contents = path, Contents(path, self._settings)
        self._lock = folder_lock(self._settings, path)
        self._lock.acquire()
        self._opened = {"run": path.name, "timestamp": moment, "commit": current_commit(self._settings.root)}
        (path / "outputs").mkdir()
        write_meta(path / "meta.json", self._opened | self._describe(None), self._entries)
        (path / "scores.jsonl").touch()
        point_latest(path)
        for one in self._carried.values():
            self._contents.add(one.item())
        for result in self._results.values():
            self._contents.add(item_of(result))

    def _close(self) -> None:
        assert self.path
        parts = [self._carried.get(entry.id) or self._results[entry.id] for entry in self._entries]
        rows = [part.row for part in parts]
        if self._previous and set(map(to_line, rows)) == self._previous_lines:
            point_latest(self._previous.path)
            remove(self.path)
            self.path = self._previous.path
        else:
            # Verdicts landed in the order that they finished; the folder should not depend on `-n`.
            write_atomic(self.path / "scores.jsonl", b"".join(map(to_line, rows)))
            if any(entry.kind == "activation" for entry in self._entries):
                self._close_activation(self.path, parts)
            write_meta(self.path / "meta.json", self._opened | self._describe(rows), self._entries)
            point_latest(self.path)
        self._lock.release()

    def _close_activation(self, path: Path, parts: Sequence["Carried | Result"]) -> None:
        lines = [
            line
            for part in parts
            for line in (activation_lines(part) if isinstance(part, Result) else part.activation)
        ]
        for name, decided in ACTIVATION_FILES.items():
            write_atomic(path / name, b"".join(to_line(x) for x in lines if bool(x.result) == decided))
        about = {"timestamp": self._opened["timestamp"], "tool": self._settings.adapter}
        write_json(path / "summary.json", about | activation_summary(lines))


def point_latest(run: Path) -> None:
    """Make `latest` lead to this run. Where links cannot be made it is a copy, whose meta.json names the run."""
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


def refresh_latest(run: Path) -> None:
    """Renew a `latest` that is a copy of this run, after the run has grown."""
    latest = run.with_name(LATEST)
    if latest.is_dir() and not latest.is_symlink() and RunFolder(latest).meta.run == run.name:
        point_latest(run)
