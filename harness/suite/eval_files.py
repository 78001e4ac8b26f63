"""Which of a skill's files are skill-creator's evals and trigger files. No agent may see one."""

import os
import re
from pathlib import Path

from harness.files import content_or_nothing, decode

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


def has_evals_name(name: str) -> bool:
    """Whether a file's name alone says that it holds evals or triggers. It is reported if it is unreadable."""
    return name.lower() == MAIN or bool(_TRIGGER_NAME.fullmatch(name.lower()))


def holds_only_triggers(name: str) -> bool:
    return bool(re.search("trigger|queries", name.lower()))


def is_eval_file(name: str, content: bytes, *, among_evals: bool = False) -> bool:
    """Whether a file holds evals or triggers. It need not parse or decode, since a damaged one is secret too."""
    if not name.lower().endswith(".json"):
        return False
    # A skill may ship test cases of another kind, which its agent needs. So looser signs need a telling name.
    hinted = among_evals or re.search("eval(?!uat)|evaluation|trigger", name.lower())
    # One lost byte garbles the rest of a UTF-16 file, but its keys still stand between the NULs.
    readings = {decode(content, name, errors="replace"), content.replace(b"\0", b"").decode(errors="replace")}
    return has_evals_name(name) or any(
        _SIDED.search(text)
        or (_PROMPTS.search(text) and (_TRIGGER.search(text) or (hinted and _GRADED.search(text))))
        for text in readings
    )


def eval_files_in(folder: Path) -> list[Path]:
    """The evals and trigger files directly in `folder`, without what other tools wrote about their own runs."""
    try:
        names = sorted(name for name in os.listdir(folder) if name.lower().endswith(".json"))
    except OSError:
        return []
    return [
        folder / name
        for name in names
        if not name.startswith(".") and not _BYPRODUCT.search(name.lower())
        if is_eval_file(name, content_or_nothing(folder / name), among_evals=folder.name == "evals")
    ]
