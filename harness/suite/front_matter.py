"""Where a file's front matter lies, and what that of a skill's SKILL.md says, as far as it can be read."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any, AnyStr, NamedTuple

from harness.errors import InputError
from harness.files import File, decode
from harness.suite.parsing import parse_yaml
from harness.wording import one_line

if TYPE_CHECKING:
    from harness.suite.skills import Skill


class Fences(NamedTuple):
    """The patterns of the two lines around front matter. A change to one can change trials' keys."""

    opening: str = "---"
    closing: str = "---"

    def opens(self, text: str) -> re.Match[str] | None:
        return re.match(rf"(?:{self.opening})[ \t]*\r?\n", text)


STRICT = Fences()  # what every agent takes for front matter
AFTER_BLANK_LINES = Fences(opening=r"\s*---")
AS_A_YAML_DOCUMENT = AFTER_BLANK_LINES._replace(closing=r"---|\.\.\.")
WITH_ANY_OPENING = Fences(opening=r"\ufeff?---.*")  # also behind a byte-order mark, or as "---yaml"


class FrontMatterPlace(NamedTuple):
    """Where front matter lies in a text."""

    start: int  # of its fields, after the opening line
    end: int  # of its fields, before the closing line
    body: int  # the start of what follows the closing line


def find_front_matter(text: str, fences: Fences = STRICT) -> FrontMatterPlace | None:
    """The place of the front matter in a text whose lines end in LF or CRLF, if it is opened and closed."""
    if not (opening := fences.opens(text)):
        return None
    closing = re.compile(rf"(?m)^(?:{fences.closing})[ \t]*(?:\r?\n|\Z)").search(text, opening.end())
    return closing and FrontMatterPlace(opening.end(), closing.start(), closing.end())


def loose_front_matter(content: AnyStr) -> AnyStr:
    """All before a closing line, for finding one key even in a file that lacks either of the two lines."""
    return content.partition(b"\n---" if isinstance(content, bytes) else "\n---")[0]


class FrontMatter(NamedTuple):
    fields: dict[str, Any]
    problem: str | None = None  # why a strict agent would skip the skill
    line: int = 1

    @property
    def description(self) -> str:
        return str(self.fields.get("description") or "")


def front_matter(skill: "Skill") -> FrontMatter:
    return parse_front_matter(skill.files.get("SKILL.md", File(b"")).data)


def front_matter_warning(skill: "Skill") -> str | None:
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
    if not (place := find_front_matter(text)):
        return FrontMatter({}, "there is no front matter between two --- lines.")
    body = text[place.start : place.end]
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
