"""What the kept-back prompts show of the winner against the original."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from harness.experiments.tuning.prompts import Marks, Prompt, paired_shares
from harness.stats.gate import Tally, chance_of_so_few
from harness.stats.intervals import mean
from harness.stats.paired import chance_of_such_a_gain, level_of_look

TRIALS = 3  # of each kept-back prompt under each description, unless --trials says otherwise


class Group(NamedTuple):
    """One kind of prompt, on which a gain must not be bought with a loss."""

    holds: Callable[[Prompt], bool]
    level: float  # the chance below which a loss on them counts
    loss: str


# With three trials, it takes two of the skill's own prompts that are lost outright, or one of a neighbour's.
GROUPS = {
    "should_load": Group(lambda one: one.should_load, 0.01, "it misses more prompts"),
    "near_misses": Group(
        lambda one: not (one.should_load or one.neighbour), 0.01, "it raises more false alarms"
    ),
    "neighbours": Group(lambda one: bool(one.neighbour), 0.1, "it takes prompts from other skills"),
}


class Confirmation(NamedTuple):
    improved: bool
    reason: str
    is_open: bool  # undecided trials could make it `improved`
    before: float | None  # the share of right trials, over the prompts that both descriptions decided
    after: float | None
    groups: dict[str, dict[str, float]]  # the same for each kind of prompt, with their number
    p_value: float
    level: float
    look: int


def confirm(before: Marks, after: Marks, look: int) -> Confirmation:
    """The finding of the `look`th use of these prompts. A gain stands only if no undecided trial could undo it."""
    level, shares = level_of_look(look), paired_shares(before, after)
    chance, improved = _test(_filled(before, True), _filled(after, False), level)
    is_open = not improved and _test(_filled(before, False), _filled(after, True), level)[1]
    groups = {
        name: {
            "prompts": len(pairs),
            "before": mean([old for old, _ in pairs]),
            "after": mean([new for _, new in pairs]),
        }
        for name, group in GROUPS.items()
        if (pairs := [pair for prompt, pair in shares.items() if group.holds(prompt)])
    }
    old, new = (mean([pair[side] for pair in shares.values()]) if shares else None for side in (0, 1))
    if improved:
        reason = "the gain is beyond the noise"
    elif is_open:
        reason = "undecided trials could decide it"
    else:
        reason = next(_losses(before, after), "no gain is shown beyond the noise")
    return Confirmation(improved, reason, is_open, old, new, groups, chance, level, look)


def _filled(marks: Marks, fill: bool) -> Marks:
    return {prompt: [fill if mark is None else mark for mark in own] for prompt, own in marks.items()}


def _tally(marks: list[bool | None]) -> Tally:
    return Tally(marks.count(True), len(marks) - marks.count(None))


def _test(before: Marks, after: Marks, level: float) -> tuple[float, bool]:
    """For trials that are all decided: the chance of such a gain, and whether it is shown and costs no loss."""
    chance = chance_of_such_a_gain(after[one].count(True) - before[one].count(True) for one in after)
    return chance, chance <= level and not any(_losses(before, after))


def _losses(before: Marks, after: Marks) -> Iterator[str]:
    for group in GROUPS.values():
        tallies = [(_tally(after[one]), _tally(before[one])) for one in after if group.holds(one)]
        if chance_of_so_few(tallies) < group.level:
            yield group.loss
