"""Reading a run folder: one of ours, or one that the bash harness wrote."""

import contextlib
import json
import re
import time
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.errors import UsageError, suggest
from harness.store.records import refuse_newer

FORMAT = 1
LATEST = "latest"
Row = dict[str, Any]
_BARE_FRACTION = re.compile(r'("\s*:\s*-?)(\.\d)')  # the bash harness writes .80
_STUMP = re.compile(r"[\w.+\\-]{0,6}\s*")  # what a cut leaves of a number, a word or an escape
DATE = re.compile(r"\d{4}-\d\d-\d\d")


def to_line(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), default=lambda one: one.to_json()).encode("ascii") + b"\n"


def loads(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return json.loads(_BARE_FRACTION.sub(r"\g<1>0\2", text), strict=False)


def _is_damaged(line: str) -> bool:
    """It may have been a row, and is not merely the first part of one."""
    try:
        return "{" in line and not isinstance(loads(line), dict)
    except json.JSONDecodeError as error:
        return not (error.msg.startswith("Unterminated string") or _STUMP.fullmatch(error.doc, error.pos))
    except (ValueError, RecursionError):
        return True


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.name

    def text(self, name: str) -> str:
        try:
            return (self.path / name).read_bytes().decode("utf-8-sig", "replace")
        except (FileNotFoundError, NotADirectoryError):
            return ""
        except OSError as error:
            raise UsageError(f"{self.path / name} cannot be read: {error.strerror}.") from None

    def lines(self, name: str) -> list[Row]:
        """A file of JSON lines. Half a line, as a killed run leaves, is passed over."""
        found = []
        for line in self.text(name).split("\n"):
            try:
                value = loads(line)
            except (ValueError, RecursionError):
                continue
            if isinstance(value, dict):
                found.append(value)
        return found

    def document(self, name: str) -> Row:
        """A JSON object that the folder can do without: empty if it is missing or malformed."""
        try:
            value = loads(self.text(name))
        except (ValueError, RecursionError):
            return {}
        return value if isinstance(value, dict) else {}

    @cached_property
    def meta(self) -> Row:
        try:
            meta = loads(self.text("meta.json") or "{}")
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{self.path / 'meta.json'} is not valid JSON: {error}.") from None
        meta = meta if isinstance(meta, dict) else {}
        refuse_newer(meta.get("format"), FORMAT, f"the run {self.name}")
        return meta

    @cached_property
    def resumes(self) -> list[Row]:
        """Each meta-resume-<ts>.json, oldest first."""
        return [self.document(path.name) for path in sorted(self.path.glob("meta-resume-*.json"))]

    @property
    def finished(self) -> bool:
        """meta.json is never rewritten, so it is the resume of a killed run that tells of its end."""
        return self.meta.get("finished") is not False or any(meta.get("finished") for meta in self.resumes)

    @cached_property
    def moment(self) -> str:
        """When it began, whatever it is called now. It starts with a date."""
        with contextlib.suppress(UsageError):
            for text in (str(self.document("meta.json").get("timestamp")), self.name):
                if match := DATE.search(text):
                    return text[match.start() :]
        return time.strftime("%Y-%m-%dT%H-%M-%SZ", time.gmtime(self.path.stat().st_mtime))

    @cached_property
    def damage(self) -> str | None:
        """A warning, if scores.jsonl has lines that hide rows."""
        numbers = [n for n, line in enumerate(self.text("scores.jsonl").split("\n"), 1) if _is_damaged(line)]
        if not numbers:
            return None
        more = f", nor are {len(numbers) - 1} more" * (len(numbers) > 1)
        where = f"{self.name}/scores.jsonl:{numbers[0]}"
        return f"{where}: this line is not one JSON object{more}, so the run may lack rows"

    @cached_property
    def rows(self) -> list[Row]:
        return last_of_each(self.lines("scores.jsonl"))

    @cached_property
    def details(self) -> dict[tuple[str, str], Row]:
        """For our rows, by id and adapter: the definition as it was, and each trial. See docs/results.md."""
        return {join_key(line): line for line in self.lines("details.jsonl")}


def join_key(row: Row) -> tuple[str, str]:
    return str(row.get("id") or row.get("name")), str(row.get("adapter"))


def last_of_each(rows: list[Row]) -> list[Row]:
    """Where a resume appended a second row for an id and adapter, the last one counts."""
    return list({join_key(row): row for row in rows}.values())


def is_run(path: Path) -> bool:
    return any((path / name).is_file() for name in ("scores.jsonl", "activation.jsonl"))


def all_runs(results: Path) -> list[RunFolder]:
    """Oldest first."""
    paths = [
        path for path in results.glob("*") if path.name != LATEST and path.name[0] != "." and is_run(path)
    ]
    return by_age(map(RunFolder, paths))


def by_age(runs: Iterable[RunFolder]) -> list[RunFolder]:
    """Within one second, NAME-10 follows NAME-9."""
    return sorted(runs, key=lambda run: (run.moment, len(run.name), run.name))


def latest_run(results: Path) -> RunFolder | None:
    """`latest` is a link, or a copy where there are no links. The bash harness keeps neither."""
    latest = results / LATEST
    if not is_run(latest):
        runs = all_runs(results)
        return next((run for run in reversed(runs) if (run.path / "scores.jsonl").exists()), None) or next(
            reversed(runs), None
        )
    if latest.is_symlink():
        return RunFolder(latest.resolve())
    original = results / str(RunFolder(latest).meta.get("run"))
    return RunFolder(original if is_run(original) else latest)


def find_run(results: Path, given: str | None) -> RunFolder:
    """RUN as users give it: a path, a name in the results folder, or nothing for the latest."""
    if given in (None, LATEST) or (Path(given or "").name == LATEST and not Path(given or "").is_symlink()):
        folder = results if given in (None, LATEST) else Path(given or "").parent
        if (run := latest_run(folder)) is None:
            raise UsageError(f"there is no run in {folder} yet. Make one with: eval-harness run")
    else:
        path = next((path for path in (Path(given or ""), results / (given or "")) if path.exists()), None)
        if path is None:
            names = (run.name for run in all_runs(results))
            raise UsageError(f'there is no run "{given}".' + suggest(Path(given or "").name, names))
        if not is_run(path):
            raise UsageError(f'"{given}" is not a run folder: it has no scores.jsonl or activation.jsonl.')
        run = RunFolder(path.resolve())
    if not run.meta and not run.rows and not run.text("activation.jsonl").strip():
        raise no_rows(run)
    return run


def no_rows(run: RunFolder) -> UsageError:
    return UsageError(f"the run {run.name} is empty: it has no rows." + f" {run.damage}." * bool(run.damage))
