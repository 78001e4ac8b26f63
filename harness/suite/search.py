"""The search of a folder, at any depth, for skills and for files that look like evals. It reads only names."""

import glob
import os
import re
from collections import deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from harness import limits
from harness.files import content_or_nothing
from harness.suite.eval_files import LIKELY_EVAL_FOLDERS, has_evals_name
from harness.suite.skills import SKILL_FILES, skill_file

TEST_FOLDERS = {"tests", "test", "__tests__"}
_NEVER = {
    *("node_modules", "site-packages", "bower_components", "__pycache__", ".git", ".hg", ".svn", ".jj"),
    *(".venv", ".tox", ".nox", ".cache", ".mypy_cache", ".yarn", ".next", ".terraform", ".gradle"),
}
# A skill or a plugin may have one of these names, and is then searched.
_VENDORED = {"vendor", "vendored", "third_party", "third-party", "venv", "Pods", "dist", "build", "target"}
_GENERATED_MARKS = {"pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"}
_RUN_MARKS = {"scores.jsonl", "meta.json", "definitions"}  # a run folder, which has copies of evals
_PLUGIN_MARKS = {".claude-plugin", ".codex-plugin"}
_SAMPLES = {*TEST_FOLDERS, "testdata", "fixtures", "__fixtures__"}
_INPUTS = {  # by zone: the folders that hold what tests read or write
    "evals": {"files", "fixtures", "inputs", "outputs", "results", "mocks"},
    "samples": {"data", "fixtures", "testdata", "__fixtures__"},
}
_TELLING = re.compile("eval|trigger|prompt|cases")  # each name that is looked for has one of these
# Patterns are left to `re` to compile at first use, since most folders need none of them.
_OTHER_TOOLS = r"(.+\.)?evals?\.(ya?ml|jsonl)|.+\.eval\.md|promptfooconfig.*\.(ya?ml|json|[cm]?[jt]s)"
_LOOSELY_NAMED = r"((.+[-_.])?(evals?|evaluations?|triggers?)([-_.].+)?|test[-_]?(prompts|cases))\.json"
_DATA = (".json", ".jsonl", ".yaml", ".yml", ".csv", ".toml")
_CASE_FILES = {"prompt.md", "case.yaml", "task.md", "task.yaml", "task.toml"}
_CASE_FOLDERS = {"cases", "tasks", "scenarios", "triggers"}

# Among "evals" and "samples", a SKILL.md is a test's input and no skill of the project.
Zone = Literal["open", "skills", "evals", "samples"]


class EvalLike(NamedTuple):
    """A file, or a case's folder, whose name or place says that it may hold evals."""

    path: Path
    inside: str | None  # the nearest folder around it that has a SKILL.md


@dataclass
class SearchResult:
    """What a search saw, nearest first."""

    skills: list[Path] = field(default_factory=list)
    nested: list[Path] = field(default_factory=list)  # folders with a SKILL.md inside a skill's own
    plugins: list[Path] = field(default_factory=list)
    evals: list[EvalLike] = field(default_factory=list)
    elsewhere: list[Path] = field(default_factory=list)  # submodules and links with skills, not entered
    unfinished: bool = False  # there were too many folders


def _names(folder: str | Path) -> list[str]:
    try:
        return os.listdir(folder)
    except (OSError, ValueError):
        return []


def holds_copies(folder: str | Path) -> bool:
    """Whether a folder holds installed packages, or skill-creator's snapshots and outputs."""
    name = os.path.basename(folder)
    if not name.endswith("-workspace"):
        return name in _NEVER
    names = _names(folder)
    made = (re.search(r"snapshot|^iteration-\d|^eval-\d", name) for name in names)
    return any(made) and not skill_file(folder)


def expand(pattern: Path, project: Path) -> list[Path]:
    """The folders that an entry of the `skills` setting means. A glob that matches none stays as it is."""
    if os.path.exists(pattern):
        return [pattern]
    written = pattern.relative_to(project) if pattern.is_relative_to(project) else pattern
    folders = []
    for match in map(Path, sorted(glob.glob(str(written), root_dir=project, recursive=True))):
        folder = match.parent if match.name in SKILL_FILES else match
        above = [parent for parent in folder.parents if parent.name not in written.parts]
        copied = any(holds_copies(project / one) for one in (folder, *above))
        if (project / folder).is_dir() and not copied and not any(one.name in _VENDORED for one in above):
            folders.append(project / folder)
    return folders or [pattern]


def search(folders: Iterable[Path], project: Path, skipped: Collection[str] = ()) -> SearchResult:
    """What lies in these folders, but for the paths in `skipped`, vendored code and other checkouts."""
    found, tops = SearchResult(), dict.fromkeys(map(str, folders))
    pending: deque[tuple[str, Zone, str | None]] = deque()
    pending += ((top, "open" if top == str(project) else "skills", None) for top in tops)
    links = []
    for _ in range(limits.SEARCHED_FOLDERS):
        if not pending:
            break
        folder, zone, inside = pending.popleft()
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError:
            continue
        name, is_top = os.path.basename(folder), folder in tops
        is_skill, is_plugin = (
            not entries.keys().isdisjoint(SKILL_FILES),
            not _PLUGIN_MARKS.isdisjoint(entries),
        )
        if not is_top and _is_foreign(name, entries, is_skill or is_plugin):
            is_submodule = b"/modules/" in content_or_nothing(Path(folder, ".git"))
            found.elsewhere += [Path(folder)] if is_submodule and _offers_skills(folder) else []
            continue
        if zone in ("open", "skills"):
            if not is_top and "eval-harness.toml" in entries and not is_skill:
                zone = "samples"  # another project, which runs its own
            elif is_skill:
                is_part = inside and os.path.basename(os.path.dirname(folder)) != "skills"
                (found.nested if is_part else found.skills).append(Path(folder))
                zone = "open"
            elif not is_plugin:
                zone = _zone_of(name, zone, is_top)
        found.plugins += [Path(folder)] if is_plugin and zone in ("open", "skills") else []
        inside = folder if is_skill else inside
        if zone == "evals" and name not in LIKELY_EVAL_FOLDERS and not _CASE_FILES.isdisjoint(entries):
            found.evals.append(EvalLike(Path(folder), inside))
            continue
        for child in sorted(child for child, entry in entries.items() if entry.is_dir(follow_symlinks=False)):
            path = entries.pop(child).path
            if not (path in skipped or path in tops or child in _INPUTS.get(zone, ()) or holds_copies(path)):
                pending.append((path, zone, inside))
        if zone == "evals" or name in LIKELY_EVAL_FOLDERS or _TELLING.search("/".join(entries).lower()):
            paths = (entries[child].path for child in sorted(entries) if _may_hold_evals(child, name, zone))
            found.evals += [EvalLike(Path(path), inside) for path in paths if path not in skipped]
        for link in sorted(Path(entry.path) for entry in entries.values() if entry.is_symlink()):
            if zone == "skills" and skill_file(link):
                links.append(link)
            elif zone in ("open", "skills") and _offers_skills(link):
                found.elsewhere.append(link)
    found.skills += links  # last, so that a skill is known by its real folder where that was seen
    found.unfinished = bool(pending)
    return found


def _is_foreign(name: str, entries: dict[str, os.DirEntry[str]], is_component: bool) -> bool:
    """Whether a folder holds what tools made or others wrote. A `.git` file marks a worktree or a submodule."""
    if not _GENERATED_MARKS.isdisjoint(entries) or (".git" in entries and entries[".git"].is_file()):
        return True
    holds_results = (name == "results" and "store" in entries) or entries.keys() >= _RUN_MARKS
    return not is_component and (name in _VENDORED or holds_results)


def _offers_skills(folder: str | Path) -> bool:
    """Whether a folder shows at a glance that it is a skill, a plugin or a folder of skills."""
    names = _names(folder)
    return bool(names) and (Path(folder).name == "skills" or not {"skills", *SKILL_FILES}.isdisjoint(names))


def _zone_of(name: str, around: Zone, is_top: bool) -> Zone:
    if name in LIKELY_EVAL_FOLDERS:
        return "evals"
    if is_top or around == "skills":  # "test" may be a category of skills
        return around
    return "skills" if name == "skills" else "samples" if name in _SAMPLES else "open"


def _may_hold_evals(name: str, folder: str, zone: Zone) -> bool:
    name = name.lower()
    if name.endswith(_DATA) and (
        folder in LIKELY_EVAL_FOLDERS or (zone == "evals" and folder in _CASE_FOLDERS)
    ):
        return True
    if zone == "evals" and name.endswith(".json"):
        return True
    is_prose = folder in LIKELY_EVAL_FOLDERS and name.endswith(".md") and bool(_TELLING.search(name))
    return is_prose or has_evals_name(name) or bool(re.fullmatch(f"{_OTHER_TOOLS}|{_LOOSELY_NAMED}", name))
