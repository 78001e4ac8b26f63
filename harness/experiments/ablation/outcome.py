"""One ablation, from its first trial to its result: each part's verdict, and the trimmed skill."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from harness.experiments.ablation.parts import MAIN, Outline
from harness.experiments.ablation.search import Group, Look, Search, is_confirmed, largest_loss, lost_tasks
from harness.experiments.ablation.trials import Trials
from harness.experiments.gathering import Stopped
from harness.graph.identity import task_hashes, task_inputs
from harness.graph.project import Project
from harness.runs.details import file_word
from harness.runs.writing.writer import write_json
from harness.stats import intervals
from harness.store.store import now
from harness.suite.loading import all_skills

_UNFINISHED = "the search did not get this far"


@dataclass
class Ablation:
    """`keep` are the parts that the trimmed skill must hold, and `margin` the loss that it must rule out."""

    project: Project
    outline: Outline
    trials: Trials
    search: Search
    keep: Collection[int]
    margin: float
    stopped: str | None = field(default=None, init=False)
    removed: Group = field(default=(), init=False)  # by the trim
    _confirmation: Look | None = field(default=None, init=False)
    _notes: dict[int, str] = field(default_factory=dict, init=False)  # why a part that is not needed stays

    @property
    def whole_trials(self) -> range:
        return range(1, self.search.trials + 1)

    def run(self) -> None:
        try:
            self.trials.require_scores(self.whole_trials)
            self.search.run(self.trials.measure)
            self.removed = self._trim()
            if self.removed:
                self._confirmation = self.search.confirm(self.removed, self.margin, self.trials.measure)
        except Stopped as stop:
            self.stopped = str(stop).rstrip(".")

    def _trim(self) -> Group:
        """The parts that the trimmed skill lacks. Each other that is not needed gets a note of why it stays."""
        search = self.search
        for part, look in search.ends.items():
            if look.is_likely_loss and search.verdict(part) != "needed":
                self._notes[part] = "kept: a loss is likely, and more --trials may show it"
        together = "kept: its group is needed, and these parts may cover for each other"
        self._notes |= dict.fromkeys(search.needed_together(), together)
        self._notes |= dict.fromkeys(self.keep, "kept by --keep")
        removed = [part for part in search.dispensable() if part not in self.keep]
        shared = self.outline.named_by(all_skills(self.project.suite))
        named = {part: shared[part] for part in removed if part in shared}
        named |= self.outline.still_named([part for part in removed if part not in named])
        self._notes |= {part: f"kept: {source} still names it" for part, source in named.items()}
        return tuple(part for part in removed if part not in named)

    def _section(self, index: int) -> dict[str, Any]:
        part, look = self.outline.parts[index], self.search.ends.get(index)
        if look:
            note = f"not measured: {look.unmeasured}" if look.unmeasured else self._notes.get(index)
        elif index in self.search.parts:
            note = f"not measured: {_UNFINISHED}"
        else:
            note = f"not measured: {self.project.settings.adapter} is given only {MAIN}"
        delta, interval = _change(look, -1) if look else (None, None)
        return {
            "title": part.title,
            "kind": "section" if part.lines else "file",
            "file": part.file,
            "lines": [part.lines.start + 1, part.lines.stop] if part.lines else None,
            "tokens": part.tokens,
            "delta": delta,
            "interval": interval,
            "verdict": self.search.verdict(index),
            "group": len(look.question.removed) if look else None,
            "note": note,
            "trimmed": index in self.removed,
        }

    def _unmeasured_trim(self) -> str | None:
        """Why the trim's trials decide nothing, if that is so."""
        if not (look := self._confirmation):
            return self.stopped if self.removed else None
        interval, loss = look.finding.contrast.interval, largest_loss(look)
        if look.finding.effect == "hurts" or is_confirmed(look, self.margin):
            return None
        if not look.unmeasured and interval and loss and -interval[0] < self.margin <= loss:
            return look.finding.doubt + (f" ({look.cause})" if look.cause else "")
        return look.unmeasured

    def _refusal(self) -> str | None:
        """Why the trim is not confirmed, if it is not."""
        if (unmeasured := self._unmeasured_trim()) or not (look := self._confirmation):
            return f"it was not measured: {unmeasured}"
        cure = "Some of the removed parts may cover for each other: hold one with --keep TITLE"
        if look.finding.effect == "hurts":
            return f"it scores less than the whole skill. {cure}"
        if lost := lost_tasks(look):
            definition, number = self.trials.tasks[lost[0]]
            return f"it scores less on task {number} of {definition.id}. Hold what that task needs with --keep TITLE"
        if not self.search.can_vouch:
            return "no part was shown to be needed, so these tasks cannot vouch for a trim. Try: audit"
        if lacks := [one for plan in self.trials.of((), self.whole_trials) for one in plan.obstacles]:
            return f"the skill was not tested whole, so a removed part may serve what was missing: {lacks[0]}"
        if not is_confirmed(look, self.margin):
            return f"a loss of {self.margin:g} or more is not ruled out. Add tasks, or raise --trials"
        return None

    def _trimmed(self) -> dict[str, Any]:
        outline, look, reason = self.outline, self._confirmation, self._refusal()
        files = [part for index in self.removed if not (part := outline.parts[index]).lines]
        before = outline.tokens() + sum(part.tokens for part in outline.parts if not part.lines)
        delta, interval = _change(look, 1) if look else (None, None)
        return {
            "confirmed": reason is None,
            "reason": reason,
            "tokens_before": before,
            "tokens_saved": outline.tokens() - outline.tokens(self.removed) + sum(f.tokens for f in files),
            "delta": delta,
            "interval": interval,
            "largest_loss": largest_loss(look) if look and interval else None,
            "margin": self.margin,
            "trials": len(look.question.trials) if look else None,
            "deleted": [part.file for part in files],
            "diff": outline.diff(self.removed),
        }

    def to_json(self) -> dict[str, Any]:
        skill, project = self.outline.skill, self.project
        tested = zip(self.trials.definitions, self.trials.of((), self.whole_trials), strict=True)
        causes = [
            self.stopped,
            *(look.unmeasured for look in self.search.ends.values()),
            self._unmeasured_trim(),
        ]
        return {
            "skill": skill.name,
            "folder": skill.shown,
            "digest": skill.digest,
            "date": now(),
            "adapter": project.settings.adapter,
            "model": project.agent.model,
            "definitions": [definition.id for definition in self.trials.definitions],
            "tasks": len(self.trials.tasks),
            "task_hashes": {one.id: [*task_hashes(task_inputs(plan)).values()] for one, plan in tested},
            "trials": self.search.trials,
            "sections": [self._section(index) for index in range(len(self.outline.parts))],
            "trimmed": self._trimmed() if self.removed else None,
            "causes": list(dict.fromkeys(filter(None, causes))),
        }

    def save(self, found: dict[str, Any]) -> None:
        """Keep the result for the report, unless the run stopped short or measured nothing."""
        if not self.stopped and any(not look.unmeasured for look in self.search.ends.values()):
            name = file_word(self.outline.skill.name)
            write_json(self.project.settings.results / "ablations" / f"{name}.json", found)


def _change(look: Look, sign: int) -> tuple[float | None, list[float] | None]:
    """The cut skill's mean less the whole one's, and its interval, times `sign`. Confounded scores give neither."""
    contrast = look.finding.contrast
    if contrast.interval is None or look.finding.confound:
        return None, None
    tasks = zip(contrast.weights, *contrast.cells, strict=True)
    deltas = [intervals.mean(cut) - intervals.mean(whole) for n, cut, whole in tasks if cut for _ in range(n)]
    return sign * intervals.mean(deltas) + 0.0, sorted(sign * end for end in contrast.interval)
