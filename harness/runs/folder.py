"""The reader of run folders, ours and the bash harness's, and finding the one that a user means."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import get_args

from pydantic import ValidationError

from harness.errors import UsageError, suggest
from harness.graph.identity import VERSION
from harness.runs.details import ActivationLine, Adaptive, Details, RecordedTask, RecordedTrial
from harness.runs.files import RunFiles
from harness.runs.legacy import lines as legacy_lines
from harness.runs.legacy import rows as legacy_rows
from harness.runs.meta import FORMAT, Meta
from harness.scoring.row import Fields, Row, Status
from harness.store.records import refuse_newer
from harness.suite.model import Definition, Entry
from harness.suite.settings import ALIASES
from harness.workspace.fixtures import is_commit

LATEST, _PREVIOUS = "latest", "previous"


class RunFolder(RunFiles):
    """What a run recorded, in one shape whichever harness wrote it. Its files are checked, not trusted.

    `entries` are today's definitions, which give old rows their ids and gates. A malformed row or line of
    details is a UsageError. Read `lenient`ly, as for a report, such a row is an ERROR and such a line is done
    without; every other row has the same verdict either way.
    """

    def __init__(self, path: Path, entries: Sequence[Entry] = (), *, lenient: bool = False) -> None:
        super().__init__(path)
        self.entries, self._lenient = entries, lenient
        self._definitions = {entry.id: entry for entry in entries if isinstance(entry, Definition)}
        self._details: dict[tuple[str, str], Details] = {}

    def with_definitions(self, entries: Sequence[Entry], *, lenient: bool = False) -> "RunFolder":
        """This folder, read afresh with today's definitions."""
        return RunFolder(self.path, entries, lenient=lenient)

    @cached_property
    def meta(self) -> Meta:
        try:
            given = legacy_lines.loads(self.text("meta.json") or "{}")
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{self.path / 'meta.json'} is not valid JSON: {error}.") from None
        given = given if isinstance(given, dict) else {}
        refuse_newer(given.get("format"), FORMAT, f"the run {self.name}")
        return Meta.read(given)

    @cached_property
    def resumes(self) -> list[Meta]:
        """Each meta-resume-TIME.json, oldest first."""
        return [Meta.read(self.document(path.name)) for path in sorted(self.path.glob("meta-resume-*.json"))]

    @property
    def starts(self) -> list[Meta]:
        """The meta of the run, and then of each resume."""
        return [self.meta, *self.resumes]

    @property
    def finished(self) -> bool:
        """Whether the run, or its last resume, came to its end with every row that a killed one set out to make."""
        starts = self.starts
        owed = {name for meta in starts if meta.finished is False for key in meta.rows for name in key[:1]}
        return starts[-1].finished is not False and (not owed or owed <= {row.id for row in self.rows})

    def warn_if_unfinished(self, warn: Callable[[str], None]) -> None:
        if not self.finished:
            warn(f"{self.name} was stopped or is still going, so it may lack rows")

    @property
    def fixture_commits(self) -> dict[str, str]:
        pins = (pin for meta in self.starts for pin in meta.fixture_commits.items())
        return {key: commit for key, commit in pins if isinstance(commit, str) and is_commit(commit)}

    def skill_folders(self, root: Path) -> list[Path]:
        """The folders of skills that the run or a resume of it named, where the project still has them."""
        named = (name for meta in self.starts for name in meta.config.skill_folders)
        return [root / name for name in named if (root / name).is_dir()]

    @cached_property
    def rows(self) -> list[Row]:
        """The rows that count: where a resume appended a second one for an id and adapter, the last."""
        written = list({join_key(line): line for line in self.lines("scores.jsonl")}.values())
        if self._old_activation:
            written += legacy_lines.activation_rows(self._old_activation, self.document("summary.json"))
        ids = {entry.name: entry.id for entry in reversed(self.entries)}
        return last_of_each(self._row(given, ids) for given in written)

    def _row(self, given: Fields, ids: dict[str, str]) -> Row:
        fields = legacy_rows.completed(given, self.meta, ids)
        try:
            recorded = Row.read(fields)
        except ValidationError as error:
            return self._malformed(fields, join_key(given)[0], error)
        if not recorded.is_legacy:
            return recorded
        row = legacy_rows.without_zeros(recorded, self.definition(recorded))
        return legacy_rows.annotated(row, recorded) if self._lenient else row

    def _malformed(self, fields: Fields, name: str, error: ValidationError) -> Row:
        status, where = fields.get("status"), error.errors()[0]["loc"]
        wrong = "status" if status not in get_args(Status) else where[0] if where else "field name"
        fault = f'has no valid "{wrong}"'
        if not self._lenient:
            raise UsageError(f'{self.path / "scores.jsonl"}: the row "{name}" {fault}.') from None
        if wrong == "status":
            fault = f'has no known status ("{status if isinstance(status, str) else ""}")'
        about = {"id": "unnamed", "name": "unnamed", "adapter": "unknown", "kind": "eval"}
        about |= {key: fields[key] for key in about if isinstance(fields[key], str)}
        return Row.bare(**about, status="ERROR", reason=f"the row {fault}")

    def definition(self, row: Row) -> Definition | None:
        """Today's definition for a row, if there is one and it is not broken."""
        if not row.synthesised:
            return self._definitions.get(row.id)
        today = self._definitions.values()
        return next((one for one in today if one.kind == "activation" and one.skill == row.skill), None)

    def known_gap(self, row: Row) -> str | None:
        """The row's known gap. The bash harness recorded none, so for its rows it is today's."""
        today = None if row.has("known_gap") else self.definition(row)
        return today.known_gap if today else row.known_gap

    def meta_of(self, row: Row) -> Meta:
        """The meta of the run, or of the resume that measured this row."""
        return next((meta for meta in reversed(self.resumes) if list(row.key) in meta.rows), self.meta)

    def agent(self, row: Row) -> tuple[str | None, str | None]:
        """The tool's version and the model that made a row's trials, where they are known."""
        if env := row.inputs.get("env"):
            return env.get(VERSION) or None, env.get("model")
        if row.env_id:
            return legacy_rows.agent(row)
        return (Meta.read(self.document("summary.json")) if row.synthesised else self.meta).tool_version, None

    def judges(self, row: Row) -> dict[str, str | None] | None:
        """The judges that scored a row, each with its model. None if the panel went unrecorded."""
        if not row.judges and (row.is_legacy or not row.has("judges")):
            return None
        models = self.meta_of(row).judges.models
        if not models.keys() >= set(row.judges):
            models = legacy_rows.judge_models(row) | models
        return {ALIASES.get(name, name): models.get(name) for name in sorted(row.judges)}

    def needed_adapters(self, row: Row) -> list[str]:
        """The adapters that could run a definition, if its row was skipped for want of one. Otherwise none."""
        if row.status != "SKIP" or row.skipped_for not in (None, "adapter"):
            return []
        return self.meta_of(row).needed_adapters.get(row.id) or legacy_rows.needed_adapters(row)

    def adaptive(self, row: Row) -> Adaptive | None:
        """The bounds on a row's trials, if its run was adaptive."""
        details = self.details(row)
        return (details and details.adaptive) or legacy_rows.adaptive(row)

    @cached_property
    def _lines_of_details(self) -> dict[tuple[str, str], str]:
        """Each line as text, which takes a fraction of the memory of its values."""
        return {join_key(fields): line for line, fields in self.each_line("details.jsonl")}

    def details(self, row: Row) -> Details | None:
        """The row's line of details.jsonl. A row of the bash harness, or one without trials, has none."""
        line = self._lines_of_details.get(row.key)
        if line is None or row.hash_algorithm == legacy_rows.OLD_ALGORITHM:
            return None
        if row.key not in self._details:
            with contextlib.suppress(ValidationError):
                details = Details.read(legacy_lines.loads(line), lenient=self._lenient)
                if all(0 <= trial.task < len(details.definition.tasks) for trial in details.trials):
                    self._details[row.key] = details
        if row.key in self._details or self._lenient:
            return self._details.get(row.key)
        raise UsageError(f'{self.path / "details.jsonl"} is damaged in the line of "{row.id}".')

    def forget(self, row: Row) -> None:
        """Let go of a row's details, which are read again if they are asked for."""
        self._details.pop(row.key, None)

    def tasks(self, row: Row) -> dict[int, RecordedTask]:
        """The tasks by number, as far as the folder keeps them."""
        if details := self.details(row):
            return dict(enumerate(details.definition.tasks))
        return {line.task: RecordedTask.of_prompt(line.input, line.expect) for line in self.activation(row)}

    def trials(self, row: Row) -> list[RecordedTrial]:
        """The trials in the row's details, or else as much of them as the folder's other files give."""
        if details := self.details(row):
            return details.trials
        if row.kind != "activation":
            return list(legacy_rows.trials(row))
        return [
            RecordedTrial(task=one.task, condition="", trial=one.trial, result=one.result, cause=one.cause)
            for one in self.activation(row)
        ]

    @cached_property
    def _old_activation(self) -> list[ActivationLine]:
        return list(legacy_lines.activation_lines(self.text("activation.jsonl")))

    @cached_property
    def _activation(self) -> list[ActivationLine]:
        found = []
        for line in (*self.lines("activation-unscored.jsonl"), *self.lines("activation.jsonl")):
            with contextlib.suppress(ValidationError):
                found.append(ActivationLine.read(line))
        return found

    def activation(self, row: Row) -> list[ActivationLine]:
        """An activation row's lines, undecided ones included, without those of an attempt that it replaced."""
        if row.kind != "activation":
            return []
        if row.synthesised:
            return [line for line in self._old_activation if line.skill == row.skill]
        lines = [line for line in self._activation if (line.id, line.adapter) == row.key]
        if details := self.details(row):
            own = {(line.task, line.trial, line.result): line for line in lines}
            wanted = [(trial.task, trial.trial, trial.result) for trial in details.trials]
            return [own[key] for key in wanted if key in own]
        latest = {(line.task, line.trial): line for line in lines}
        return [latest[key] for key in sorted(latest)]


def join_key(line: Fields) -> tuple[str, str]:
    """The id and adapter of a line that has not been checked yet."""
    return str(line.get("id") or line.get("name")), str(line.get("adapter"))


def as_today(row: Row, entry: Entry | None) -> Row:
    """The row with today's name and known gap, which are no part of a measurement."""
    return row.updated(name=entry.name, known_gap=entry.known_gap) if isinstance(entry, Definition) else row


def last_of_each(rows: Iterable[Row]) -> list[Row]:
    return list({row.key: row for row in rows}.values())


def is_run(path: Path) -> bool:
    return any((path / name).is_file() for name in ("scores.jsonl", "activation.jsonl"))


def all_runs(results: Path) -> list[RunFolder]:
    """Oldest first."""
    return by_age(RunFolder(path) for path in results.glob("[!.]*") if path.name != LATEST and is_run(path))


def by_age(runs: Iterable[RunFolder]) -> list[RunFolder]:
    """Within one second, NAME-10 follows NAME-9."""
    return sorted(runs, key=lambda run: (run.moment, len(run.name), run.name))


def latest_run(results: Path) -> RunFolder | None:
    """`latest` is a link, or a copy where there are no links. The bash harness keeps neither."""
    latest = results / LATEST
    if not is_run(latest):
        runs = all_runs(results)
        with_rows = [run for run in runs if (run.path / "scores.jsonl").exists()]
        return (with_rows or runs)[-1] if runs else None
    if latest.is_symlink():
        return RunFolder(latest.resolve())
    original = results / str(RunFolder(latest).meta.run)
    return RunFolder(original if is_run(original) else latest)


def run_before(results: Path, run: RunFolder) -> RunFolder:
    """The last run with rows that began before this one."""
    others = [one for one in all_runs(results) if not one.path.samefile(run.path)]
    ordered = by_age([*others, run])
    if found := next((one for one in reversed(ordered[: ordered.index(run)]) if one.rows), None):
        return found
    raise UsageError(f"there is no run before {run.name}. A run that changes no row makes no new folder.")


def find_run(results: Path, given: str | None, start: Path = Path()) -> RunFolder:
    """The run that a user names: by a path from `start`, a name in the results folder, or nothing for the latest."""
    given = LATEST if given is None else given
    path = start / given
    if given == LATEST or (path.name == LATEST and not path.is_symlink()):
        folder = results if given == LATEST else path.parent
        if (run := latest_run(folder)) is None:
            raise UsageError(f"there is no run in {folder} yet. Make one with: eval-harness run")
    elif given == _PREVIOUS and not (path.exists() or (results / given).exists()):
        run = run_before(results, find_run(results, None))
    elif is_run(found := path if path.exists() else results / given):
        run = RunFolder(found.resolve())
    elif found.exists():
        raise UsageError(f'"{given}" is not a run folder: it has no scores.jsonl or activation.jsonl.')
    else:
        names = (run.name for run in all_runs(results))
        raise UsageError(f'there is no run "{given}".' + suggest(path.name, names))
    if not (run.meta.to_json() or run.lines("scores.jsonl") or run.text("activation.jsonl").strip()):
        raise no_rows(run)
    return run


def no_rows(run: RunFolder) -> UsageError:
    damage = f" {run.damage}." if run.damage else ""
    return UsageError(f"the run {run.name} is empty: it has no rows.{damage}")
