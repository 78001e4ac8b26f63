"""From a run folder and the store to the page."""

import base64
import contextlib
import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path

import jinja2

from harness import __version__
from harness.errors import UsageError
from harness.report import text
from harness.report.notes import caveats, models
from harness.report.page import plots
from harness.report.page.contents import contents, room_for_each
from harness.report.page.entries import RESULTS, PageEntry, clipped
from harness.report.page.history import History
from harness.report.verdicts import GROUPS, conclusion, group_by_status, group_of, in_order
from harness.runs.folder import RunFolder
from harness.runs.meta import Description, Meta
from harness.scoring.row import Row
from harness.scoring.values import Count

_STAMP = re.compile(r"(?:activation-)?(\d{4}-\d\d-\d\d)T(\d\d)[-:](\d\d)[-:](\d\d)[\d.]*Z(?:-\d+)?")


class _SkillPrompts(Description):
    skill: str = ""
    prompts: Count | None = None
    taken_by: dict[str, Count] = {}
    none: Count | None = None
    undecided: Count | None = None


class _TakenPrompt(Description):
    skill: str = ""
    taken_by: str = ""
    input: str = ""


class _Collisions(Description):
    """What the page shows of collisions.json."""

    adapter: str = ""
    date: str = ""
    skills: list[str] = []
    causes: list[str] = []
    rows: list[_SkillPrompts] = []
    collisions: list[_TakenPrompt] = []

    @property
    def takers(self) -> list[str]:
        """The skills that took another's prompt. A column for every skill would not fit a large suite."""
        taken = ((row.skill, name) for row in self.rows for name, number in row.taken_by.items() if number)
        return sorted({taker for owner, taker in taken if taker != owner})


def render(run: RunFolder, results: Path) -> tuple[str, list[str]]:
    """The page, and the notes at its top. `results` holds the store, unless the run lies beside another."""
    if (run.path.parent / "store").is_dir():
        results = run.path.parent
    rows, history = in_order(run.rows), History(run)
    entries = _entries(run, rows, history, results / "store")
    notes = caveats(run)
    if lost := sum(bool(trial.get("lost")) for entry in entries for trial in entry.data["trials"]):
        notes.append(
            f"The traces and changed files of {text.count(lost, 'trial')} could not be read from the store. "
            "Scores and verdicts come from the run folder, and are not affected."
        )
    if history.unreadable:
        notes.append(f"The history leaves out what could not be read: {', '.join(history.unreadable)}.")
    collisions = _collisions(results, notes)
    style, script = _asset("report.css"), _asset("report.js")
    page = _environment().get_template("page.html")
    return page.render(
        run=run.name,
        meta=Meta.read(run.document("summary.json") | run.meta.to_json()),
        conclusion=conclusion(rows),
        effects=Counter(row.effect for row in rows if row.status != "ERROR" and row.delta is not None),
        models=models(rows),
        notes=notes,
        entries=entries,
        axis=plots.delta_axis(rows),
        collisions=collisions,
        style=style,
        script=script,
        policy=_policy(style, script),
    ), notes


def _entries(run: RunFolder, rows: Sequence[Row], history: History, store: Path) -> list[PageEntry]:
    room = room_for_each(sum(len(run.trials(row)) for row in rows))
    entries = []
    taken: Counter[str] = Counter()
    for row in rows:
        anchor = "d-" + re.sub(r"[^A-Za-z0-9_.-]", "_", row.id)
        taken[anchor] += 1
        if taken[anchor] > 1:
            anchor += f"~{taken[anchor]}"
        entries.append(PageEntry(anchor, run, row, history.of(row), lambda t: contents(t, run, store, room)))
    return entries


def _collisions(results: Path, notes: list[str]) -> _Collisions | None:
    if not (results / "collisions.json").is_file():
        return None
    with contextlib.suppress(UsageError):
        if (found := _Collisions.read(RunFolder(results).document("collisions.json"))).rows:
            return found
    advice = "Write it again with: eval-harness collisions"
    notes.append(f"collisions.json holds no result that can be read. {advice}")
    return None


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")


def _policy(style: str, script: str) -> str:
    """Only this style and this script run, nothing is fetched, and no string can become markup."""
    style_hash, script_hash = (
        base64.b64encode(hashlib.sha256(source.encode()).digest()).decode() for source in (style, script)
    )
    return (
        f"default-src 'none'; style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
    )


def _moment(stamp: str) -> str:
    """A timestamp, or a run that is named after one, as people write it."""
    match = _STAMP.fullmatch(stamp)
    return "{} {}:{}:{} UTC".format(*match.groups()) if match else stamp


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        finalize=clipped,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters["moment"] = _moment
    environment.globals |= {"text": text, "plots": plots, "group_of": group_of, "version": __version__}
    environment.globals |= {"GROUPS": GROUPS, "RESULTS": RESULTS, "group_by_status": group_by_status}
    return environment
