"""Whether a recorded row still describes the tree. `staleness` and `--changed-only` both ask here."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from harness.graph.identity import KINDS, Drift, drift, inputs_of
from harness.graph.plan import is_adaptive, make_plans, skip_reason, trials_for
from harness.graph.project import Project
from harness.graph.tools import same_version
from harness.hashing import ALGORITHM
from harness.runs.drift.old_hashes import hashed_files, old_hashes, template_hashes
from harness.runs.folder import Row, RunFolder
from harness.runs.recorded import OLD_ALGORITHM, agent_of, details_for, field, trials_made
from harness.suite.model import Broken, Definition, Entry
from harness.suite.settings import Settings

UNHASHED = "UNHASHED"
_LOST_SKILL = re.compile(r': no (skill|steering file) "')
_VERSION = re.compile(r"\d+\.\d[\w.+-]*")


class Difference(NamedTuple):
    kind: str
    detail: str
    file: str | None = None  # where it is known


def is_hashed(row: Row) -> bool:
    if row["hash_algorithm"] == OLD_ALGORITHM:
        return bool(row.get("skill_hash") and row.get("def_hash"))
    return row["hash_algorithm"] == ALGORITHM and bool(row.get("inputs"))


def lacks_trials(settings: Settings, row: Row, definition: Definition) -> str | None:
    """More trials than asked for are no drift. It needs no hashing."""
    made, asked = trials_made(row), trials_for(definition, settings)
    if definition.kind == "eval" and is_adaptive(settings):
        most = max(asked, settings.max_trials or 0)
        if field(field(row, "inputs"), "sample").get("trials") == f"adaptive, {asked} to {most}":
            return None
        asked = most
    # The oldest rows do not list their scores, and then the count is unknown.
    return f"it rests on {made} of the {asked} trials asked for" if 0 < made < asked else None


def changes(project: Project, run: RunFolder, row: Row, entry: Entry | None) -> list[Difference]:
    """What differs between a row and the tree; nothing if it is current. `entry` is today's of its id."""
    if not is_hashed(row):
        known = row["hash_algorithm"] in (ALGORITHM, OLD_ALGORITHM)
        why = "it has no hashes" if known else f"its hash algorithm, {row['hash_algorithm']}, is unknown"
        return [Difference(UNHASHED, why)]
    if entry is None:
        return [Difference(KINDS["definition"], f'no definition has the id "{row["id"]}" any more')]
    if isinstance(entry, Broken):
        kind = KINDS["skill" if _LOST_SKILL.search(entry.error) else "definition"]
        return [Difference(kind, f"the definition is broken: {entry.error}", entry.file)]
    settings, found = project.settings, []
    if row["adapter"] != settings.adapter:
        found.append(Difference(KINDS["env"], f"adapter changed ({row['adapter']} -> {settings.adapter})"))
    if row["hash_algorithm"] == OLD_ALGORITHM:
        return [*_old_changes(project, row, entry), *found]
    if entry.retired and field(details_for(run, row), "definition").get("file") != entry.file:
        return [Difference(KINDS["definition"], f"it was retired, to {entry.file}", entry.file)]
    if reason := skip_reason(entry, settings):
        return found or [Difference(KINDS["definition"], f"{entry.file} now {reason}", entry.file)]
    [plan] = make_plans(project, [entry])
    if plan.error:
        return [Difference(KINDS["definition"], f"it cannot be run: {plan.error}", entry.file)]
    drifts = drift(row["inputs"], inputs_of(project, plan), settings.tool_version)
    own = [
        _named(project, entry, change)
        for change in drifts
        if change.group != "sample" and not (found and change.part == "adapter")
    ]
    if short := lacks_trials(settings, row, entry):
        own.append(Difference(KINDS["sample"], short))
    return [*own, *found]


def _named(project: Project, definition: Definition, change: Drift) -> Difference:
    """With the file that the part comes from."""
    settings, library, part = project.settings, project.suite.library, change.part
    if change.group == "skill":
        owner, _, rest = part.partition("/")
        folders = {skill.name: skill.path for c in definition.conditions for skill in c.skills}
        skill = None if owner in folders else library.skills.find(owner)
        folder = folders.get(owner) or (settings.steering if owner == "steering" else skill and skill.path)
        name = settings.shown(folder / rest) if folder else part
        return Difference(change.kind, str(change._replace(part=name)), name)
    file = None
    if change.group == "definition" and part not in ("gates", "require_effect"):
        file, task = definition.file, re.fullmatch(r"task (\d+) fixture", part)
        fixture = definition.tasks[int(task[1])].fixture if task and change.after else None
        if fixture and change.before and (path := library.fixture_file(fixture.name)):
            file = settings.shown(path)
    elif change.group == "judge" and settings.template_file:
        file = settings.shown(settings.template_file)
    elif change.group == "env" and part in project.agent.tool.identity.get("files", {}):
        return Difference(change.kind, str(change), part)
    return Difference(change.kind, f"{file}: {change}" if file else str(change), file)


def _old_changes(project: Project, row: Row, definition: Definition) -> Iterator[Difference]:
    settings = project.settings
    files = hashed_files(project.suite.library, definition)
    today = {name: old_hashes(settings, paths) for name, paths in files.items()}
    today["judge_hash"] = template_hashes(settings) or ["the built-in template"]
    for name, group in (("skill_hash", "skill"), ("def_hash", "definition"), ("judge_hash", "judge")):
        if row.get(name) and row[name] not in today[name]:
            yield Difference(KINDS[group], f"{name} changed ({row[name]} -> {today[name][0]})")
    # Of an old env_id only the version is compared: its judges are those that happened to be live.
    was = agent_of(row)[0]
    now = project.agent.tool.installed if row["adapter"] == settings.adapter else None
    if was and now and not same_version(_bare(was), _bare(now), settings.tool_version):
        yield Difference(KINDS["env"], f"tool version changed ({was} -> {now})")


def _bare(version: str) -> str:
    """The two harnesses may keep different words around the same number."""
    return match[0] if (match := _VERSION.search(version)) else version


def kinds_of(found: list[Difference]) -> list[str]:
    return [kind for kind in dict.fromkeys((*KINDS.values(), UNHASHED)) if any(c.kind == kind for c in found)]
