"""The view by skill: its definitions, its description as it was run, and what ablation found in its text."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from harness.analysis.work.evidence import Sources
from harness.analysis.work.versions import text_in
from harness.errors import HarnessError
from harness.files import decode, encode
from harness.graph.identity import task_hashes
from harness.report.page.entries import PageEntry, WrongPrompt
from harness.report.page.measured_apart import AblatedPart, StoredAblation, ablation_of
from harness.scoring.row import Cost
from harness.suite.front_matter import parse_front_matter
from harness.suite.skills import Skill


class Passage(NamedTuple):
    """Lines of SKILL.md, with the part that they are if they were ablated."""

    text: str
    part: AblatedPart | None


@dataclass
class SkillView:
    name: str
    entries: list[PageEntry] = field(default_factory=list)
    description: str | None = None
    ablation: StoredAblation | None = None
    passages: list[Passage] = field(default_factory=list)  # none if the text has changed since the ablation

    @property
    def judged(self) -> list[PageEntry]:
        return [entry for entry in self.entries if entry.row.kind != "activation"]

    @property
    def activations(self) -> list[PageEntry]:
        return [entry for entry in self.entries if entry.row.kind == "activation"]

    def wrong(self, result: str) -> list[tuple[PageEntry, WrongPrompt]]:
        return [(entry, one) for entry in self.entries for one in entry.wrong if one.result == result]

    def mean_cost(self, *names: str) -> tuple[float, float] | None:
        """The sum of these costs in a mean trial without and with the skill, where both arms report them."""
        arms: list[list[Cost]] = [[], []]
        for row in (entry.row for entry in self.judged):
            both = [row.cost.get(name or "") for name in reversed(row.roles)]
            known = [
                one for one in both if one and one.trials > 0 and None not in (getattr(one, n) for n in names)
            ]
            for arm, cost in zip(arms, known if known[1:] else (), strict=False):
                arm.append(cost)
        if not arms[0]:
            return None
        without, with_it = (
            sum(getattr(one, name) for one in arm for name in names) / sum(one.trials for one in arm)
            for arm in arms
        )
        return without, with_it

    def describe(self, installed: Mapping[str, str], sources: Sources) -> None:
        """Take the description from the files that one of its trials was given."""
        paths = (path for path in installed if f"/{path}".endswith(f"/{self.name}/SKILL.md"))
        if text := text_in(installed.get(next(paths, "")), sources):
            self.description = parse_front_matter(encode(text)).description

    def add_ablation(self, results: Path, today: Skill | None, sources: Sources, notes: list[str]) -> None:
        self.ablation = ablation_of(results, self.name, notes)
        with contextlib.suppress(HarnessError, KeyError):
            if self.ablation and today and today.digest == self.ablation.digest:
                text = sources.mask(decode(today.files["SKILL.md"].data, "SKILL.md"))
                self.passages = list(_passages(text.removesuffix("\n").split("\n"), self.ablation.sections))

    @property
    def with_other_tasks(self) -> list[str]:
        """The definitions that have a task that the ablation was not measured on, or lack one that it was."""
        then = self.ablation.task_hashes if self.ablation else {}
        measured, names = {task for tasks in then.values() for task in tasks}, []
        for row in (entry.row for entry in self.judged if then):
            now = set(task_hashes(row.inputs.get("definition", {})).values())
            if now and not set(then.get(row.id, ())) <= now <= measured:
                names.append(row.name)
        return list(dict.fromkeys(names))


def _passages(lines: Sequence[str], parts: Sequence[AblatedPart]) -> Iterator[Passage]:
    done = 0
    spans = [(part.lines, part) for part in parts if part.kind == "section" and len(part.lines) == 2]
    for (first, last), part in sorted(spans, key=lambda span: span[0]):
        if between := "\n".join(lines[done : first - 1]).strip("\n"):
            yield Passage(between, None)
        yield Passage("\n".join(lines[first - 1 : last]).strip("\n"), part)
        done = last
    if rest := "\n".join(lines[done:]).strip("\n"):
        yield Passage(rest, None)
