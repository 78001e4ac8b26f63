"""From a run folder and the store to the page. One definition's trials are in memory at a time."""

import contextlib
import os
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import BinaryIO

from harness.analysis.audit import audit_row
from harness.analysis.work.evidence import Sources
from harness.analysis.work.steps import plain
from harness.analysis.work.versions import OldVersion, edits, installed, old_version, treatment_trials
from harness.files import encode
from harness.graph.project import Project
from harness.hashing import digest
from harness.report import text
from harness.report.changes import sentences
from harness.report.notes import caveats, models
from harness.report.page import links, plots
from harness.report.page.attachments import packed_json
from harness.report.page.changes import KINDS, difference
from harness.report.page.contents import TrialContents
from harness.report.page.entries import (
    Commands,
    PageEntry,
    data_of,
    doubts_of,
    facts_of,
    notes_of,
    wrong_prompts,
)
from harness.report.page.grid import Grid
from harness.report.page.heat_map import heat_map
from harness.report.page.measured_apart import collisions_in
from harness.report.page.room import cut, fair_share
from harness.report.page.skills import SkillView
from harness.report.page.templates import inlined, template
from harness.report.verdicts import GROUPS, activation_totals, conclusion, in_order
from harness.runs.folder import RunFolder
from harness.runs.history import History, evidence_of
from harness.runs.meta import Meta
from harness.scoring.row import Row
from harness.suite.model import Definition

_DIFF_CHARS = 200_000
_ORDER = ("worse", "fail", "error", "better", "unclear", "new", "gap", "pass", "skip", "untouched")
_GROUPS = {name: (GROUPS | {"unclear": "Unclear", "new": "New"})[name] for name in _ORDER}


class Page:
    def __init__(self, run: RunFolder, project: Project, program: str = "eval-harness") -> None:
        self._run, self._project, self._sources = run, project, Sources.of(project, run.path)
        self._history, self._axis = History(run), plots.delta_axis(run.rows)
        is_at_home = run.path.parent.resolve() == project.settings.results.resolve()
        self._commands = Commands(program, run, run.name if is_at_home else project.settings.shown(run.path))
        anchors = links.anchors(run.rows)
        entries = [
            PageEntry(anchors[row.key], row, self._skill_of(row), doubts_of(row))
            for row in in_order(run.rows)
        ]
        self._entries = sorted(entries, key=lambda entry: _ORDER.index(entry.group))
        self._skills: dict[str, SkillView] = {}
        for entry in self._entries:
            if entry.skill:
                self._skills.setdefault(entry.skill, SkillView(entry.skill)).entries.append(entry)
        judged = [entry.doubts for entry in entries if entry.row.judges]
        shared = judged[0] if judged[1:] else []
        self._shared_doubts = [doubt for doubt in shared if all(doubt in own for own in judged)]
        for entry in entries:
            entry.own_doubts = [doubt for doubt in entry.doubts if doubt not in self._shared_doubts]
        self._has_past = any(map(self._history.previous, run.rows))
        self._diffs: set[str] = set()

    def write(self, out: BinaryIO) -> list[str]:
        """Write the page, and return the notes at its top."""
        sizes = [self._size_of(entry.row) for entry in self._entries]
        contents = TrialContents(self._sources, sum(trials for _, trials in sizes))
        with tempfile.TemporaryFile() as definitions:  # the top of the page tells of them, so they come first
            for at in sorted(range(len(sizes)), key=sizes.__getitem__):
                definitions.writelines(self._definition(at, contents))
            notes = self._notes(contents.lost)
            out.writelines(map(encode, self._top(notes)))
            definitions.seek(0)
            shutil.copyfileobj(definitions, out)
        out.write(encode(template("end.html").render(run=self._run.name)))
        out.writelines(contents.attachments.elements())
        out.write(b"</body>\n</html>\n")
        return notes

    def _skill_of(self, row: Row) -> str | None:
        today = self._run.definition(row)
        return row.skill if row.has("skill") or not today else today.skill

    def _size_of(self, row: Row) -> tuple[float, int]:
        """The mean size of a row's records, and about how many trials the page shows of it."""
        trials, stored = self._run.trials(row), 0
        for trial in trials:
            with contextlib.suppress(OSError, ValueError):
                stored += os.path.getsize(f"{self._sources.store}/{trial.record}")
        further = len(details.compared) if (details := self._run.details(row)) else 0
        if (previous := self._history.previous(row)) and evidence_of(previous[1]) != evidence_of(row):
            further = further or sum(trial.condition == row.treatment for trial in trials)
        self._run.forget(row)
        return stored / max(1, len(trials)), len(trials) + further

    def _definition(self, at: int, contents: TrialContents) -> Iterator[bytes]:
        """The view and the data of one row. Its entry is filled in on the way."""
        run, entry = self._run, self._entries[at]
        row, old = entry.row, old_version(run, entry.row, self._history)
        entry.difference = difference(run, row, old, has_past=self._has_past)
        entry.since = old.since if old else ""
        grid = Grid(run, row, old if entry.difference else None)
        definition = details.definition if (details := run.details(row)) else None
        entry.tags, entry.wrong = definition.tags if definition else (), wrong_prompts(grid)
        skill = self._skills.get(entry.skill or "")
        if skill and skill.description is None:
            skill.describe(installed(treatment_trials(run, row), self._sources) or {}, self._sources)
        if old and entry.difference:
            entry.pair = [cell.place for cell in grid.moved_most(entry.difference.delta)]
            yield from self._edits(entry, old)
        view = template("definition.html").render(
            entry=entry,
            definition=definition,
            grid=grid,
            notes=list(notes_of(run, row)),
            facts=list(facts_of(row, definition)),
            history=self._history.of(row),
            findings=audit_row(self._project, run, row),
            against=list(sentences(row, row.change)) if row.change else [],
            neighbours=[self._entries[n] if 0 <= n < len(self._entries) else None for n in (at - 1, at + 1)],
            run=run.name,
        )
        yield encode(view)
        if grid.cells:
            yield packed_json(f"data-{entry.anchor}", data_of(entry, grid, contents, self._commands, at))
        run.forget(row)
        if old:
            old.run.forget(old.row)

    def _edits(self, entry: PageEntry, old: OldVersion) -> Iterator[bytes]:
        """The diff of the treatment's files, unless the page has it for another definition."""
        before = installed(old.trials, self._sources)
        after = installed(treatment_trials(self._run, entry.row), self._sources)
        if before is None or after is None or before == after:
            return
        entry.edits = f"edits-{digest([before, after])}"
        if entry.edits not in self._diffs:
            self._diffs.add(entry.edits)
            found = edits(before, after, self._sources)
            most = fair_share([len(edit.diff or "") for edit in found], _DIFF_CHARS)
            files = [edit._asdict() | {"diff": edit.diff and cut(plain(edit.diff), most)} for edit in found]
            whole = self._commands.explain(self._run, entry.row, "--diff")
            yield packed_json(entry.edits, {"files": files, "whole": whole})

    def _notes(self, lost: int) -> list[str]:
        notes = caveats(self._run)
        if lost:
            notes.append(
                f"The traces and changed files of {text.count(lost, 'trial')} could not be read from the store. "
                "Scores and verdicts come from the run folder, and are not affected."
            )
        if self._history.unreadable:
            notes.append(
                f"The history leaves out what could not be read: {', '.join(self._history.unreadable)}."
            )
        return notes

    def _top(self, notes: list[str]) -> Iterator[str]:
        """All but the definitions' own views. It may add to the notes."""
        run, entries, results = self._run, self._entries, self._sources.store.parent
        definitions = (entry for entry in run.entries if isinstance(entry, Definition))
        today = {skill.name: skill for one in definitions for skill in one.treatment.skills}
        for skill in self._skills.values():
            skill.add_ablation(results, today.get(skill.name), self._sources, notes)
        changed = [
            (entry.difference.order, at, entry) for at, entry in enumerate(entries) if entry.difference
        ]
        kinds = Counter(entry.difference.kind for entry in entries if entry.difference)
        return template("page.html").generate(
            collisions=collisions_in(results, notes),
            run=run.name,
            meta=Meta.read(run.document("summary.json") | run.meta.to_json()),
            rows=run.rows,
            rejudged=max((path.name for path in run.path.glob("scores-rejudge-*.jsonl")), default=None),
            starts=run.starts,
            conclusion=conclusion(run.rows, finished=run.finished),
            effects=Counter(map(text.effect, run.rows)),
            models=models(run.rows),
            activation_totals=_activation_totals(run),
            notes=notes,
            shared_doubts=self._shared_doubts,
            entries=entries,
            groups=_by_group(entries),
            GROUPS=_GROUPS,
            has_past=self._has_past or any(row.change for row in run.rows),
            changed=[entry for _, _, entry in sorted(changed)],
            kinds={kind: kinds[kind] for kind in KINDS if kinds[kind]},
            since=sorted({entry.since for entry in entries if entry.since}),
            skills=list(self._skills.values()),
            heat=heat_map(entries, self._history),
            axis=self._axis,
            **inlined(),
        )


def _activation_totals(run: RunFolder) -> str:
    """The terminal's line on all activation definitions, if the folder has every figure of it."""
    with contextlib.suppress(KeyError, TypeError, ValueError):
        return activation_totals(run.document("summary.json"))
    return ""


def _by_group(entries: list[PageEntry]) -> Mapping[str, list[PageEntry]]:
    groups = defaultdict(list)
    for entry in entries:
        for name in entry.groups:
            groups[name].append(entry)
    return {name: groups[name] for name in _ORDER if name in groups}
