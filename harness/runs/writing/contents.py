"""Adding one definition's files and lines to a run folder. Nothing that is there is ever replaced."""

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.files import encode, write_atomic
from harness.graph.plan import Result
from harness.runs.details import ActivationLine, Details, TrialPlace, file_word, output_name
from harness.runs.files import RunFiles, to_line
from harness.runs.folder import RunFolder
from harness.runs.recording import activation_lines, make_details
from harness.scoring.row import Row
from harness.scoring.values import Value
from harness.suite.model import Definition, Entry
from harness.suite.settings import Settings

ACTIVATION_FILES = {"activation.jsonl": True, "activation-unscored.jsonl": False}  # whether decided


class FolderItem(NamedTuple):
    """All that a run folder keeps of one definition."""

    entry: Entry
    row: Row
    details: Details | None
    outputs: Mapping[TrialPlace, bytes]
    activation: Sequence[ActivationLine]


class Carried(NamedTuple):
    entry: Definition
    row: Row  # as the new folder has it
    activation: Sequence[ActivationLine]
    source: RunFolder
    recorded: Row

    def item(self) -> FolderItem:
        """What the new folder keeps of it. Outputs are read only now, so only if a folder is written."""
        run = self.source
        if details := run.details(self.recorded):
            today = {name: getattr(self.entry, name) for name in ("name", "file", "known_gap")}
            definition = details.definition.updated(**today, tags=list(self.entry.tags))
            details = details.model_copy(update={"definition": definition})
            details = details.model_copy(update={"compared": []}) if details.compared else details
        read = {trial.place: run.output_or_none(trial.output) for trial in run.trials(self.recorded)}
        outputs = {place: data for place, data in read.items() if data is not None}
        return FolderItem(self.entry, self.row, details, outputs, self.activation)


def item_of(result: Result) -> FolderItem:
    samples = [outcome.sample for outcome in (*result.scored, *result.decisions, *result.compared)]
    answers = {TrialPlace(*one[:3]): one.trial.load()[0].answer for one in samples if one.trial}
    outputs = {place: encode(answer + "\n") for place, answer in answers.items()}
    made = make_details(result) if samples else None
    return FolderItem(result.plan.entry, result.row, made, outputs, list(activation_lines(result)))


def _append(path: Path, lines: Iterable[Value]) -> None:
    """Add lines to a file. A torn last line is ended first, so that it spoils only itself."""
    data = b"".join(map(to_line, lines))
    with open(path, "a+b") as file:
        if data and file.seek(0, os.SEEK_END):
            file.seek(-1, os.SEEK_END)
            data = data if file.read(1) == b"\n" else b"\n" + data
        file.write(data)


class Contents:
    """Adds items to a folder. `taken` are the names of its rows, whose outputs no new row may seem to own."""

    def __init__(self, path: Path, settings: Settings, taken: Iterable[str] = ()) -> None:
        self._path, self._settings = path, settings
        self._names = {file_word(name).lower() for name in taken}
        # Scripts count the lines of activation.jsonl, and an attempt that ended in ERROR left some there.
        self._earlier = {to_line(line) for file in ACTIVATION_FILES for line in RunFiles(path).lines(file)}

    def add(self, item: FolderItem) -> None:
        if isinstance(item.entry, Definition):
            self._add_source(item.entry)
        name = self._add_outputs(item) if item.outputs else item.entry.name
        if item.details:
            trials = {
                field: [
                    t.model_copy(update={"output": output_name(name, t.place)}) if t.key else t for t in own
                ]
                for field in ("trials", "compared")
                if (own := getattr(item.details, field))
            }
            _append(self._path / "details.jsonl", [item.details.model_copy(update=trials)])
        if item.entry.kind == "activation":
            new = [line for line in item.activation if to_line(line) not in self._earlier]
            for file, decided in ACTIVATION_FILES.items():
                _append(self._path / file, [line for line in new if bool(line.result) == decided])
        _append(self._path / "scores.jsonl", [item.row])  # last, so that a row's files are there if it is

    def _add_source(self, definition: Definition) -> None:
        if definition.path.is_relative_to(self._settings.definitions):
            path = self._path / "definitions" / definition.path.relative_to(self._settings.definitions)
        else:
            path = self._path / "definitions" / (file_word(definition.id) + definition.path.suffix)
        later = (path.with_name(f"{path.stem}.{n}{path.suffix}") for n in itertools.count(2))
        path = next(free for free in itertools.chain([path], later) if _can_hold(free, definition.source))
        if not path.exists():
            write_atomic(path, definition.source)

    def _add_outputs(self, item: FolderItem) -> str:
        """Write the outputs under the first name that leaves every earlier one as it is, and give that name."""
        entry = item.entry
        names = [entry.name] if entry.id == entry.name else [entry.name, f"{entry.name}.{entry.id}"]
        for name in itertools.chain(names, (f"{entry.name}.{n}" for n in itertools.count(2))):
            files = {self._path / output_name(name, place): data for place, data in item.outputs.items()}
            if file_word(name).lower() not in self._names and all(map(_can_hold, files, files.values())):
                break
        self._names.add(file_word(name).lower())
        (self._path / "outputs").mkdir(exist_ok=True)
        for path, data in files.items():
            if not path.exists():
                path.write_bytes(data)
        return name


def _can_hold(path: Path, data: bytes) -> bool:
    return not os.path.lexists(path) or (path.is_file() and path.read_bytes() == data)
