"""Which of a skill's files are skill-creator's evals and trigger files. No agent may see one."""

import os
import re
from pathlib import Path

from harness.files import content_or_nothing, decode

MAIN = "evals.json"
# A name that is added to one of these can change what agents are given, and so trials' keys.
SURE_EVAL_FOLDERS = ("evals", "evaluations")  # what they hold is taken for evals, wherever they lie
LIKELY_EVAL_FOLDERS = {*SURE_EVAL_FOLDERS, "eval", ".evals"}  # a search looks into them for evals
OWN_EVAL_FOLDERS = (
    "evals",
    "",
    "eval",
    "evaluations",
    "tests",
    "test",
)  # where a skill keeps its own, in order
TRIGGER_KEYS = (
    "should_trigger",
    "should_activate",
    "expect_activation",
    "expected_trigger",
    "expect_trigger",
)
# Patterns are left to `re` to compile at first use, since most suites need none of them.
_TRIGGER_NAME = r"trigger[-_]?(evals?|queries)([-_]set)?\.json|eval[-_]queries\.json"
_SIDED = r'(?i)"should[-_]?(not[-_]?)?trigger"\s*:\s*\['
_TRIGGER = r'(?i)"should[-_]?trigger"\s*:\s*[^\s{]'
_PROMPTS = r'(?i)"((user_?)?(prompt|input)|query|question|task|positives?)"\s*:\s*["\[]'
_GRADED = rf'(?i)"(expectations|assertions|expected\w*|must_\w+|negatives?|{"|".join(TRIGGER_KEYS)})"\s*:'
_TOOL_OUTPUT = r"(?<![a-z])(results?|reports?|grading|benchmark|history|metadata|schema)(?![a-z])"


def has_evals_name(name: str) -> bool:
    """Whether a file's name alone says that it holds evals or triggers. It is reported if it is unreadable."""
    return name.lower() == MAIN or bool(re.fullmatch(_TRIGGER_NAME, name.lower()))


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
    signs = (_TRIGGER, _GRADED) if hinted else (_TRIGGER,)
    return has_evals_name(name) or any(
        re.search(_SIDED, text) or (re.search(_PROMPTS, text) and any(re.search(s, text) for s in signs))
        for text in readings
    )


def is_tool_output(name: str) -> bool:
    """Whether a file's name says that a tool wrote it about its own run."""
    return bool(re.search(_TOOL_OUTPUT, name.lower()))


def eval_files_in(folder: Path) -> list[Path]:
    """The evals and trigger files directly in `folder`, without what other tools wrote about their own runs."""
    try:
        names = sorted(name for name in os.listdir(folder) if name.lower().endswith(".json"))
    except OSError:
        return []
    return [
        folder / name
        for name in names
        if not name.startswith(".") and not is_tool_output(name)
        if is_eval_file(name, content_or_nothing(folder / name), among_evals=folder.name in SURE_EVAL_FOLDERS)
    ]


def own_eval_files(skill: Path) -> list[Path]:
    """The evals and trigger files in the folders where a skill keeps its own. Others may be templates."""
    return [path for name in OWN_EVAL_FOLDERS for path in eval_files_in(skill / name)]
