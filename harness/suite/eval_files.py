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
_SIDED = re.compile(r'"should[-_]?(not[-_]?)?trigger"\s*:\s*\[', re.I)
_TRIGGER = re.compile(r'"should[-_]?trigger"\s*:\s*[^\s{]', re.I)
_PROMPTS = re.compile(r'"((user_?)?(prompt|input)|query|question|task|positives?)"\s*:\s*["\[]', re.I)
_GRADED = re.compile(
    rf'"(expectations|assertions|expected\w*|must_\w+|negatives?|{"|".join(TRIGGER_KEYS)})"\s*:', re.I
)
_BYPRODUCT = re.compile(r"(?<![a-z])(results?|reports?|grading|benchmark|history|metadata|schema)(?![a-z])")


def is_named_so(name: str) -> bool:
    """Whether the name alone says so. Such a file is reported if it cannot be read."""
    return name.lower() == MAIN or bool(_TRIGGER_NAME.fullmatch(name.lower()))


def holds_only_triggers(name: str) -> bool:
    return bool(re.search("trigger|queries", name.lower()))


def is_eval_file(name: str, content: bytes, *, among_evals: bool = False) -> bool:
    if not name.lower().endswith(".json"):
        return False
    if is_named_so(name):
        return True
    try:
        text = decode(content, name)
    except InputError:
        text = content.decode("utf-8", "replace")
    if _SIDED.search(text):
        return True
    # A skill may ship test cases of another kind, which its agent needs. So looser signs need a telling name.
    hinted = among_evals or re.search("eval(?!uat)|evaluation|trigger", name.lower())
    return bool(_PROMPTS.search(text) and (_TRIGGER.search(text) or (hinted and _GRADED.search(text))))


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
        if is_named_so(name)
        or is_eval_file(name, _content(folder / name), among_evals=folder.name == "evals")
    ]


def _content(path: Path) -> bytes:
    try:
        return read_bytes(path, path.name)
    except InputError:
        return b""
