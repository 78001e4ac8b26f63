"""What was seen and is not run: eval files that no definition comes from, and skills that have none."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from harness import limits
from harness.files import content_or_nothing, decode
from harness.suite.eval_files import has_evals_name, is_eval_file, is_tool_output
from harness.suite.loading import Suite, skills_of, text_of
from harness.suite.model import Broken, Definition
from harness.suite.search import EvalLike, search
from harness.suite.skills import Skill, skill_file
from harness.wording import some_of

SEE_LINT = " (`lint` lists all)"
_SIGNS_OF_CASES = (
    rb"(?i)prompt|query|question|expect|assert|criteri|rubric|grader|stimuli|scenario|should|tasks?\b"
)
_OTHER_FORMAT = "in a format that is not read; write the cases in evals/evals.json"
_TOOLS = {  # what shows each in a file's name and text
    "promptfoo": r"\Apromptfoo|promptfoo\.dev/config-schema|(?ms:^providers:.*^tests:)",
    "Vally": r"(?m)^stimuli:",
    "waza": r"microsoft/waza|(?m:^ +trials_per_task:)|(?m:^tasks:\s+- +\S*\*)",
}
_NO_OWNER = 'in no skill\'s evals folder; move it there, or give it a "skill_name" and put it in evals/'


class Unread(NamedTuple):
    """An evals file or a case's folder that no definition comes from."""

    shown: str
    why: str  # completes "it is ..."
    tool: str | None = None  # whose format it is in


def unread_files(suite: Suite, folders: Sequence[Path] = ()) -> list[Unread]:
    """The evals that are not run. With `folders`, only those that may be about these skills."""
    settings, skills = suite.library.settings, suite.library.skills
    searched = {skill.path for skill in skills.every()}
    seen = [*skills.seen.evals, *search(set(filter(skill_file, folders)) - searched, settings.root).evals]
    read = {path for entry in suite.entries for path in (entry.path, entry.owner) if path}
    if not (seen := [one for one in dict.fromkeys(seen) if one.path not in read and _holds_cases(one.path)]):
        return []
    from harness.suite.skill_evals.owners import neighbours

    def concerns(one: EvalLike) -> bool:
        near = neighbours(one.path, [*skills.every(), *map(skills.at, filter(skill_file, folders))])
        return any(skill.path.resolve() == folder.resolve() for skill in near for folder in folders)

    real = set(map(os.path.realpath, read))
    tasks = [task for entry in suite.entries if isinstance(entry, Definition) for task in entry.tasks]
    inputs = {file.data for task in tasks if task.fixture for file in task.fixture.files.values()}
    namesakes = {str(skill.path): group[0] for group in skills.by_label.values() for skill in group}
    return [
        Unread(settings.shown(one.path), _why(one, namesakes.get(one.inside or "")), _tool_of(one.path))
        for one in seen
        if os.path.realpath(one.path) not in real and (not folders or concerns(one))
        if one.path.is_dir() or content_or_nothing(one.path) not in inputs
    ]


def _holds_cases(path: Path) -> bool:
    if (
        path.is_dir()
        or has_evals_name(path.name)
        or re.search(r"(^|\.)evals?\.(?!json$)|^promptfoo", path.name.lower())
    ):
        return True
    if is_tool_output(path.name) or path.name.startswith((".", "package", "tsconfig")):
        return False
    content = content_or_nothing(path)
    if path.suffix == ".json" and not path.parent.name.startswith(("eval", "case", "task", "scenario")):
        return is_eval_file(path.name, content, among_evals=True)
    return bool(re.search(_SIGNS_OF_CASES, content))


def _why(one: EvalLike, namesake: Skill | None) -> str:
    from harness.suite.skill_evals.definitions import is_readable

    if not is_readable(one.path):
        return _OTHER_FORMAT
    if not is_eval_file(one.path.name, content_or_nothing(one.path)) and str(one.path.parent) == one.inside:
        return "not known as evals by that name; move it into the skill's evals/"
    if namesake and str(namesake.path) != one.inside:
        return "in a second skill of the same name; name that skill's folder to run it"
    if one.inside and not namesake:
        return "in a test's sample or another project; name that skill's folder to run it"
    return _NO_OWNER


def _tool_of(path: Path) -> str | None:
    """The tool whose format a file is in, where that shows. Waza's tasks lie below its eval.yaml."""
    for one in (path, *(folder / "eval.yaml" for folder in path.parents[:2])):
        text = f"{one.name}\n{decode(content_or_nothing(one), '', 'replace')}"
        if tool := next((tool for tool, sign in _TOOLS.items() if re.search(sign, text)), None):
            return tool
    return None


def with_tools(unread: Sequence[Unread]) -> str:
    """Why these files, which share that reason, are not run, with the tools whose formats they are in."""
    tools = sorted({one.tool for one in unread if one.tool}) if unread[0].why == _OTHER_FORMAT else []
    return unread[0].why.replace(";", f" ({', '.join(tools)});") if tools else unread[0].why


def untested_skills(suite: Suite, folders: Sequence[Path] = ()) -> list[Skill]:
    """The skills that no active definition uses. With `folders`, those of them that have no evals of their own."""
    skills, active = suite.library.skills, [entry for entry in suite.entries if not entry.retired]
    owners = {entry.owner for entry in active if entry.owner}
    if folders:
        real = {owner.resolve() for owner in owners}
        named = {folder for folder in folders if not skill_file(folder)}
        cases = (entry for entry in active if entry.owner in named)
        real |= {skill.real_path for entry in cases for skill in skills_of(entry)}
        return [skills.at(folder) for folder in folders if folder.resolve() not in real]
    used = owners | {skill.path for entry in active for skill in skills_of(entry)}
    unused = [group[0] for group in skills.by_label.values() if not any(one.path in used for one in group)]
    broken = " ".join(text_of(entry) for entry in active if isinstance(entry, Broken) and not entry.owner)
    return [skill for skill in unused if skill.name not in broken]


def warnings_for(suite: Suite, folders: Sequence[Path] = ()) -> list[str]:
    """A line for each reason that evals are not run, however many they are."""
    by_reason = defaultdict(list)
    for unread in unread_files(suite, folders):
        by_reason[unread.why].append(unread)
    found = [
        f"not run: {some_of((one.shown for one in alike), rest=SEE_LINT)}: {with_tools(alike)}."
        for alike in by_reason.values()
    ]
    return found if folders else [*search_warnings(suite), *found]


def search_warnings(suite: Suite) -> list[str]:
    """What the search for skills did not reach."""
    settings, found = suite.library.settings, []
    if settings.skills_chosen and (absent := [path for path in settings.skills if not path.is_dir()]):
        found.append(f"the skills setting names {some_of(map(settings.shown, absent))}, which is no folder.")
    skills = suite.library.skills
    elsewhere = [
        settings.shown(path)
        for path in skills.seen.elsewhere
        if not any(skill.real_path.is_relative_to(path.resolve()) for skill in skills.every())
    ]
    if elsewhere:
        cure = "name it in the skills setting to run its evals"
        found.append(f"not searched: {some_of(elsewhere)}: a submodule or a link; {cure}.")
    if skills.seen.unfinished:
        cure = "Name the folders that hold them in the skills setting."
        found.append(f"the search for skills stopped after {limits.SEARCHED_FOLDERS} folders. {cure}")
    return found


def notes_for(suite: Suite, folders: Sequence[Path] = ()) -> list[str]:
    """A line that names the skills for which nothing is run, if there are any."""
    shown = [skill.shown for skill in untested_skills(suite, folders)]
    lack = "No evals of their own" if folders else "No evals"
    return [f"{lack}, so not run: {some_of(shown, rest=SEE_LINT)}."] if shown else []
