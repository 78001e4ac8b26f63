"""One skill's tuning on the graph. Each step is a plan, so a repeat finds all its calls in the store."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

from harness.authoring.briefing import skill_text
from harness.authoring.descriptions import with_description
from harness.errors import HarnessError, InputError, UsageError
from harness.experiments.gathering import Gathering, Stopped, gather, stop_if_halted
from harness.experiments.tuning import confirmation, rewriting, search
from harness.experiments.tuning.confirmation import Confirmation
from harness.experiments.tuning.prompts import Marks, Prompt, Split, share_right, split
from harness.experiments.tuning.search import Attempt
from harness.experiments.tuning.sources import Source
from harness.graph.nodes.node import Cause, Node
from harness.graph.nodes.writing import Unreadable, WritingNode
from harness.graph.plan import Plan, missing, nodes_of
from harness.graph.planner import Planner, trials_for
from harness.graph.project import Project
from harness.hashing import digest
from harness.scoring.activation import decide_trial
from harness.stats.paired import fewest_prompts, level_of_look
from harness.store.failures import find_failures
from harness.store.tuning import Ledger
from harness.suite.edited import with_edit
from harness.suite.front_matter import front_matter
from harness.suite.skills import Skill


class Payer(Protocol):
    """What makes the calls."""

    def owed(self, plans: Sequence[Plan]) -> list[Node]: ...

    def conclude(self, plans: Sequence[Plan]) -> None: ...

    def write(self, node: Node) -> None: ...


class Bill(NamedTuple):
    """The most calls that a tuning may still make."""

    agent: int
    writer: int
    plans: Sequence[Plan]  # whose trials are like those to come


class Watcher(Protocol):
    def before_paying(self, bill: Bill) -> None:
        """The first call is about to be made. It may raise to stop."""

    def warn(self, message: str) -> None: ...


class Tuning(NamedTuple):
    """What a tuning found."""

    split: Split
    original: str
    attempts: list[Attempt]  # the original's first; empty if it stopped before that was measured
    confirmation: Confirmation | None  # None if it stopped, or if no candidate beat the original
    causes: list[str]  # of the undecided trials
    stopped: str | None  # why it did not finish


@dataclass
class Tuner:
    """Pays for the search's steps, and confirms its winner. Without `recording` it writes nothing itself."""

    project: Project
    skill: Skill
    sources: Mapping[Prompt, Source]
    payer: Payer
    watcher: Watcher
    candidates: int
    retry_errors: bool = False
    recording: bool = True
    _plans: list[Gathering] = field(default_factory=list, init=False)
    _causes: dict[str, None] = field(default_factory=dict, init=False)
    _writings: int = field(default=0, init=False)
    _has_paid: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self.original = front_matter(self.skill).description.strip()
        self._planner, self._ledger = Planner(self.project), Ledger(self.project.store, self.skill.name)
        self._trials = self.project.settings.forced_trials or confirmation.TRIALS

    @cached_property
    def _background(self) -> str:
        installed = (skill for one in self.sources.values() for skill in one.definition.treatment.skills)
        others = {s.name: front_matter(s).description for s in set(installed) if s.name != self.skill.name}
        return rewriting.background(self.skill, self.project.writer, others)

    @cached_property
    def split(self) -> Split:
        read = f"{self._background}\n{self.original}\n{skill_text(self.skill)}"
        return split(self.sources, self._ledger.sides(), read)

    def file_with(self, description: str) -> bytes:
        """The skill's SKILL.md with this description. Raises InputError."""
        return with_description(
            self.skill.files["SKILL.md"].data, description, f"{self.skill.shown}/SKILL.md"
        )

    def tune(self) -> Tuning:
        """Search, and confirm the winner. Raises HarnessError if it cannot begin."""
        self.file_with("Any text.")  # so that a front matter that takes none is refused first
        self._require_enough(look=1)
        self._warn_of_gaps()
        if self.recording:
            self._ledger.save_sides(self.split.sides)
        attempts, found, stopped = [], None, None
        try:
            for attempt in search.search(self, self.original, self.split.search, self.candidates):
                attempts.append(attempt)
            if (winner := search.best_of(attempts)) is not attempts[0]:
                found = self._confirm(winner.description)
        except Stopped as stop:
            stopped = f"not finished: {stop}"
        return Tuning(self.split, self.original, attempts, found, list(self._causes), stopped)

    def measure(self, description: str, prompts: Sequence[Prompt], trials: int) -> Marks:
        is_first = not self._plans
        plans = self._plan(description, prompts, trials)
        owed, spare = self.payer.owed(list(plans)), max(1, len(prompts) * trials // 4)
        # An earlier search went on without these. With them it might take another path, and pay for that.
        if len(owed) <= spare and not self.retry_errors and all(map(_last_failure, owed)):
            for node in owed:
                node.cause = _last_failure(node)
        elif owed:
            self._before_searching()
        marks = self._run(plans)
        lacking = missing(slot for plan in plans for slot in plan.slots)
        unmeasured = sum(share_right(own) is None for own in marks.values())
        if len(lacking) > spare or (is_first and 2 * unmeasured > len(prompts)):
            cause = lacking[0].cause if lacking else next(iter(self._causes))
            raise Stopped(f"too many trials were undecided for the search to go on: {cause}")
        return marks

    def rewrite(self, attempts: Sequence[Attempt]) -> str:
        question = rewriting.question(self._background, attempts)
        node = WritingNode(self.project, f"description{len(attempts)}", question, self._read)
        if not node.is_stored():
            self._before_searching()
        self.payer.write(node)
        self._writings += 1
        stop_if_halted(node.cause)
        try:
            return node.value()
        except HarnessError as error:
            has_winner = search.best_of(attempts) is not attempts[0]
            cure = f". To confirm the best so far, add --candidates {len(attempts) - 1}" if has_winner else ""
            raise Stopped(f"{error}{cure}") from None

    def _read(self, reply: str) -> str:
        description = rewriting.description_in(reply, self.original)
        try:
            self.file_with(description)
        except InputError as error:
            raise Unreadable(error.cause.rstrip(".")) from None
        return description

    def _confirm(self, winner: str) -> Confirmation:
        prompts, ids = self.split.kept_back, [one.id for one in self.split.kept_back]
        before, after = (
            self._plan(one, prompts, self._trials, unseen=True) for one in (self.original, winner)
        )
        plans: list[Plan] = [*before, *after]
        owed = self.payer.owed(plans)
        trials = digest(sorted(node.key for plan in plans for node in nodes_of(plan.slots)))
        look = self._ledger.look_number(ids, trials)
        if owed:
            self._before_paying(Bill(len(owed), 0, plans), look)
        self._causes.clear()  # those of the search no longer bear on the result
        old, new = self._run(before), self._run(after)
        is_seen = any(mark is not None for marks in new.values() for mark in marks)
        if self.recording and is_seen:
            look = self._ledger.save_look(ids, trials)
        return confirmation.confirm(old, new, look)

    def _plan(
        self, description: str, prompts: Sequence[Prompt], trials: int, *, unseen: bool = False
    ) -> dict[Gathering, list[Prompt]]:
        """A plan for each definition that has some of these prompts.

        `unseen` passes over the trials that `run` makes, since bad luck in those may be why the author tunes.
        """
        files = self.skill.files
        if description != self.original:
            files = files | {"SKILL.md": files["SKILL.md"]._replace(data=self.file_with(description))}
        groups: dict[str, list[Prompt]] = defaultdict(list)
        for prompt in prompts:
            groups[self.sources[prompt].definition.id].append(prompt)
        plans, settings = {}, self.project.settings._replace(forced_trials=None)
        for group in groups.values():
            part = self.sources[group[0]].definition._replace(
                tasks=tuple(self.sources[p].task for p in group)
            )
            seen = trials_for(part, settings) if unseen else 0
            part = with_edit(part, self.skill, files, f"tune{len(self._plans)}")
            self._plans.append(plan := gather(self._planner, part, seen + trials, seen + 1))
            if blocked := next((slot.blocked for slot in plan.slots if slot.blocked), None):
                raise HarnessError(f"{self.skill.name} cannot be tuned: {blocked}.")
            plans[plan] = group
        return plans

    def _run(self, plans: Mapping[Gathering, Sequence[Prompt]]) -> Marks:
        self.payer.conclude(list(plans))
        marks: Marks = defaultdict(list)
        for plan, prompts in plans.items():
            stop_if_halted(plan.halt)
            for sample in plan.samples:
                decision = decide_trial(plan.definition, sample)
                marks[prompts[sample.task]].append(
                    decision.result in ("TP", "TN") if decision.result else None
                )
                self._causes |= dict.fromkeys(filter(None, [decision.cause]))
        return dict(marks)

    def _before_searching(self) -> None:
        if not self._has_paid:
            searched, kept_back = self.split
            most = (1 + self.candidates) * search.TRIALS * len(searched) + 2 * self._trials * len(kept_back)
            stored = {node for plan in self._plans for node in nodes_of(plan.slots) if node.record}
            bill = Bill(most - len(stored), self.candidates - self._writings, self._plans)
            self._before_paying(bill, self._ledger.look_number([one.id for one in kept_back]))

    def _before_paying(self, bill: Bill, look: int) -> None:
        if not self._has_paid:
            self._require_enough(look)
            self.watcher.before_paying(bill)
            self._has_paid = True

    def _require_enough(self, look: int) -> None:
        """Raise UsageError if no winner, however good, could be confirmed."""
        own = [prompt for prompt in self.sources if not prompt.neighbour]
        kept, need = len(self.split.kept_back), fewest_prompts(level_of_look(look))
        least = max(need, -(-len(self.sources) // 4))
        if kept >= least and self.split.search:
            return
        file = next((one.definition.file for one in self.sources.values()), "its activation definition")
        used = f", since {look - 1} earlier tuning(s) used them" if look > 1 else ""
        more = max(2 * least - len(own), 2 * (least - kept) - 1, 1)
        raise UsageError(
            f"too few prompts to show any gain, so nothing was paid for: {kept} of {len(self.sources)} are kept "
            f"back, and it takes {least}{used}. Add at least {more} that SKILL.md does not quote to {file}; "
            "20 that should load the skill and 20 near misses make a good test."
        )

    def _warn_of_gaps(self) -> None:
        need = fewest_prompts(level_of_look(1))
        for should_load, kind, fault in ((True, "should", "misses"), (False, "should not", "false alarms")):
            if not any(prompt.should_load == should_load for prompt in self.sources):
                self.watcher.warn(
                    f"no prompt {kind} load the skill, so new {fault} would go unseen. Add some."
                )
            elif (kept := sum(prompt.should_load == should_load for prompt in self.split.kept_back)) < need:
                lack = f"{kept} kept-back prompt(s) {kind} load the skill"
                self.watcher.warn(f"only {lack}; a gain in {fault} alone takes {need} to show. Add more.")


def _last_failure(node: Node) -> Cause | None:
    """Why an earlier run gave this call up, if one did."""
    failures = find_failures(node.project.store, node.key)
    return Cause("failed", failures[-1].head.cause) if failures and not failures[-1].head.retried else None
