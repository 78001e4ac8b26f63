"""What lint reports."""

import re
from typing import Literal, NamedTuple

Severity = Literal["error", "warning"]

RULES: dict[str, Severity] = {
    "broken-definition": "error",
    "broken-task": "error",
    "broken-skill": "error",
    "skill-name": "error",
    "skill-description": "error",
    "dead-link": "error",
    "unreachable-threshold": "error",
    "front-matter": "warning",
    "not-installed": "warning",
    "names-skill": "warning",
    "leaks-criteria": "warning",
    "task-note": "warning",
    "same-conditions": "warning",
    "unknown-adapter": "warning",
    "no-negatives": "warning",
    "no-positives": "warning",
    "no-eval": "warning",
    "unused-fixture": "warning",
}


class Finding(NamedTuple):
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


def placed(rule: str, message: str, file: str) -> Finding:
    """From a message that begins with its place. That is in `file`, or in a file that it names."""
    match = re.match(rf"({re.escape(file)}|.+?)(?::(\d+))?: (.*)", message, re.S)
    if not match:
        return Finding(file, None, rule, message)
    return Finding(match[1], int(match[2]) if match[2] else None, rule, match[3])
