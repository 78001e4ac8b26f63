"""Writing a run folder. Rows are added as verdicts land, so a killed run leaves one that can be resumed."""

import contextlib
import itertools
import json
import os
import shutil
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from harness.errors import UsageError
from harness.files import encode, remove, write_atomic
from harness.graph.plan import Result
from harness.graph.session import Listener
from harness.runs.details import ActivationLine
from harness.runs.files import timestamp, to_line
from harness.runs.folder import LATEST, RunFolder, latest_run
from harness.runs.git import current_commit
from harness.runs.recording import activation_lines, make_details
from harness.runs.writing.contents import ACTIVATION_FILES, Carried, Contents, item_of
from harness.runs.writing.meta import activation_summary
from harness.scoring.row import Fields, Row
from harness.store.locks import Lock
from harness.store.records import Damaged
from harness.suite.model import Definition, Entry
from harness.suite.settings import CACHE, Settings

# The fields of a run's meta.json, from its rows, or from None while it goes on.
Describe = Callable[[Sequence[Row] | None], Fields]


def write_json(path: Path, value: Any) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False, default=lambda one: one.to_json())
    write_atomic(path, encode(text + "\n"))


def write_lines(path: Path, lines: Iterable[Any]) -> None:
    write_atomic(path, b"".join(map(to_line, lines)))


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

    def __init__(self, settings: Settings, entries: Sequence[Entry], describe: Describe) -> None:
        self._settings, self._entries, self._describe = settings, entries, describe
        self._results: dict[str, Result] = {}  # by id
        self._opened: Fields = {}  # the first fields of its meta
        self._locks = contextlib.ExitStack()

    def finish(self) -> Path | None:
        """Complete the folder that holds this run's rows, and return it."""
        self._guarded(self._complete)
        self.close()
        return None if self.failure else self.path

    def close(self) -> None:
        """Let go of the folder, complete or not, so that this process can resume it."""
        self._locks.close()

    def _complete(self) -> None:
        raise NotImplementedError

    def _guarded(self, step: Callable[[], object]) -> None:
        try:
            if not self.failure:
                step()
        except (OSError, Damaged) as error:
            self.failure = f"the run folder could not be written: {error}."

    def _write_meta(self, path: Path, rows: Sequence[Row] | None) -> None:
        meta = self._opened | self._describe(rows)
        if rows is None:
            meta["rows"] = [[entry.id, self._settings.adapter] for entry in self._entries]
        if scoped := [entry for entry in self._entries if isinstance(entry, Definition) and entry.adapters]:
            meta["needed_adapters"] = {one.id: one.adapters for one in scoped}  # for a reader of SKIP rows
        write_json(path, meta)

    def _write_summary(self, path: Path, lines: Sequence[ActivationLine]) -> None:
        about = {"timestamp": self._opened["timestamp"], "tool": self._settings.adapter}
        write_json(path, about | activation_summary(lines))


class RunWriter(Writer):
    """Writes a new folder, but only once the run is known to differ from the latest, or is about to pay."""

    def __init__(
        self,
        settings: Settings,
        entries: Sequence[Entry],
        describe: Describe,
        carried: Sequence[Carried] = (),
    ) -> None:
        super().__init__(settings, entries, describe)
        self._carried = {one.entry.id: one for one in carried}
        self._latest: Path | None = None
        self._latest_lines: set[bytes] = set()
        with contextlib.suppress(UsageError):
            if (run := latest_run(settings.results)) and run.meta.finished:
                self._latest = run.path
                self._latest_lines = set(encode(run.text("scores.jsonl")).splitlines(keepends=True))

    def paying(self) -> None:
        self._guarded(self._open)

    def concluded(self, result: Result) -> None:
        self._results[result.plan.entry.id] = result
        if self.path:
            self._guarded(lambda: self._contents.add(item_of(result)))
        elif len(self._latest_lines) != len(self._entries) or to_line(result.row) not in self._latest_lines:
            self._guarded(self._open)

    def _open(self) -> Path:
        if self.path:
            return self.path
        results, moment = self._settings.results, timestamp()
        results.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(self.first_number):
            path = results / (f"{moment}-{number}" if number > 1 else moment)
            with contextlib.suppress(FileExistsError):
                path.mkdir()
                break
        self.path, self._contents = path, Contents(path, self._settings)
        lock = folder_lock(self._settings, path)
        lock.acquire()
        self._locks.callback(lock.release)
        self._opened = {"run": path.name, "timestamp": moment, "commit": current_commit(self._settings.root)}
        (path / "outputs").mkdir()
        self._write_meta(path / "meta.json", None)
        (path / "scores.jsonl").touch()
        point_latest(path)
        for one in self._carried.values():
            self._contents.add(one.item())
        for result in self._results.values():
            self._contents.add(item_of(result))
        return path

    def _complete(self) -> None:
        parts = [self._carried.get(entry.id) or self._results[entry.id] for entry in self._entries]
        rows = [part.row for part in parts]
        is_repeat = set(map(to_line, rows)) == self._latest_lines
        if self._latest and is_repeat and self._is_all_in(self._latest):  # it stands for this run
            if self.path:
                point_latest(self._latest)
                remove(self.path)
            self.path = self._latest
            return
        path = self._open()
        # Verdicts landed in the order that they finished; the folder should not depend on `-n`.
        write_lines(path / "scores.jsonl", rows)
        if any(entry.kind == "activation" for entry in self._entries):
            each = (activation_lines(part) if isinstance(part, Result) else part.activation for part in parts)
            lines = list(itertools.chain(*each))
            for name, decided in ACTIVATION_FILES.items():
                write_lines(path / name, (line for line in lines if bool(line.result) == decided))
            self._write_summary(path / "summary.json", lines)
        self._write_meta(path / "meta.json", rows)
        point_latest(path)

    def _is_all_in(self, folder: Path) -> bool:
        """Whether a folder with the same rows also names this run's records, which `export` and `gc` go by.

        The same row can rest on other records after a call, and always if it is a shard's or counts votes.
        """
        doubted = [
            result
            for result in self._results.values()
            if result.scored or result.decisions
            if self.path or result.row.skipped_for == "shard" or result.row.plugin_eval
        ]
        if not doubted:
            return True
        from harness.runs.references import named_records, records_in

        named = named_records(RunFolder(folder))
        return all(records_in(to_line(make_details(result)).decode()) <= named for result in doubted)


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
