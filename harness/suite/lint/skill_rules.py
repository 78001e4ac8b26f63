"""A skill's front matter against the Agent Skills rules, and its links."""

import os
import posixpath
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from harness.errors import InputError, suggest
from harness.files import decode
from harness.suite.lint.findings import Finding, finding_for
from harness.suite.skills import VALID_NAME, Skill, front_matter

_MAX_DESCRIPTION = 1024
_FENCE = re.compile(r"[ \t>]*(`{3,}|~{3,})(.*)")
_LINK = re.compile(
    r"\]\((?:<([^>\n]{1,300})>|([^()\s]{1,300}))(?:[ \t]+[\"'][^)]{0,300})?\)|^\[[^\]^]+\]:\s*(\S+)"
)
_QUOTED = re.compile(r"`((?:\./)?references/[^`\s]+\.\w+)`")
_NOT_A_FILE = re.compile(r"^(\w[\w+.-]*:|[/~])|[{}<>*$\[]|\.\.\.|…")


def lint_skill(skill: Skill) -> Iterator[Finding]:
    try:
        files = skill.files
    except InputError as error:
        yield finding_for("broken-skill", error)
        return
    text = decode(files["SKILL.md"].data, "", errors="replace") if "SKILL.md" in files else ""
    file = posixpath.normpath(f"{skill.shown}/SKILL.md")
    found = front_matter(skill)
    if found.problem:
        message = f"{found.problem} Some agents will skip this skill."
        yield Finding(file, found.line, "front-matter" if found.fields else "broken-skill", message)
    if found.fields or not found.problem:
        for key, message in _field_faults(found.fields, skill):
            match = re.search(rf"(?m)^{key}:", text)
            line = text.count("\n", 0, match.start()) + 1 if match else 1
            yield Finding(file, line, f"skill-{key}", message)
    yield from _links(skill, file, text)


def _field_faults(fields: dict[str, Any], skill: Skill) -> Iterator[tuple[str, str]]:
    """The key and the message of each fault in the front matter's name and description."""
    name, description = fields.get("name"), fields.get("description")
    if not isinstance(name, str) or not name:
        yield "name", f'the front matter needs "name: {skill.name}".'
    elif not VALID_NAME.fullmatch(name):
        yield "name", f'the name "{name}" must be 1 to 64 lower-case letters, digits and single hyphens.'
    elif name != skill.name:
        yield "name", f'the name "{name}" must be the folder\'s, "{skill.name}".'
    if not isinstance(description, str) or not description.strip():
        yield "description", 'the front matter needs a "description": text that says when to use the skill.'
    elif (size := len(description.strip())) > _MAX_DESCRIPTION:
        yield "description", f"the description has {size} characters, and the limit is {_MAX_DESCRIPTION}."


def _links(skill: Skill, file: str, text: str) -> Iterator[Finding]:
    folders = {posixpath.dirname(path) for path in skill.files}
    for line, written, quoted in _targets(text):
        target = posixpath.normpath(unquote(re.split("[#?]", written)[0]))
        if target == "." or _NOT_A_FILE.search(written) or not re.search(r"[./]", target):
            continue
        if target in skill.files or any(f"{folder}/".startswith(f"{target}/") for folder in folders):
            continue
        if target.startswith("../") and os.path.exists(skill.path / target) and _in_sibling(skill, target):
            continue
        # Lookups go by the list of files, so that a wrong letter case is found on macOS too.
        if os.path.exists(skill.path / target) and target.lower() not in map(str.lower, skill.files):
            message = f'"{written}" is not installed with the skill, so the agent cannot follow this link.'
            yield Finding(file, line, "not-installed", message)
        elif not quoted or "references" in folders:  # else it speaks of the user's project
            hint = suggest(target, skill.files)
            message = f'"{written}" is not in the skill.' + (hint if "Did you mean" in hint else "")
            yield Finding(file, line, "dead-link", message)


def _in_sibling(skill: Skill, target: str) -> bool:
    """Whether a link leads into a skill beside this one. Users install a collection's skills together."""
    return (skill.path.parent / target.split("/")[1] / "SKILL.md").is_file()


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
            yield from ((number, target, True) for target in _QUOTED.findall(line) if target not in linked)
