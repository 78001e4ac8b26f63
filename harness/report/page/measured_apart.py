"""What other commands left in the results folder: collisions and ablations. Each is read as far as it is sound."""

import contextlib
import os
from pathlib import Path

from harness.errors import UsageError
from harness.runs.details import file_word
from harness.runs.files import RunFiles
from harness.runs.meta import Description
from harness.scoring.row import Interval
from harness.scoring.values import Count, Number


class _SkillPrompts(Description):
    skill: str = ""
    prompts: Count | None = None
    taken_by: dict[str, Count] = {}
    none: Count | None = None
    undecided: Count | None = None


class _TakenPrompt(Description):
    skill: str = ""
    taken_by: str = ""
    input: str = ""


class Collisions(Description):
    """What the page shows of collisions.json."""

    adapter: str = ""
    date: str = ""
    skills: list[str] = []
    causes: list[str] = []
    rows: list[_SkillPrompts] = []
    collisions: list[_TakenPrompt] = []

    @property
    def takers(self) -> list[str]:
        """The skills that took another's prompt. A column for every skill would not fit a large suite."""
        taken = ((row.skill, name) for row in self.rows for name, number in row.taken_by.items() if number)
        return sorted({taker for owner, taker in taken if taker != owner})


class AblatedPart(Description):
    title: str = ""
    kind: str = "section"
    lines: list[Count] = []  # the first and the last, from 1
    tokens: Count | None = None
    delta: Number | None = None  # the points that are lost without it
    interval: Interval | None = None
    verdict: str = "not shown"
    group: Count | None = None  # the parts that it was last removed with, itself included
    note: str | None = None
    trimmed: bool = False


class Trimmed(Description):
    tokens_saved: Count = 0
    tokens_before: Count = 0
    largest_loss: Number | None = None
    confirmed: bool = False
    reason: str | None = None


class StoredAblation(Description):
    """What the page shows of ablations/SKILL.json."""

    digest: str = ""
    date: str = ""
    adapter: str = ""
    model: str | None = None
    task_hashes: dict[str, list[str]] = {}  # by the id of each definition that it was measured on
    sections: list[AblatedPart] = []
    trimmed: Trimmed | None = None
    causes: list[str] = []


def collisions_in(results: Path, notes: list[str]) -> Collisions | None:
    if not (results / "collisions.json").is_file():
        return None
    with contextlib.suppress(UsageError):
        if (found := Collisions.read(RunFiles(results).document("collisions.json"))).rows:
            return found
    notes.append(_unreadable("collisions.json", "collisions"))
    return None


def ablation_of(results: Path, skill: str, notes: list[str]) -> StoredAblation | None:
    if not os.path.isfile(results / (name := f"ablations/{file_word(skill)}.json")):
        return None
    with contextlib.suppress(UsageError):
        if (found := StoredAblation.read(RunFiles(results).document(name))).sections:
            return found
    notes.append(_unreadable(name, f"ablate {skill}"))
    return None


def _unreadable(file: str, command: str) -> str:
    return f"{file} holds no result that can be read. Write it again with: eval-harness {command}"
