"""Finding the folders that are cases."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from harness import limits
from harness.errors import InputError
from harness.files import content_or_nothing, decode
from harness.suite.plugins import Plugin, plugin_at
from harness.suite.search import SearchResult, holds_copies, search

PROMPT, SETTINGS, GRADERS, MOCKS = "prompt.md", "case.yaml", "graders", "mocks"
NO_CASES = (MOCKS, "results")  # the folders of a suite that hold none


def has_case_file(folder: Path) -> bool:
    return any(os.path.isfile(folder / name) for name in (PROMPT, SETTINGS))


def is_surely_case(folder: Path) -> bool:
    """Whether a folder is a case of this format. Other tools have a prompt.md or a case.yaml too."""
    if os.path.isdir(folder / GRADERS):
        return has_case_file(folder)
    text = decode(content_or_nothing(folder / SETTINGS), "", "replace")
    return bool(re.search(r"schema_version\W+1\.[01]\b|\bexecution\W*:", text)) and "graders" in text


def cases_among(folders: Iterable[Path]) -> list[Path]:
    """The folders that are cases. One that lacks its graders counts, where it lies beside one that has them."""
    holds_one = cache(lambda parent: any(map(is_surely_case, parent.iterdir())))
    return [one for one in folders if has_case_file(one) and (is_surely_case(one) or holds_one(one.parent))]


def is_case(folder: Path) -> bool:
    return bool(cases_among([folder]))


def cases_named(path: Path, project: Path) -> list[Path]:
    """The cases that a user means by a path: a case, a folder of them, or what has them as its evals."""
    if not path.is_dir():
        return [path.parent] if path.name in (PROMPT, SETTINGS) and is_case(path.parent) else []
    seen = search([path], project)
    return cases_seen(seen, path) or ([] if seen.skills or seen.plugins else _cases_below(path))


def _cases_below(folder: Path) -> list[Path]:
    found, pending = [], [folder]
    for _ in range(limits.SEARCHED_FOLDERS):
        if not pending:
            break
        if has_case_file(current := pending.pop()):
            found.append(current)
        else:
            pending += _inner_folders(current)
    return cases_among(sorted(found))


def _inner_folders(folder: Path) -> Iterator[Path]:
    try:
        inner = [Path(entry.path) for entry in os.scandir(folder) if entry.is_dir(follow_symlinks=False)]
    except OSError:
        inner = []
    return (path for path in inner if path.name not in NO_CASES and not holds_copies(path))


def cases_seen(seen: SearchResult, project: Path) -> list[Path]:
    """The cases of a project, given what the search for its skills saw."""
    found = cases_among(one.path for one in seen.evals if "evals" in one.path.parts)
    # One in a test's sample or in another project belongs to no plugin or skill of this one.
    if found:
        owners = {project, *seen.plugins, *seen.skills, *seen.nested, *(s.parent.parent for s in seen.skills)}
        found = [case for case in found if _nearest_evals(case).parent in owners]
    own = (evals_folder_of(plugin_in(folder)) for folder in dict.fromkeys((project, *seen.plugins)))
    return list(dict.fromkeys([*found, *(case for folder in own if folder for case in _cases_below(folder))]))


def plugin_in(folder: Path) -> Plugin | None:
    try:
        return plugin_at(folder, ()) if os.path.isdir(folder / ".claude-plugin") else None
    except InputError:
        return Plugin(folder, {})  # its cases say what is wrong


def evals_folder_of(plugin: Plugin | None) -> Path | None:
    """The folder in which a plugin keeps its cases, if it has one."""
    return folder if plugin and (folder := plugin.path / plugin.evals_folder).is_dir() else None


def _nearest_evals(case: Path) -> Path:
    return next((folder for folder in (case, *case.parents) if folder.name == "evals"), case.parent)


def suite_of(case: Path, plugin: Plugin | None) -> Path:
    """The folder that holds a case with its fellows and their shared mocks."""
    if (own := evals_folder_of(plugin)) and case.is_relative_to(own):
        return own
    suite = _nearest_evals(case)
    return suite if plugin is None or plugin.path in suite.parents else case.parent


def folders_between(suite: Path, case: Path) -> Iterable[Path]:
    """The suite's folder, each group on the way, and the case's."""
    return [folder for folder in (*reversed(case.parents), case) if folder.is_relative_to(suite)]
