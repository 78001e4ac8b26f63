"""What lint reports."""

from typing import Literal, NamedTuple

from harness.errors import InputError

Severity = Literal["error", "warning", "note"]

RULES: dict[str, Severity] = {
    "broken-definition": "error",
    "broken-task": "error",
    "broken-skill": "error",
    "skill-name": "error",
    "skill-description": "error",
    "skill-compatibility": "error",
    "dead-link": "error",
    "unreachable-threshold": "error",
    "front-matter": "warning",
    "skill-file": "warning",
    "unknown-key": "warning",
    "not-installed": "warning",
    "names-skill": "warning",
    "leaks-criteria": "warning",
    "asks-for-load": "warning",
    "task-note": "warning",
    "same-conditions": "warning",
    "unknown-adapter": "warning",
    "no-negatives": "warning",
    "no-positives": "warning",
    "no-eval": "warning",
    "not-run": "warning",
    "unused-fixture": "warning",
    "claude-code-key": "note",
}


class LintFinding(NamedTuple):
    file: str
    line: int | None
    rule: str
    message: str

    @property
    def severity(self) -> Severity:
        return RULES[self.rule]

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{place}: {self.severity}: {self.message} [{self.rule}]"


def finding_for(rule: str, error: InputError) -> LintFinding:
    return LintFinding(error.file, error.line, rule, error.cause)
