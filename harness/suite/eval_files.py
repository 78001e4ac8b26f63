"""Which of a skill's files are skill-creator's evals and trigger files. No agent may see one."""

import os
import re
from pathlib import Path

from harness.errors import InputError
from harness.files import decode, read_bytes

MAIN = "evals.json"
FOLDERS = ("evals", "", "eval", "evaluations", "tests", "test")  # of a skill; elsewhere they may be templates
TRIGGER_KEYS = (
    "should_trigger",
    "should_activate",
    "expect_activation",
    "expected_trigger",
    "expect_trigger",
)
_TRIGGER_NAME = re.compile(r"trigger[-_]?(evals?|queries)([-_]set)?\.json|eval[-_]queries\.json")
_TRIGGER = re.compile(r'"should[-_]?(not[-_]?)?trigger"\s*:\s*(?!\{)\S', re.I)
_PROMPTS = re.compile(r'"(prompt|query|input|positives?|queries)"\s*:\s*(?!\{)\S', re.I)
_GRADED = re.compile(r'"(expectations|assertions|expected_output|expected_behaviou?rs?)"\s*:\s*["\[]')
_BYPRODUCT = re.compile(r"(?<![a-z])(results?|reports?|grading|benchmark|history|metadata|schema)(?![a-z])")


def is_named_so(name: str) -> bool:
    """Whether the name alone says so. Such a file is reported if it cannot be read."""
    return name.lower() == MAIN or bool(_TRIGGER_NAME.fullmatch(name.lower()))


def is_eval_file(name: str, content: bytes) -> bool:
    if not name.lower().endswith(".json"):
        return False
    if is_named_so(name):
        return True
    try:
        text = decode(content, name)
    except InputError:
        text = content.decode("utf-8", "replace")
    if _TRIGGER.search(text):
        return True
    hinted = re.search("eval(?!uat)|evaluations?|trigger", name.lower())
    said = _GRADED.search(text) or (hinted and re.search("|".join((*TRIGGER_KEYS, '"negatives?"')), text))
    return bool(said and _PROMPTS.search(text))


def eval_files_in(folder: Path) -> list[Path]:
    """Those directly in `folder`, without what other tools wrote about their own runs."""
    try:
        names = sorted(name for name in os.listdir(folder) if name.lower().endswith(".json"))
    except OSError:
        return []
    return [
        folder / name
        for name in names
        if not name.startswith(".") and not _BYPRODUCT.search(name.lower())
        if is_named_so(name) or is_eval_file(name, _content(folder / name))
    ]


def _content(path: Path) -> bytes:
    try:
        return read_bytes(path, path.name)
    except InputError:
        return b""
