"""A user whom the writer plays."""

import pytest

from harness.adapters.conversation.simulated_user import Player, SimulatedUser, UserCall
from harness.trace.observation import Usage
from tests.conversations.talking import ASKS_FIRST, PLAYS_USER, logged, trials, trip, words

BRIEF = "You want Lisbon."
NEVER_DONE = 'case $prompt in *"YOUR BRIEF"*) echo "And Lisbon?"; exit ;; esac'


@pytest.mark.slow
def test_it_knows_only_its_brief_and_the_words_and_its_calls_are_kept_and_counted(lab):
    trip(lab, user=BRIEF)
    assert "up to 16" in lab.run("list").out
    done = lab.run()
    stored = trials(lab)
    assert words(stored["with-skill"])[1:] == ["Which city?", "Lisbon, please.", "GOOD: booked Lisbon."]
    assert [call["reply"] for call in stored["with-skill"]["body"]["user_calls"]] == [
        "Lisbon, please.",
        "[END]",
    ]
    prompts = logged(lab, "briefed")
    assert len(prompts) == 3 and all(BRIEF in prompt and "Book my trip." in prompt for prompt in prompts)
    assert not any(word in "".join(prompts) for word in ("SECRET", "skill", "baseline", "booking.txt"))
    assert "Calls made: 2 agent, 5 judge" in done.out
    assert lab.run().paid == (0, 0)
    lab.configure(writer={"tool": "judge", "model": "other"})
    assert "Calls made: 2 agent" in lab.run().out


ASKED, BOOKED = ({"type": "message", "text": text} for text in ("Which city?", "Booked."))
LEFT_OPEN = {"type": "tool_call", "name": "request_user_input_async", "args": {"title": "Which day?"}}


def speak(events, reply):
    """What a user says whose model gives this reply, and the prompt that the model got."""
    player = Player(None, None, 1, 0, "Book my trip.")
    user = SimulatedUser(BRIEF, player, lambda prompt: UserCall(prompt, reply, Usage()), print, str)
    return user.speak(events), user.calls[0].prompt


@pytest.mark.parametrize(
    ("events", "reply", "sent"),
    [
        ([ASKED], "Lisbon.\n\n**[END]**", "Lisbon."),
        ([LEFT_OPEN, BOOKED], "Monday. [END]", "Monday."),
        ([LEFT_OPEN, ASKED, {"type": "prompt", "text": "Lisbon."}, BOOKED], "Thanks! [END]", None),
        ([ASKED], "`[end]`", None),
        ([BOOKED], "[END] The trip is booked.", None),
        ([BOOKED], "Add a hotel at the end", "Add a hotel at the end"),
    ],
)
def test_an_answer_with_the_end_mark_still_reaches_an_agent_that_asked(events, reply, sent):
    assert speak(events, reply)[0] == sent


def test_it_is_shown_a_question_that_a_tool_left_open_and_no_other_call():
    other = {"type": "tool_call", "name": "Bash", "args": {"command": "cat SKILL.md"}}
    prompt = speak([other, LEFT_OPEN, BOOKED], "Monday.")[1]
    assert "Which day?" in prompt and "SKILL.md" not in prompt


@pytest.mark.slow
def test_it_is_not_sent_a_secret_that_the_agent_said(lab):
    trip(lab, user=BRIEF)
    lab.hook("agent", 'say "Booked with $TRIP_TOKEN."; exit')
    lab.run(code=1, env={"TRIP_TOKEN": "hunter2-hunter2"})
    assert ["Booked with [redacted TRIP_TOKEN]." in prompt for prompt in logged(lab, "briefed")] == [True] * 2


@pytest.mark.slow
def test_a_conversation_that_never_ends_is_stopped_and_flagged(lab):
    trip(lab, user=BRIEF, max_turns=2)
    lab.hook("judge", f'[ "$(grep -c = "$LAB/limit")" = 1 ] && {NEVER_DONE}\n{PLAYS_USER}')
    (lab.folder / "limit").write_text("=\n")
    assert "2 conversation(s) had not ended at max_turns" in lab.run(code=None).text
    assert (lab.row()["at_max_turns"], trials(lab)["baseline"]["head"]["turns"]) == (2, 2)
    assert lab.run(code=None).paid == (0, 0)
    (lab.folder / "limit").write_text("")
    for most, calls in ((3, "2 agent"), (9, "0 agent")):  # one that ended by itself outlives the limit
        trip(lab, user=BRIEF, max_turns=most)
        assert f"Calls made: {calls}" in lab.run().out and "at_max_turns" not in lab.row()


@pytest.mark.slow
def test_other_commands_know_that_a_conversation_was_stopped(lab):
    checks = [{"output": {"contains": "unicorn"}}]
    trip(lab, user=BRIEF, max_turns=2, checks=checks)
    lab.hook("judge", NEVER_DONE)
    lab.run(code=None)
    assert "nothing_passes" not in [one["kind"] for one in lab.run("audit", "--json").json["findings"]]
    assert "stopped at max_turns" in lab.run("explain", "one").out
    assert lab.run("--judge-only", "latest", "--json", code=None).json["rows"][0]["at_max_turns"] == 2
    assert not lab.run("replay", "--json", code=None).json["cases"][0]["stale"]
    trip(lab, user=BRIEF, max_turns=3, checks=checks)
    assert lab.run("replay", "--json", code=None).json["cases"][0]["stale"]


def test_a_user_that_fails_is_no_data(lab):
    trip(lab, user=BRIEF)
    lab.hook("judge", "echo down >&2; exit 1")
    assert lab.run(code=2).paid == (2, 4)  # the user is asked again, and the agent is not
    assert "the simulated user, played by judge, failed" in lab.row()["reason"] and not lab.records("trials")


@pytest.mark.slow
def test_one_failure_of_the_user_costs_no_turn_of_the_agent(lab):
    trip(lab, user=BRIEF)
    lab.hook("judge", f'mkdir "$LAB/failed" 2> /dev/null && exit 1\n{PLAYS_USER}')
    assert lab.run().paid == (3, 6)


@pytest.mark.slow
def test_a_writer_without_access_costs_no_trial(lab):
    trip(lab, user=BRIEF)
    lab.hook("judge-probe", "exit 1")
    assert lab.run(code=2).paid == (0, 0)
    assert "which plays the user" in lab.row()["reason"]
    lab.configure(writer={"tool": "local"})
    assert "local cannot play a simulated user" in lab.run(code=2).text


@pytest.mark.slow
@pytest.mark.parametrize("budget", [4, 5, 9, 14])
def test_the_budget_holds_and_no_conversation_is_left_halfway(lab, budget):
    trip(lab, {"delta_threshold": 0}, user=BRIEF, max_turns=3)
    lab.hook("agent", f"sleep 0.1\n{ASKS_FIRST}")
    lab.hook("judge", NEVER_DONE)
    done = lab.run("-n", "4", "--trials", "3", "--max-calls", budget, code=2)
    begun = (lab.folder / "heard").read_text().count("1|Book") if budget > 4 else 0
    assert begun + done.paid[1] <= budget and begun == len(lab.records("trials"))
    assert f"the budget of {budget} calls" in done.text and bool(begun) == (budget > 4)
