"""Telling a task's input from the skill's instructions, and finding the paths that a prompt names."""

import posixpath
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from harness.files import Files

Role = Literal["input", "instructions", "unclear"]

_GUIDES = {
    *("references", "reference", "scripts", "rules", "templates", "agents", "commands", "hooks", "workflows"),
    *("prompts", "guides", "instructions", "lib", "bin"),
}
_EXAMPLES = {"examples", "example", "demo", "demos"}
_INPUTS = {
    "sample",
    "samples",
    "fixture",
    "fixtures",
    "input",
    "inputs",
    "test",
    "tests",
    "testdata",
    "before",
}
_ANSWERS = {"after", "expected", "output", "outputs", "golden", "solution", "solutions", "answer", "answers"}
_GRADERS = {"grade", "grader", "graders", "grading", "rubric", "criteria", "assertions", "results"}
_PROSE = (".md", ".mdx", ".rst")
_DESTINATION = r"""(?ix) \b(?:save|write|output|export|store|put|create|generate)\b
    (?:[^.\n]{0,80}\b(?:to|into|as|under|called|named))? [\s:`'"]* $"""


class Mention(NamedTuple):
    """What may be a path in a prompt."""

    path: str
    is_destination: bool  # the prompt seems to ask that it be written


def mentions(prompt: str) -> Iterator[Mention]:
    """The words of a prompt that have a slash or a file's ending, and quoted phrases that have both."""
    text, seen = prompt.replace("\\", "/"), set()
    for pattern in (r"""[`"']([\w./-]+/[\w./ -]+\.\w+)[`"']""", r"([\w./~-]+)", r"(?a)([\w./~-]+)"):
        for match in re.finditer(pattern, text):
            path = match[1].rstrip(".")
            if path not in seen and len(path) < 300 and re.search(r"\w/|\w\.\w", path) and path[:2] != "//":
                seen.add(path)
                lead = text[max(match.start(1) - 100, 0) : match.start(1)]
                yield Mention(path, bool(re.search(_DESTINATION, lead)))


def names(text: str, path: str) -> bool:
    """Whether a text names a file, by its path or its bare name."""
    return bool(re.search(rf"(?a)(?<![\w.-]){re.escape(posixpath.basename(path))}(?![\w-])", text))


def speaks_of_an_attachment(prompt: str) -> bool:
    return bool(
        re.search(r"(?i)\b(attached|enclosed|uploaded|(this|the provided) (file|document))\b", prompt)
    )


def is_answer(path: str) -> bool:
    """Whether a path says that it holds a task's result, which no condition may be given."""
    return not _ANSWERS.isdisjoint(_words(path))


def is_for_grading(path: str) -> bool:
    """Whether a path among evals says that it holds a result, or what grades one."""
    return is_answer(path) or not _GRADERS.isdisjoint(_words(path))


def role_of(path: str, skill: Files, prompt: str) -> Role:
    """What a file of the skill, at `path` in it, is to the task that attaches it."""
    if posixpath.basename(path) == "SKILL.md":
        return "instructions"
    *folders, name = path.lower().split("/")
    named, is_prose = names(prompt, path), name.endswith(_PROSE)
    is_example, is_guide = not _EXAMPLES.isdisjoint(folders), bool(folders) and folders[0] in _GUIDES
    words = _words(path if is_example else "/".join(folders))
    is_sample = not _INPUTS.isdisjoint(folders if is_guide else words)
    if (is_sample or is_example) and is_answer(path):
        return "unclear" if named else "instructions"
    if is_sample or (is_example and not is_prose):
        return "input"
    pages = (file.data for other, file in skill.items() if other != path and other.endswith(_PROSE))
    if is_guide or any(names(page.decode(errors="replace"), path) for page in pages):
        return "unclear" if named else "instructions"
    if named or not is_prose:
        return "input"
    return "unclear" if folders else "instructions"


def _words(path: str) -> set[str]:
    return set(re.split(r"[^a-z]+", path.lower()))
