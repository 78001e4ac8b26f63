"""The secrets, criteria and earlier gradings that no agent is given."""

import posixpath
import re
from collections.abc import Collection

from harness.files import Files, encode, prefixes
from harness.suite.eval_files import SURE_EVAL_FOLDERS

# Patterns are left to `re` to compile at first use.
_SECRET = (
    r"\.env(?!.*\.(example|sample|template|dist)$)(\..*)?|.*\.(env|pem|key|p12|pfx|keystore|jks|tfvars|tfstate)"
    r"|\.(git|ssh|aws|gnupg|kube|docker|npmrc|pypirc|netrc|pgpass|envrc|git-credentials)|id_(rsa|dsa|ecdsa|ed25519)"
    r"|\.?(secrets?|credentials?)|settings\.local\.json"
    r"|(.*[-_.])?(secrets?|credentials?|token|auth|api[-_]?keys?|service[-_]account)\.(json|ya?ml|toml|ini|txt)"
)
_ARM = r"(with|without|old|new)[-_]skill|skill-snapshot"
_ITERATION = r"iteration[-_]\d"
_OWN_FOLDERS = ("", "references", "assets", "scripts", "templates", "examples", "docs", "agents")
_MARKED = rb'"pass(ed)?"\s*:\s*(true|false)'
_GRADING = (rb'"(expectations|assertions|assertion_results)"\s*:\s*\[', rb'"evidence"\s*:', _MARKED)
# Other tools' cases, and copies of ours, where a skill keeps its own. Elsewhere they may be its templates.
_OTHER_CASES = (
    r"((eval|evaluations|tests?)/)?((.+\.)?evals?\.(ya?ml|jsonl|json[.~].*|json~)|.+\.eval\.md|promptfooconfig[^/]*)"
    r"|(eval|evaluations)/(.+/)?(cases?|tasks?|scenarios?|rubric|criteria)\b.*"
)
_REPORTS = {  # by a file's name, what shows that it is about earlier runs
    r"eval_metadata\.json": rb"",
    r".*benchmark.*\.(json|md)": rb'"run_summary"|with(out)?_skill|^# Skill Benchmark',
    r"feedback\.json": rb'"run_id"',
    r"history\.json": rb'"expectation_pass_rate"',
    r"aggregate-result\.json": rb'"arms"',
    r".*\.html": rb"const EMBEDDED_DATA = \{",
}


def kept_back(path: str) -> str | None:
    """Why a path outside a skill's own folder is never installed, if its name shows that."""
    if may_hold_secrets(path):
        return "may hold secrets"
    return (
        "is among the evals" if any(part in SURE_EVAL_FOLDERS for part in path.lower().split("/")) else None
    )


def may_hold_secrets(path: str) -> bool:
    return any(re.fullmatch(_SECRET, part) for part in path.lower().split("/"))


def holds_earlier_run(folder: str, names: Collection[str]) -> bool:
    """Whether a folder of this name, with these entries, holds an earlier run's outputs or gradings."""
    if re.fullmatch(_ARM, folder) or "eval_metadata.json" in names:
        return True
    if "scores.jsonl" in names and "meta.json" in names:  # a run folder of ours
        return True
    if folder.endswith("workspace"):
        return any(re.match(f"{_ITERATION}|{_ARM}", name) for name in names)
    marks = rf"eval-|benchmark\.|feedback\.json|grading\.json|outputs$|{_ARM}"
    return bool(re.match(_ITERATION, folder)) and any(re.match(marks, name) for name in names)


def is_grading(name: str, data: bytes) -> bool:
    signs = (_MARKED,) if _is_named_grading(name) else _GRADING
    return name.endswith(".json") and all(re.search(sign, data) for sign in signs)


def _is_named_grading(path: str) -> bool:
    return posixpath.basename(path).startswith("grading")


def is_report(name: str, data: bytes) -> bool:
    """Whether a file tells of earlier runs: a grading, a benchmark, feedback or a page of outputs."""
    if not name.endswith((".json", ".html")) and "benchmark" not in name:
        return False
    signs = (sign for pattern, sign in _REPORTS.items() if re.fullmatch(pattern, name))
    return is_grading(name, data) or any(re.search(sign, data) for sign in signs)


def without_reports(files: Files) -> Files:
    """A skill's files without other tools' cases, earlier runs' reports and the outputs beside a grading.

    A file that its SKILL.md names by its path is part of the skill, whatever it looks like.
    """
    reports = {path for path, file in files.items() if is_report(posixpath.basename(path), file.data)}
    reports |= {
        path for path in files if "eval" in path or "promptfoo" in path if re.fullmatch(_OTHER_CASES, path)
    }
    text = files["SKILL.md"].data if "SKILL.md" in files else b""
    if not (reports := {path for path in reports if "/" not in path or encode(path) not in text}):
        return files
    gradings = {path for path in reports if is_grading(path, files[path].data)}
    outputs = {posixpath.join(posixpath.dirname(path), "outputs") for path in gradings}
    runs = {posixpath.dirname(path) for path in gradings if _is_named_grading(path)}.difference(_OWN_FOLDERS)
    gone = reports | outputs | {folder for folder in runs if encode(f"{folder}/") not in text}
    gone -= {posixpath.dirname(path) for path in files if path.endswith("/SKILL.md")}
    return {path: file for path, file in files.items() if gone.isdisjoint(prefixes(path))}
