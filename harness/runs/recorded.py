"""What an earlier run recorded, in one shape whichever harness wrote it. Its files are checked, not trusted."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from harness import limits
from harness.errors import InputError, UsageError
from harness.files import is_inside, read_bytes, relative_path
from harness.hashing import ALGORITHM
from harness.runs import old_activation, shapes
from harness.runs.details import TrialPlace, output_name
from harness.runs.folder import Row, RunFolder, join_key, last_of_each, no_rows
from harness.runs.old_zeros import without_zeros
from harness.suite.model import Definition, Entry
from harness.suite.settings import ALIASES
from harness.workspace.fixtures import is_commit

OLD_ALGORITHM = "v1-sha256-12"
STATUSES = ("PASS", "FAIL", "SKIP", "ERROR")


class RecordedTrial(NamedTuple):
    place: TrialPlace
    output: str | None  # the path in the run folder
    facts: Row  # its entry in details.jsonl; of an old trial, only the score


def is_scored(row: Row) -> bool:
    return row["status"] in ("PASS", "FAIL")


def field(owner: Any, name: str) -> Row:
    value = owner.get(name) if isinstance(owner, dict) else None
    return value if isinstance(value, dict) else {}


def recorded_rows(run: RunFolder, entries: Sequence[Entry], *, may_be_none: bool = False) -> list[Row]:
    """The rows that count, each with an id, name, adapter, kind, reason and hash algorithm.

    The earliest rows have only a name. Where no definition has that name today, they are marked `without_id`.
    """
    algorithm = field(run.meta, "identity").get("algorithm") or OLD_ALGORITHM
    ids = {entry.name: entry.id for entry in reversed(entries)}
    definitions = {entry.id: entry for entry in entries if isinstance(entry, Definition)}
    rows = []
    for given in old_activation.rows_of(run):
        _check(run, given)
        name = str(given.get("name") or given["id"])
        adapter = given.get("adapter") or str(run.meta.get("tool") or "unknown")
        row = given | {
            "id": given.get("id") or ids.get(name, name),
            "name": name,
            "adapter": adapter if "hash_algorithm" in given else ALIASES.get(adapter, adapter),
            "kind": given.get("kind") or "eval",
            "reason": given.get("reason") or "",
            "hash_algorithm": given.get("hash_algorithm") or str(algorithm),
        }
        if not given.get("id") and name not in ids:
            row["without_id"] = True
        rows.append(without_zeros(row, definitions.get(row["id"])) if is_old(row) else row)
    if not rows and not may_be_none:
        raise no_rows(run)
    return last_of_each(rows)


def _check(run: RunFolder, row: Row) -> None:
    wrong = (
        shapes.misfit({"cost": {}, "warnings": []} | row, shapes.ROW)
        if row.get("status") in STATUSES
        else "status"
    )
    if wrong or not (row.get("id") or row.get("name")):
        raise UsageError(
            f'{run.path / "scores.jsonl"}: the row "{join_key(row)[0]}" has no valid "{wrong or "id"}".'
        )


def is_old(row: Row) -> bool:
    return row.get("hash_algorithm") != ALGORITHM


def agent_of(row: Row) -> tuple[str, str]:
    """The tool's version and the model, as `env_id` gives them; empty where it does not."""
    agent = (row.get("env_id") or "").partition(":judges=")[0]
    version, _, model = agent.partition(":")[2].partition(":")
    return "" if version == "unknown" else version, model


def as_today(row: Row, entry: Entry | None) -> Row:
    """A name and a known gap are no part of a measurement, so today's apply."""
    return row | {"name": entry.name, "known_gap": entry.known_gap} if isinstance(entry, Definition) else row


def config_of(run: RunFolder, row: Row) -> Row:
    """The `config` of the run, or of the resume that measured this row."""
    key = list(join_key(row))
    own = (m for m in reversed(run.resumes) if isinstance(m.get("rows"), list) and key in m["rows"])
    return field(next(own, run.meta), "config")


def fixture_commits(run: RunFolder) -> dict[str, str]:
    pins = (pin for meta in (run.meta, *run.resumes) for pin in field(meta, "fixture_commits").items())
    return {key: commit for key, commit in pins if isinstance(commit, str) and is_commit(commit)}


def details_for(run: RunFolder, row: Row) -> Row | None:
    details = run.details.get(join_key(row))
    if details is None or row.get("hash_algorithm") == OLD_ALGORITHM:
        return None
    if not shapes.fits(details, shapes.DETAILS) or not all(
        0 <= trial["task"] < len(details["definition"]["tasks"]) for trial in details["trials"]
    ):
        raise UsageError(f'{run.path / "details.jsonl"} is damaged in the line of "{join_key(row)[0]}".')
    return details


def recorded_trials(run: RunFolder, row: Row) -> list[RecordedTrial]:
    if details := details_for(run, row):
        return [
            RecordedTrial(
                TrialPlace(trial["task"], trial["condition"], trial["trial"]), trial.get("output"), trial
            )
            for trial in details["trials"]
        ]
    return [
        RecordedTrial(
            TrialPlace(cell["task"], cell["condition"], number),
            output_name(row["name"], cell["condition"], cell["task"], number),
            {"score": score},
        )
        for cell in row.get("task_scores") or ()
        for number, score in enumerate(cell["scores"], 1)
    ]


def trials_made(row: Row) -> int:
    """Of each task in each condition."""
    cells = (len(cell["scores"]) for cell in row.get("task_scores") or ())
    return int(row.get("trials") or min(cells, default=0))


def read_output(run: RunFolder, output: str | None) -> bytes | None:
    """A folder from elsewhere must not get a file outside itself copied, or shown to a judge."""
    relative = relative_path(output or "")
    if relative is None or not is_inside(run.path / relative, run.path):
        return None
    try:
        return read_bytes(run.path / relative, relative, limits.RECORD_BYTES)
    except InputError:
        return None


def recorded_activation(run: RunFolder, row: Row) -> list[Row]:
    """An activation row's lines, undecided ones included. Those of an attempt that it replaced are left out."""
    if row["kind"] != "activation":
        return []
    lines = [*run.lines("activation-unscored.jsonl"), *run.lines("activation.jsonl")]
    own = {
        (line["task"], line["trial"], str(line["result"])): line
        for line in lines
        if join_key(line) == join_key(row) and {"expect", "result"} <= line.keys()
        if isinstance(line.get("task"), int) and isinstance(line.get("trial"), int)
    }
    if trials := recorded_trials(run, row):
        wanted = [(trial.place.task, trial.place.number, str(trial.facts.get("result"))) for trial in trials]
        return [own[key] for key in wanted if key in own]
    return list({key[:2]: line for key, line in own.items()}.values())
