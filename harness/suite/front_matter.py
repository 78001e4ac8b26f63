"""The front matter of a skill's SKILL.md, as far as it can be read."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from harness.errors import InputError
from harness.files import File, decode
from harness.suite.parsing import parse_yaml
from harness.suite.skills import Skill
from harness.wording import one_line


class FrontMatter(NamedTuple):
    fields: dict[str, Any]
    problem: str | None = None  # why a strict agent would skip the skill
    line: int = 1

    @property
    def description(self) -> str:
        return str(self.fields.get("description") or "")


def front_matter(skill: Skill) -> FrontMatter:
    return parse_front_matter(skill.files.get("SKILL.md", File(b"")).data)


def front_matter_warning(skill: Skill) -> str | None:
    found = front_matter(skill)
    return found.problem and (
        f"{skill.shown}/SKILL.md:{found.line}: {found.problem} Some agents will skip this skill, "
        "which makes the treatment a second baseline."
    )


@lru_cache(maxsize=256)  # many definitions name one skill
def parse_front_matter(content: bytes) -> FrontMatter:
    try:
        text = decode(content, "")
    except InputError as error:
        return FrontMatter({}, error.cause, error.line or 1)
    if not (block := re.match(r"---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", text, re.S)):
        return FrontMatter({}, "there is no front matter between two --- lines.")
    body = block[1] or ""
    try:
        fields = parse_yaml("\n" + body, "").data
    except InputError as error:
        pairs = re.findall(r"(?m)^([\w-]+):[ \t]*(.*(?:\n[ \t]+.*)*)", body)
        fields = {key: one_line(value.lstrip(">|")).strip("\"'") for key, value in pairs}
        return FrontMatter(fields, f"the front matter is {error.cause.removeprefix('is ')}", error.line or 1)
    if not isinstance(fields, dict):
        return FrontMatter({}, "the front matter has no name or description.")
    if not content.startswith(b"---"):
        return FrontMatter(fields, "the file has a byte-order mark or is not UTF-8.")
    return FrontMatter(fields)
