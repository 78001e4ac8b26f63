"""What an earlier run recorded, in one shape whichever harness wrote it. Its files are checked, not trusted."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from harness import limits
from harness.agents.fixtures import is_commit
from harness.errors import InputError, UsageError
from harness.files import is_inside, read_bytes, relative_path
from harness.runs import old_activation
from harness.runs.details import Place, output_name
from harness.runs.drift.old_hashes import OLD_ALGORITHM
from harness.runs.folder import Row, Run, join_key, last_of_each, loads
from harness.suite.model import Definition, Entry
from harness.suite.settings import ALIASES

_STATUSES = ("PASS", "FAIL", "SKIP", "ERROR")
_NUMBER = (int, float)
_SHAPES: dict[str, Any] = {
    **dict.fromkeys(("id", "name", "adapter", "reason", "skill_hash", "def_hash", "env_id"), str),
    **dict.fromkeys(("score", "without_score", "delta"), _NUMBER),
    **dict.fromkeys(("task_scores", "judges", "delta_interval"), list),
    "trials": int,
    "inputs": dict,
}


class RecordedTrial(NamedTuple):
    place: Place
    output: str | None  # the path in the run folder
    facts: Row  # its entry in details.jsonl; of an old trial, only the score


def is_scored(row: Row) -> bool:
    return row["status"] in ("PASS", "FAIL")


def field(owner: Any, name: str) -> Row:
    value = owner.get(name) if isinstance(owner, dict) else None
    return value if isinstance(value, dict) else {}


def recorded_rows(run: Run, entries: Sequence[Entry], *, may_be_none: bool = False) -> list[Row]:
    """The rows that count, each with an id, name, adapter, kind, reason and hash algorithm."""
    algorithm = field(run.meta, "identity").get("algorithm") or OLD_ALGORITHM
    rows = []
    for row in old_activation.rows_of(run):
        _check(run, row)
        name, adapter = (
            row.get("name") or row["id"],
            row.get("adapter") or str(run.meta.get("tool") or "unknown"),
        )
        filled = {
            "id": row.get("id") or next((entry.id for entry in entries if entry.name == name), name),
            "name": name,
            "adapter": adapter if "hash_algorithm" in row else ALIASES.get(adapter, adapter),
            "kind": row.get("kind") or "eval",
            "reason": row.get("reason") or "",
            "hash_algorithm": row.get("hash_algorithm") or algorithm,
        }
        rows.append(row | filled)
    if not rows and not may_be_none:
        raise UsageError(f"the run {run.name} is empty: it has no rows.")
    return last_of_each(rows)


def _check(run: Run, row: Row) -> None:
    wrong = [k for k, shape in _SHAPES.items() if row.get(k) is not None and not isinstance(row[k], shape)]
    wrong += ["status"] * (row.get("status") not in _STATUSES)
    wrong += ["id"] * (not row.get("id") and not row.get("name"))
    if not wrong and not all(map(_is_cell, row.get("task_scores") or ())):
        wrong.append("task_scores")
    if not wrong and not all(
        isinstance(parts, dict) and all(isinstance(value, str) for value in parts.values())
        for parts in field(row, "inputs").values()
    ):
        wrong.append("inputs")
    if wrong:
        raise UsageError(
            f'{run.path / "scores.jsonl"} is not a run\'s: the row "{join_key(row)[0]}" has no valid "{wrong[0]}".'
        )


def _has(value: Any, **shapes: type) -> bool:
    return isinstance(value, dict) and all(isinstance(value.get(k), shape) for k, shape in shapes.items())


def _is_cell(cell: Any) -> bool:
    return _has(cell, task=int, condition=str, scores=list)


def _is_trial(trial: Any) -> bool:
    return (
        _has(trial, task=int, condition=str, trial=int)
        and _has({"checks": [], "calls": 0, "repeats": 0} | trial, checks=list, calls=int, repeats=int)
        and all(_has(check, check=str, outcome=str, detail=str) for check in trial.get("checks", ()))
    )


def as_today(row: Row, entry: Entry | None) -> Row:
    """A name and a known gap are no part of a measurement, so today's apply."""
    return row | {"name": entry.name, "known_gap": entry.known_gap} if isinstance(entry, Definition) else row


def resumes(run: Run) -> list[Row]:
    """Each meta-resume-<ts>.json, oldest first."""
    found = []
    for path in sorted(run.path.glob("meta-resume-*.json")):
        try:
            found.append(loads(run.text(path.name)))
        except (ValueError, RecursionError):
            continue
    return [meta for meta in found if isinstance(meta, dict)]


def config_of(metas: Sequence[Row], row: Row) -> Row:
    """The `config` that a row was measured under. `metas` are the run's and then its resumes'."""
    key = list(join_key(row))
    own = (meta for meta in reversed(metas) if isinstance(meta.get("rows"), list) and key in meta["rows"])
    return field(next(own, metas[0]), "config")


def fixture_commits(run: Run) -> dict[str, str]:
    pins = (pin for meta in (run.meta, *resumes(run)) for pin in field(meta, "fixture_commits").items())
    return {key: commit for key, commit in pins if isinstance(commit, str) and is_commit(commit)}


def details_for(run: Run, row: Row) -> Row | None:
    details = run.details.get(join_key(row))
    if details is None or row["hash_algorithm"] == OLD_ALGORITHM:
        return None
    shaped = _has(details, definition=dict, trials=list) and _has(details["definition"], tasks=list)
    if not (shaped and all(map(_is_trial, details["trials"]))):
        raise UsageError(f'{run.path / "details.jsonl"} is damaged in the line of "{row["id"]}".')
    return details


def recorded_trials(run: Run, row: Row) -> list[RecordedTrial]:
    if details := details_for(run, row):
        return [
            RecordedTrial(
                Place(trial["task"], trial["condition"], trial["trial"]), trial.get("output"), trial
            )
            for trial in details["trials"]
        ]
    return [
        RecordedTrial(
            Place(cell["task"], cell["condition"], number),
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


def read_output(run: Run, trial: RecordedTrial) -> bytes | None:
    """A folder from elsewhere must not get a file outside itself copied, or shown to a judge."""
    relative = relative_path(trial.output) if isinstance(trial.output, str) else None
    if relative is None or not is_inside(run.path / relative, run.path):
        return None
    try:
        return read_bytes(run.path / relative, relative, limits.RECORD_BYTES)
    except InputError:
        return None


def recorded_activation(run: Run, row: Row) -> list[Row]:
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
