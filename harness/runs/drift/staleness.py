"""Whether a recorded row still describes the tree. `staleness` and `--changed-only` both ask here."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from harness.errors import UsageError
from harness.graph.component_inputs import folder_labels
from harness.graph.identity import KINDS, Drift, drift, inputs_of
from harness.graph.planner import is_adaptive, make_plans, skip_reason, trials_for
from harness.graph.project import Project
from harness.graph.upgrades import known_faults, with_todays_names
from harness.hashing import ALGORITHM
from harness.runs.folder import RunFolder, no_rows
from harness.runs.legacy import hashes
from harness.runs.legacy.rows import OLD_ALGORITHM
from harness.runs.meta import Config
from harness.scoring.row import Row
from harness.suite.model import Broken, Definition, Entry, MissingSkillOrSteering
from harness.suite.settings import Settings, load_settings

UNHASHED = "UNHASHED"


class DriftReason(NamedTuple):
    kind: str
    detail: str
    file: str | None = None  # where it is known


def is_hashed(row: Row) -> bool:
    if row.hash_algorithm == OLD_ALGORITHM:
        return bool(row.skill_hash and row.def_hash)
    return row.hash_algorithm == ALGORITHM and bool(row.inputs)


def lacks_trials(settings: Settings, run: RunFolder, row: Row, definition: Definition) -> str | None:
    """How a row falls short of the trials asked for, if it does. More than that are no drift."""
    made = row.trials or min((len(cell.scores) for cell in row.task_scores), default=0)
    asked = trials_for(definition, settings)
    if definition.kind == "eval" and is_adaptive(settings):
        most = max(asked, settings.max_trials or 0)
        bounds = run.adaptive(row)
        if bounds and (bounds.trials, bounds.max_trials) == (asked, most):
            return None
        asked = most
    # The oldest rows do not list their scores, and then the count is unknown.
    return f"it rests on {made} of the {asked} trials asked for" if 0 < made < asked else None


def changes(project: Project, run: RunFolder, row: Row, entry: Entry | None) -> list[DriftReason]:
    """What differs between a row and the tree; nothing if it is current. `entry` is today's of its id."""
    if not is_hashed(row):
        known = row.hash_algorithm in (ALGORITHM, OLD_ALGORITHM)
        why = "it has no hashes" if known else f"its hash algorithm, {row.hash_algorithm}, is unknown"
        return [DriftReason(UNHASHED, why)]
    if entry is None:
        return [DriftReason(KINDS["definition"], f'no definition has the id "{row.id}" any more')]
    if isinstance(entry, Broken):
        kind = KINDS["skill" if isinstance(entry.cause, MissingSkillOrSteering) else "definition"]
        return [DriftReason(kind, f"the definition is broken: {entry.error}", entry.file)]
    settings, found = project.settings, []
    if row.adapter != settings.adapter:
        found.append(DriftReason(KINDS["env"], f"adapter changed ({row.adapter} -> {settings.adapter})"))
    if row.is_legacy:
        return [
            DriftReason(KINDS[group], what) for group, what in hashes.changes(project, row, entry)
        ] + found
    if entry.retired and not ((details := run.details(row)) and details.definition.file == entry.file):
        return [DriftReason(KINDS["definition"], f"it was retired, to {entry.file}", entry.file)]
    if reason := skip_reason(entry, settings):
        return found or [DriftReason(KINDS["definition"], f"{entry.file} now {reason}", entry.file)]
    [plan] = make_plans(project, [entry])
    if plan.error:
        return [DriftReason(KINDS["definition"], f"it cannot be run: {plan.error}", entry.file)]
    drifts = drift(with_todays_names(plan, row.inputs), inputs_of(project, plan), settings.tool_version)
    news = (one for one in drifts if one.group != "sample" and not (found and one.part == "adapter"))
    own = [_named(project, entry, change) for change in news]
    own += [DriftReason(KINDS["env"], why) for why in known_faults(plan, row.inputs)]
    if short := lacks_trials(settings, run, row, entry):
        own.append(DriftReason(KINDS["sample"], short))
    return [*own, *found]


def _named(project: Project, definition: Definition, change: Drift) -> DriftReason:
    """A change as a DriftReason, with the file that its part comes from."""
    settings, library, part = project.settings, project.suite.library, change.part
    if change.group == "skill":
        folders = {label: folder.path for folder, label in folder_labels(definition).items()}
        holders = (label for label in folders if part.startswith(f"{label}/"))
        owner = max(holders, key=len, default=part.partition("/")[0])
        if not (rest := part[len(owner) + 1 :]):
            return DriftReason(change.kind, str(change))
        skill = None if owner in folders else library.skills.find(owner)
        folder = folders.get(owner) or (settings.steering if owner == "steering" else skill and skill.path)
        name = settings.shown(folder / rest) if folder else part
        return DriftReason(change.kind, str(change._replace(part=name)), name)
    if change.group == "checks":
        return DriftReason(change.kind, f"{change}, and its checks could read that", part)
    file = None
    if change.group == "definition" and part not in ("gates", "require_effect"):
        fixtures = {f"task {number} fixture": task.fixture for number, task in enumerate(definition.tasks)}
        file, fixture = definition.file, fixtures.get(part)
        if fixture and change.before and change.after and (path := library.fixture_file(fixture.name)):
            file = settings.shown(path)
    elif change.group == "judge" and settings.template_file:
        file = settings.shown(settings.template_file)
    elif change.group == "env" and part in project.agent.tool.identity.get("files", {}):
        return DriftReason(change.kind, str(change), part)
    return DriftReason(change.kind, f"{file}: {change}" if file else str(change), file)


def kinds_of(found: list[DriftReason]) -> list[str]:
    return [kind for kind in dict.fromkeys((*KINDS.values(), UNHASHED)) if any(c.kind == kind for c in found)]


_FLAG_TYPES = {
    "model": str,
    "epoch": str,
    "judge": str,
    "trials": int,
    "max_trials": int,
    "adaptive": bool,
    "scaffold": bool,  # a survey runs no script
    "timeout": float,
}


class SurveyedRow(NamedTuple):
    row: Row
    changes: list[DriftReason]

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
    folders = run.skill_folders(settings.root)
    with contextlib.ExitStack() as stack:

        @functools.cache
        def opened(flags: frozenset[tuple[str, Any]]) -> Project:
            project = stack.enter_context(Project(_under(settings, dict(flags), warn), folders))
            project.known_commits |= run.fixture_commits
            return project

        if rows is None and not (rows := run.with_definitions(opened(frozenset()).suite.entries).rows):
            raise no_rows(run)
        findings = []
        for row in rows:
            flags = recorded_flags(run.meta_of(row).config)
            if row.adapter in settings.adapters:
                flags["adapter"] = row.adapter
            asked = frozenset({**flags, **given}.items())
            found = [] if row.status == "SKIP" else _changes(opened(asked), run, row, given)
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


def _changes(project: Project, run: RunFolder, row: Row, given: Mapping[str, Any]) -> list[DriftReason]:
    entry = next((entry for entry in project.suite.entries if entry.id == row.id), None)
    found = changes(project, run, row, entry)
    # An old run does not record whether its number of trials came from a flag, so it is held only to a given one.
    if "trials" in given and row.is_legacy and is_hashed(row) and isinstance(entry, Definition):
        short = lacks_trials(project.settings, run, row, entry)
        found += [DriftReason(KINDS["sample"], short)] if short else []
    return found
