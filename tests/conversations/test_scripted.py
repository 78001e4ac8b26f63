"""Conversations with `turns` and `replies`, through the real command."""

import json

import pytest

from tests.conversations.talking import ASKS_FIRST, CITY, heard, logged, trials, trip, words

WINDOW = ["Make it a window seat."]


def test_a_reply_goes_before_the_next_turn_and_the_judge_reads_it_all(lab):
    trip(lab, replies=CITY, turns=WINDOW)
    lab.run()
    stored = trials(lab)
    assert words(stored["with-skill"]) == [
        *("Book my trip.", "Which city?", "Lisbon", "GOOD: booked Lisbon."),
        *("Make it a window seat.", "A window it is."),
    ]
    assert words(stored["baseline"]) == ["Book my trip.", "Booked Paris.", *WINDOW, "A window it is."]
    assert {"1|Book my trip.|0", "2|Lisbon|2", "3|Make it a window seat.|4"} <= set(heard(lab))
    [prompt] = [one for one in logged(lab, "judged") if "Lisbon" in one]
    places = [prompt.index(part) for part in ("Which city?", "turn 2: Lisbon", "GOOD", "turn 3: Make it")]
    assert places == sorted(places) and "Lisbon\nwindow" in prompt
    assert (lab.row()["with_score"], lab.row()["without_score"]) == (5, 2)
    assert lab.run().paid == (0, 0)
    trip(lab, replies=CITY, turns=["An aisle seat."])
    assert "task 0 conversation changed" in lab.run("list").out


def test_checks_name_a_turn_live_and_replayed(lab):
    checks = [
        {"output": {"matches": r"\?$"}, "turn": 1},
        {"file": {"path": "booking.txt", "exists": False, "turn": 1}},
        {"file": {"path": "booking.txt", "contains": "Lisbon", "not_contains": "window"}, "turn": 2},
        {"output": {"contains": "window"}},
    ]
    trip(lab, replies=CITY, turns=WINDOW, checks=checks, criteria=None)
    lab.run()
    assert (lab.row()["with_score"], lab.row()["without_score"]) == (5, 1)
    assert (
        'in turn 1","outcome":"failed","detail":"expected no booking.txt'
        in (lab.latest / "details.jsonl").read_text()
    )
    replayed = lab.run("replay", "--json")
    assert (replayed.json["summary"]["passed"], replayed.paid) == (1, (0, 0))
    trip(lab, replies=CITY, turns=["Another talk."], checks=checks, criteria=None)
    assert lab.run("replay", "--json", code=None).json["summary"]["passed"] == 0


def test_calls_tokens_and_sub_agents_of_each_turn_are_kept_apart(lab):
    checks = [
        {"called": {"tool": "look", "times": 1, "gated": True}, "turn": 1},
        {"called": {"tool": "look", "times": 1, "gated": False}, "turn": 2},
        {"called": {"tool": "dig", "by": "helper", "times": 2}},
        {"not_called": "look", "turn": 3},
    ]
    trip(lab, {"conditions": None, "skill": "one"}, turns=WINDOW, checks=checks, criteria=None)
    lab.events()
    events = [
        {"type": "prompt", "text": "its own echo", "run": "main", "seq": 1},
        {"type": "tool_call", "name": "look", "id": 1, "run": "main", "seq": 2},
        {"type": "delegate", "child": "helper", "run": "main", "seq": 3},
        {"type": "tool_call", "name": "dig", "run": "helper"},
        {"type": "message", "text": "Done.", "run": "main", "seq": 5},
        {"type": "usage", "input_tokens": 10, "cost_usd": 0.25, "run": "main", "seq": 6},
    ]
    approval = {"type": "approval", "calls": [1], "run": "main", "seq": 4}
    lines = "\n".join(map(json.dumps, events))
    lab.hook("agent", f"echo '{lines}'; [ $EVAL_TURN = 1 ] && echo '{json.dumps(approval)}'; exit 0")
    lab.run()
    cost = lab.row()["cost"]["with-skill"]
    assert (lab.row()["score"], cost["input_tokens"], cost["cost_usd"]) == (5, 20, 0.5)


@pytest.mark.parametrize(
    ("failure", "cause"),
    [("exit 3", "in turn 2: mine exited with 3"), ("exit 0", "turn 2 ended without an answer")],
)
def test_a_failure_in_a_later_turn_is_no_data(lab, failure, cause):
    trip(lab, turns=WINDOW)
    lab.hook("agent", f"[ $EVAL_TURN = 2 ] && {failure}\n{ASKS_FIRST}")
    assert lab.run(code=2).paid[1] == 0
    assert lab.row()["status"] == "ERROR" and cause in lab.row()["reason"]
    assert not lab.records("trials")


def test_a_question_that_nobody_answers_gets_a_suggestion(lab):
    trip(lab)
    assert '"replies"' in lab.run(code=1).text
    trip(lab, replies=CITY)
    assert "ended on a question" not in lab.run().text
    trip(lab, replies=[{"when": "Where to", "say": "Lisbon"}])
    assert 'add a reply whose "when" matches' in lab.run(code=1).text


def test_an_agent_that_cannot_go_on_is_refused_before_any_call(lab):
    trip(lab, turns=WINDOW)
    lab.adapter("crush", command=["sh", "{root}/agent.sh"])
    assert lab.run("--adapter", "crush", code=2).paid == (0, 0)
    assert lab.row()["status"] == "ERROR" and "crush cannot go on after a first turn" in lab.row()["reason"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"replies": [{"when": "(", "say": "x"}]}, "bad pattern '('"),
        ({"replies": [{"wen": "a", "say": "x"}]}, 'Did you mean "when"?'),
        ({"turns": ["a", "b"], "max_turns": 2}, "make 3 turns, and the limit is 2"),
        ({"max_turns": 3}, '"max_turns" limits a conversation'),
        ({"turns": [""]}, "is empty"),
        ({"checks": [{"output": {"contains": "a"}, "turn": 2}]}, "a check names turn 2"),
        ({"turns": ["a"], "checks": [{"run": "true", "turn": 1}]}, "sees only the final workspace"),
    ],
)
def test_bad_input_gets_its_line(lab, keys, cause):
    trip(lab, **keys)
    assert lab.run(code=2).paid == (0, 0)
    place, line, reason = lab.row()["reason"].split(":", 2)
    assert place == "definitions/one.yaml" and int(line) > 9 and cause in reason


@pytest.mark.parametrize(
    "case",
    [
        {"prompt": "Book my trip.", "turns": ["Lisbon"]},
        pytest.param({"turns": [{"prompt": "Book my trip."}, {"user": "Lisbon"}]}, marks=pytest.mark.slow),
        pytest.param(
            {"prompt": "Book my trip.", "turns": ["Book my trip.", "Lisbon"]}, marks=pytest.mark.slow
        ),
        pytest.param({"prompt": "Book my trip.", "replies": CITY}, marks=pytest.mark.slow),
        pytest.param(
            {"messages": [{"role": "user", "content": words} for words in ("Book my trip.", "Lisbon")]},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_turns_of_an_evals_file_run(lab, case):
    trip(lab)
    lab.write(
        "fixtures/skills/one/evals/evals.json", json.dumps({"evals": [case | {"expectations": ["Books."]}]})
    )
    lab.run("eval:one.evals", "--trials", "1", code=None)
    assert words(trials(lab)["with-skill"]) == [
        "Book my trip.",
        "Which city?",
        "Lisbon",
        "GOOD: booked Lisbon.",
    ]


@pytest.mark.slow
def test_an_evals_file_grades_single_turns_and_refuses_a_seeded_answer(lab):
    trip(lab)
    graded = [
        {"prompt": "Book my trip.", "expectations": ["Asks where."]},
        {"prompt": "Lisbon", "mood": "calm"},
    ]
    seeded = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    cases = [{"turns": graded}, {"messages": seeded, "expectations": ["Greets."]}]
    lab.write("fixtures/skills/one/evals/evals.json", json.dumps({"evals": cases}))
    done = lab.run("eval:one.evals", "--trials", "1", code=2)
    assert "a message of the assistant" in done.text and '"turns.mood"' in done.text
    assert all("In turn 1: Asks where." in prompt for prompt in logged(lab, "judged")) and logged(
        lab, "judged"
    )


@pytest.mark.parametrize("marks", [{}, {"turn": 2}])
def test_ingest_keeps_a_conversation_whole(lab, marks):
    checks = [{"output": {"contains": "?"}, "turn": 1}, {"output": {"contains": "Booked"}}]
    talk = {"input": "Book my trip.", "replies": CITY, "checks": checks}
    lab.define(tasks=[talk, {"input": "Say hello.", "checks": [{"output": {"contains": "Hello"}}]}])
    said = ["Book my trip.", "Which city?", "Lisbon", "Booked.", "Say hello.", "Hello."]
    events = [{"type": "message" if n % 2 else "prompt", "text": text} for n, text in enumerate(said)]
    events[2] |= marks
    done = lab.run("ingest", "-", "--json", stdin="\n".join(map(json.dumps, events)))
    assert [trace["tasks"] for trace in done.json["traces"]] == [["one:0"], ["one:1"]]
    assert lab.run("replay", "--json").json["summary"]["passed"] == 2
