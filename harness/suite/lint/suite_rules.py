"""A whole suite's findings: each skill's and definition's, and what nothing uses."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.errors import InputError
from harness.suite.definitions import YAML_SUFFIXES
from harness.suite.lint.definition_rules import lint_definition
from harness.suite.lint.findings import LintFinding, finding_for
from harness.suite.lint.skill_rules import file_of, lint_skill
from harness.suite.loading import Suite, skills_of, text_of
from harness.suite.model import Broken, Definition, Entry
from harness.suite.passed_over import search_warnings, unread_files, with_tools
from harness.suite.skills import Skill, skill_file


class LintResult(NamedTuple):
    findings: list[LintFinding]
    skills: int
    definitions: int


def lint(suite: Suite, folders: Sequence[Path] = ()) -> LintResult:
    """Every finding, in order. With `folders`, only for those skills and the definitions that use them."""
    library, settings = suite.library, suite.library.settings
    entries = [entry for entry in suite.entries if not entry.retired]
    used = [skill for entry in entries for skill in skills_of(entry)]
    known = {skill.real_path: skill for skill in (*used, *library.skills.all())}
    skills = [known.get(one.resolve()) or library.skills.at(one) for one in filter(skill_file, folders)]
    if folders:
        entries = [e for e in entries if e.owner in folders or any(_uses(e, skill) for skill in skills)]
    findings = [] if folders else list(_unused_fixtures(suite))
    findings += _not_run(suite, folders)
    tested = {skill.real_path for skill in used}
    for group in library.skills.by_label.values():  # a copy of a tested skill needs no tests of its own
        tested |= {group[0].real_path} if not folders and any(s.real_path in tested for s in group) else set()
    broken = [entry for entry in entries if isinstance(entry, Broken)]
    for skill in (skills := list(dict.fromkeys(skills if folders else known.values()))):
        findings += lint_skill(skill)
        if skill.real_path not in tested and not any(_uses(entry, skill) for entry in broken):
            message = f"no definition tests this skill. Draft one with: eval-harness init {skill.shown}"
            findings.append(LintFinding(file_of(skill), None, "no-eval", message))
    for entry in entries:
        if isinstance(entry, Broken):
            findings.append(finding_for("broken-definition", entry.cause))
        else:
            findings += lint_definition(entry, settings)
    ordered = sorted(set(findings), key=lambda finding: finding._replace(line=finding.line or 0))
    return LintResult(ordered, len(skills), len(entries))


def _not_run(suite: Suite, folders: Sequence[Path]) -> Iterator[LintFinding]:
    settings = suite.library.settings
    for unread in unread_files(suite, folders):
        yield LintFinding(unread.shown, None, "not-run", f"it is not run, as it is {with_tools([unread])}.")
    for message in () if folders else search_warnings(suite):
        yield LintFinding(settings.shown(settings.file or settings.root), None, "not-run", message)


def _mentions(entry: Broken, name: str) -> bool:
    """Whether a file that did not load has this name in it. One fault should not raise a second alarm."""
    return bool(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text_of(entry)))


def _uses(entry: Entry, skill: Skill) -> bool:
    if isinstance(entry, Broken):
        if entry.owner and not skill_file(entry.owner):  # a case, of its plugin's skills or of its own
            return entry.owner.is_relative_to(
                skill.plugin.path if skill.plugin_name and skill.plugin else skill.path
            )
        return entry.owner == skill.path if entry.owner else _mentions(entry, skill.name)
    return any(held.real_path == skill.real_path for held in skills_of(entry))


def _unused_fixtures(suite: Suite) -> Iterator[LintFinding]:
    library, settings = suite.library, suite.library.settings
    tasks = [task for entry in suite.entries if isinstance(entry, Definition) for task in entry.tasks]
    used = {task.fixture.name for task in tasks if task.fixture}
    broken = [entry for entry in suite.entries if isinstance(entry, Broken)]
    others = {settings.judges_file, *(entry.path for entry in suite.entries)}
    for path in sorted(settings.fixtures.glob("*")):
        if path.suffix.lower() not in YAML_SUFFIXES or path.stem in used or path in others:
            continue
        if not any(_mentions(entry, path.stem) for entry in broken):
            message = "no definition uses this fixture."
            try:
                library.fixture(path.name)
            except InputError as error:
                message += f" It cannot be read, either: {error}"
            yield LintFinding(settings.shown(path), None, "unused-fixture", message)
