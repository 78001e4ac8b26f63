"""The split, the reading of a reply, and what the kept-back prompts can show."""

import random

import pytest

from harness.experiments.tuning.confirmation import confirm
from harness.experiments.tuning.prompts import Prompt, split
from harness.experiments.tuning.rewriting import description_in
from harness.graph.nodes.writing import Unreadable


def test_half_of_each_kind_is_kept_back_and_no_added_prompt_moves_another():
    rng = random.Random(1)
    for _ in range(20):
        prompts, sides = [], {}
        for _ in range(24):
            prompts.append(Prompt(f"{rng.random()}", rng.random() < 0.6))
            shuffled = split(rng.sample(prompts, len(prompts)), sides, "")
            found = split(prompts, {}, "")  # at the end, and with nothing remembered
            assert sides.items() <= found.sides.items() and sides.items() <= shuffled.sides.items()
            for kinds in ({True}, {False}, {True, False}):
                searched, kept_back = (sum(one.should_load in kinds for one in side) for side in found)
                assert abs(searched - kept_back) <= 1
            sides = found.sides


def test_a_prompt_that_the_skill_quotes_is_not_kept_back_and_a_retyped_one_still_is():
    known = {Prompt(text, True).id: True for text in ("Tie a bowline!", "Tie a bow", "Moor my boat.")}
    prompts = [Prompt(text, True) for text in ("Tie a bowline!", "Tie a bow", "moor  my BOAT")]
    assert split(prompts, known, 'Say "tie a\nbowline".') == (prompts[:1], prompts[1:])


@pytest.mark.parametrize(
    "reply",
    [
        "DESCRIPTION: A first try.\nNo, better:\r\nDESCRIPTION: For src/**\r\n",
        '**DESCRIPTION:** "For src/**"',
        "**DESCRIPTION: For src/****",
        "```\nDESCRIPTION:\nFor  src/**\n```\n",
    ],
)
def test_a_description_is_read_however_it_is_dressed(reply):
    assert description_in(reply, "") == "For src/**"


@pytest.mark.parametrize(
    "text", ["", "...", "<the description>", "a --- b", "a\x00b", "a\u2028b", "x" * 1025]
)
def test_a_description_that_agents_could_not_take_is_unreadable(text):
    with pytest.raises(Unreadable):
        description_in(f"DESCRIPTION: {text}", "")


def marks(should_load, near_misses):
    sides = ((True, should_load), (False, near_misses))
    return {Prompt(f"{n}", kind): [mark] * 3 for kind, side in sides for n, mark in enumerate(side)}


def test_a_description_that_loads_for_everything_is_not_improved():
    found = confirm(marks([False] * 15, [True] * 3), marks([True] * 15, [False] * 3), look=1)
    assert found.p_value < found.level
    assert (found.improved, found.reason) == (False, "it raises more false alarms")


def test_many_trials_of_few_prompts_show_nothing():
    before, after = ({Prompt(f"{n}", True): [mark] * 20 for n in range(4)} for mark in (False, True))
    assert not confirm(before, after, look=1).improved


def test_an_undecided_trial_is_no_miss_of_the_originals():
    found = confirm(marks([None] * 8, [True] * 8), marks([True] * 8, [True] * 8), look=1)
    assert (found.improved, found.is_open, found.before, found.after) == (False, True, 1, 1)
