"""A skill's findings: its file, its front matter and its links."""

import os
import posixpath
import re
from collections.abc import Iterator
from urllib.parse import unquote

from harness.errors import InputError, did_you_mean
from harness.files import decode, prefixes
from harness.suite.components.needs import needs_of
from harness.suite.front_matter import front_matter
from harness.suite.lint.findings import LintFinding, finding_for
from harness.suite.lint.front_matter_rules import field_faults
from harness.suite.skills import Skill, skill_file

_FENCE = re.compile(r"[ \t>]*(`{3,}|~{3,})(.*)")
_LINK = re.compile(
    r"\]\((?:<([^>\n]{1,300})>|([^()\s]{1,300}))(?:[ \t]+[\"'][^)]{0,300})?\)|^\[[^\]^]+\]:\s*(\S+)"
)
# A path in backticks is most often an example. It is a link where the agent is told to read it.
_QUOTED = re.compile(
    r"(?i)\b(?:see|read|load|open|consult|follow|refer to)[:*_ ]+`((?:\./)?references/[^`\s]+\.\w+)`"
)
_EXAMPLE = re.compile(
    r"""(?i)\b(e\.g\.|(for )?example\b[:,*]|for (example|instance)|such as|like\b)|["“][^"”]*`"""
)
_NOT_A_FILE = re.compile(r"^(\w[\w+.-]*:|[/~])|[{}<>*$\[]|\.\.\.|…")


def file_of(skill: Skill) -> str:
    """The skill's SKILL.md as messages show it, in the letter case that it has."""
    name = found.name if (found := skill_file(skill.path)) else "SKILL.md"
    return posixpath.normpath(f"{skill.shown}/{name}")


def lint_skill(skill: Skill) -> Iterator[LintFinding]:
    try:
        files, linked = skill.files, needs_of(skill).files
    except InputError as error:
        yield finding_for("broken-skill", error)
        return
    text = decode(files["SKILL.md"].data, "", errors="replace") if "SKILL.md" in files else ""
    file = file_of(skill)
    if (name := posixpath.basename(file)) != "SKILL.md":
        message = (
            f"most agents skip a skill whose file is {name}. Trials install it as SKILL.md; rename it so."
        )
        yield LintFinding(file, None, "skill-file", message)
    found = front_matter(skill)
    if found.problem:
        message = f"{found.problem} Some agents will skip this skill."
        yield LintFinding(file, found.line, "front-matter" if found.fields else "broken-skill", message)
    if found.fields or not found.problem:
        for key, rule, message in field_faults(found.fields, skill):
            match = re.search(rf"(?m)^{re.escape(key)}:", text)
            line = text.count("\n", 0, match.start()) + 1 if match else 1
            yield LintFinding(file, line, rule, message)
    yield from _links(skill, file, text, [place.path for place in linked if place.start != "plugin"])


def _links(skill: Skill, file: str, text: str, linked: list[str]) -> Iterator[LintFinding]:
    installed = {path for name in (*skill.files, *linked) for path in prefixes(name)}
    for line, written, quoted in _targets(text):
        target = posixpath.normpath(unquote(re.split("[#?]", written)[0]))
        if target == "." or _NOT_A_FILE.search(written) or not re.search(r"[./]", target):
            continue
        if target in installed or posixpath.relpath(skill.real_path / target, skill.real_path) in installed:
            continue
        # Lookups go by the list of files, so that a wrong letter case is found on macOS too.
        if os.path.exists(skill.path / target) and target.lower() not in map(str.lower, skill.files):
            message = f'"{written}" is not installed with the skill, so the agent cannot follow this link.'
            yield LintFinding(file, line, "not-installed", message)
        elif not quoted or "references" in installed:  # else it speaks of the user's project
            message = f'"{written}" is not in the skill.' + did_you_mean(target, skill.files)
            yield LintFinding(file, line, "dead-link", message)


def _targets(text: str) -> Iterator[tuple[int, str, bool]]:
    """Each link and each quoted references/ path: its line, its target, and whether it is quoted. Code is skipped."""
    fence = ""
    for number, line in enumerate(text.split("\n"), 1):
        mark = _FENCE.match(line)
        if fence:
            fence = "" if mark and mark[1].startswith(fence) and not mark[2].strip() else fence
        elif mark and "```" not in mark[2]:
            fence = mark[1]
        else:
            linked = ["".join(groups) for groups in _LINK.findall(re.sub(r"`[^`]*`", "code", line))]
            yield from ((number, target, False) for target in linked)
            quoted = [m[1] for m in _QUOTED.finditer(line) if not _EXAMPLE.search(line, 0, m.start(1))]
            yield from ((number, target, True) for target in quoted if target not in linked)
