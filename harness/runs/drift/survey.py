"""Every row of a run held against the tree, each under the adapter and flags that it was measured with."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from harness.errors import UsageError
from harness.graph.identity import KINDS
from harness.graph.project import Project
from harness.runs.drift.staleness import UNHASHED, Difference, changes, is_hashed, kinds_of, lacks_trials
from harness.runs.folder import RunFolder, no_rows
from harness.runs.meta import Config
from harness.scoring.row import Row
from harness.suite.model import Definition
from harness.suite.settings import Settings, load_settings

_FLAG_TYPES = {"model": str, "epoch": str, "judge": str, "trials": int, "max_trials": int, "adaptive": bool}


class SurveyedRow(NamedTuple):
    row: Row
    changes: list[Difference]

    @property
    def state(self) -> str:
        """The row's state. One without a verdict is never current: there is nothing in it to rely on."""
        if self.changes:
            return "unhashed" if kinds_of(self.changes) == [UNHASHED] else "drifted"
        return "current" if self.row.is_scored else "skipped"


def recorded_flags(config: Config) -> dict[str, Any]:
    """The flags of a run that change what is measured."""
    flags = config.flags
    return {name: flags[name] for name, kind in _FLAG_TYPES.items() if isinstance(flags.get(name), kind)}


def survey(
    settings: Settings,
    run: RunFolder,
    given: Mapping[str, Any],
    warn: Callable[[str], None],
    rows: Sequence[Row] | None = None,
) -> list[SurveyedRow]:
    """A finding for each of `rows`, by default all the run's.

    Each flag in `given` replaces the recorded one, and a judges file is named from the project's folder.
    """
    folders = [
        settings.root / name for meta in (run.meta, *run.resumes) for name in meta.config.skill_folders
    ]
    projects: dict[str, Project] = {}
    with contextlib.ExitStack() as stack:

        def opened(flags: dict[str, Any]) -> Project:
            if (key := repr(sorted(flags.items()))) not in projects:
                project = Project(_under(settings, flags, warn), [f for f in folders if f.is_dir()])
                project.known_commits |= run.fixture_commits
                projects[key] = stack.enter_context(project)
            return projects[key]

        if rows is None and not (rows := run.with_definitions(opened({}).suite.entries).rows):
            raise no_rows(run)
        findings = []
        for row in rows:
            flags = recorded_flags(run.meta_of(row).config)
            if row.adapter in settings.adapters:
                flags["adapter"] = row.adapter
            found = [] if row.status == "SKIP" else _changes(opened(flags | dict(given)), run, row, given)
            findings.append(SurveyedRow(row, found))
        return findings


def _under(settings: Settings, flags: dict[str, Any], warn: Callable[[str], None]) -> Settings:
    try:
        return load_settings(settings.root, flags)
    except UsageError as error:
        if "judge" not in flags:
            raise
        warn(f"the run's judges file cannot be used, so the settings' judges are compared: {error}")
        return load_settings(settings.root, flags | {"judge": None})


def _changes(project: Project, run: RunFolder, row: Row, given: Mapping[str, Any]) -> list[Difference]:
    entry = next((entry for entry in project.suite.entries if entry.id == row.id), None)
    found = changes(project, run, row, entry)
    # An old run does not record whether its number of trials came from a flag, so it is held only to a given one.
    counted = row.is_legacy and is_hashed(row) and "trials" in given
    if (
        counted
        and isinstance(entry, Definition)
        and (short := lacks_trials(project.settings, run, row, entry))
    ):
        found.append(Difference(KINDS["sample"], short))
    return found
