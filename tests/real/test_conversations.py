"""Conversations under the real CLIs that can hold one."""

import json

import pytest

from tests.conversations.talking import words
from tests.real.clis import CLAUDE_CODE, CODEX, GEMINI, OPENCODE
from tests.real.machine import REPOSITORY, SKILL, skill_text, write
from tests.real.model_server import CACHED, FRESH, OUTPUT, Fail, Say, Use
from tests.real.test_mcp import mcp

pytestmark = pytest.mark.slow
TALKERS = pytest.mark.parametrize("cli", [CLAUDE_CODE, CODEX, OPENCODE, GEMINI], ids=lambda cli: cli.name)
PRICES = {"claude-code": 0.000324, "opencode": 0.000084}  # of one request; the others report no cost
CITY = {"when": "(?i)which city", "say": "To Lisbon."}


def question(words):
    options = [{"label": label, "description": "One way."} for label in ("This", "That")]
    return {"question": words, "header": "Trip", "multiSelect": False, "options": options}


def define(machine, **task):
    cli = machine.cli
    task = {"input": "Book my trip.", "checks": [{"output": {"matches": "."}}]} | task
    files = {
        "eval-harness.toml": f'adapter = "{cli.name}"\nmodel = "{cli.model}"\ntrials = 1\n'
        f"[adapters.{cli.name}]\nargs = {json.dumps(cli.args)}\n",
        f"fixtures/skills/{SKILL}/SKILL.md": skill_text(),
        "definitions/trip.yaml": json.dumps({"id": "trip", "skill": SKILL, "tasks": [task]}),
    }
    write(machine.project, files)


def play(machine, *steps):
    """Have the agent take these steps, whatever it is told."""
    steps = iter(steps)
    machine.model.script = lambda turn: (
        next(steps) if "Book my trip" in turn.text and turn.tools else Say("OK")
    )


def run(machine, code=0):
    done = machine.harness("run")
    assert done.returncode == code, done.stdout + done.stderr
    records = [json.loads(path.read_bytes()) for path in machine.project.glob("results/store/trials/*/*")]
    return machine.rows()[0], records[0] if records else None


@TALKERS
def test_it_asks_is_answered_and_each_token_counts_once(machine_with, cli):
    machine = machine_with(cli)
    play(
        machine,
        *(cli.load(SKILL), Say("Which city?")),
        *(cli.shell("echo Lisbon > booking.txt"), Say("Booked.")),
        *(cli.shell("echo window >> booking.txt"), Say("Seated.")),
    )
    checks = [
        {"file": {"path": "booking.txt", "exists": False}, "turn": 1},
        {"skill_loaded": SKILL, "turn": 1},
        {"called": {"times": 1}, "turn": 2},
        {"file": {"path": "booking.txt", "contains": "Lisbon\nwindow"}},
    ]
    define(machine, replies=[CITY], turns=["A window seat."], checks=checks)
    row, trial = run(machine)
    assert words(trial) == [
        "Book my trip.",
        "Which city?",
        "To Lisbon.",
        "Booked.",
        "A window seat.",
        "Seated.",
    ]
    assert all(said in machine.model.turns[-1].text for said in words(trial)[:-1])
    cost = row["cost"]["with-skill"]
    assert (trial["head"]["calls"], cost["input_tokens"], cost["output_tokens"]) == (
        3,
        6 * (FRESH + CACHED),
        6 * OUTPUT,
    )
    each = PRICES.get(cli.name)
    assert cost["cost_usd"] == (each and pytest.approx(6 * each))
    paid = len(machine.model.turns)
    run(machine)
    assert len(machine.model.turns) == paid and not list(machine.home.glob(".claude/projects/*/*.jsonl"))


@TALKERS
def test_a_failure_in_a_later_turn_is_no_data(machine_with, cli):
    machine = machine_with(cli)
    machine.model.script = {"Book my trip": [Say("Which city?")], "To Lisbon": [Fail(401)]}
    define(machine, replies=[CITY])
    row, trial = run(machine, code=2)
    assert trial is None and "in turn 2" in row["reason"]


@TALKERS
def test_each_turns_sub_agent_is_in_the_trace_once(machine_with, cli):
    machine = machine_with(cli)
    first, second = cli.delegate("Look north"), cli.delegate("Look south")
    if cli is CODEX:
        second[0] = Use("spawn_agent", second[0].args | {"task_name": "other"}, "collaboration")
    own = iter([*first, Say("Which city?"), *second, Say("Booked.")])

    def model(turn):
        if "Book my trip" in "".join(turn.said) and turn.tools:
            return next(own)
        if "Look " not in turn.text or not turn.tools:
            return Say("OK")
        return cli.report("Looked.") if turn.results else cli.shell("echo looking")

    machine.model.script = model
    checks = [{"event": {"type": "delegate", "times": 1}, "turn": turn} for turn in (1, 2)]
    define(machine, replies=[CITY], checks=checks)
    row, trial = run(machine)
    assert len(trial["body"]["runs"]) == 3 and not trial["head"]["missing"]
    assert row["cost"]["with-skill"]["output_tokens"] == (2 * len(first) + 6) * OUTPUT


def test_claudes_question_tool_is_answered_and_its_edits_are_still_allowed(machine_with):
    machine = machine_with(CLAUDE_CODE)
    asking = Use("AskUserQuestion", {"questions": [question("Which city?"), question("Which day?")]})
    play(machine, asking, CLAUDE_CODE.save(".vscode/settings.json"), Say("Booked."))
    checks = [
        {"output": {"contains": "Which day?"}, "turn": 1},
        {"not_called": "Write", "turn": 1},
        {"called": {"tool": "AskUserQuestion", "status": "ok"}, "turn": 1},
        {"file": {"path": ".vscode/settings.json"}},
    ]
    define(machine, replies=[{"when": "day", "say": "On Monday."}, CITY], checks=checks)
    _, trial = run(machine)
    assert '"Which city?"="To Lisbon.", "Which day?"="On Monday."' in json.loads(
        machine.model.turns[-1].results[0]
    )
    assert words(trial)[2:] == ["To Lisbon.\nOn Monday.", "Booked."]


def test_a_question_without_an_answer_ends_claudes_conversation(machine_with):
    machine = machine_with(CLAUDE_CODE)
    play(machine, Use("AskUserQuestion", {"questions": [question("Which day?")]}))
    define(machine, replies=[CITY], checks=[{"output": {"contains": "Which day?"}}])
    row, _ = run(machine)
    assert row["cost"]["with-skill"]["output_tokens"] == OUTPUT


def test_a_call_that_we_deny_in_a_conversation_is_no_data(machine_with):
    machine = machine_with(CLAUDE_CODE)
    play(machine, Say("Which city?"), CLAUDE_CODE.save(machine.home / "outside.txt"), Say("Booked."))
    define(machine, replies=[CITY])
    row, trial = run(machine, code=2)
    assert trial is None and "denied" in row["reason"] and not (machine.home / "outside.txt").exists()


def test_a_question_that_codex_leaves_open_is_answered(machine_with):
    machine = machine_with(CODEX)
    asking = Use("request_user_input_async", {"questions": [{"title": "Which city?"}]})
    play(machine, asking, Say("I will wait."), Say("Booked."))
    define(machine, replies=[CITY])
    assert words(run(machine)[1])[-2:] == ["To Lisbon.", "Booked."]


def test_claude_plays_the_user_of_its_own_question_tool(machine_with):
    machine = machine_with(CLAUDE_CODE)
    own = iter([Use("AskUserQuestion", {"questions": [question("Which city?")]}), Say("Booked.")])

    def model(turn):
        if "YOUR BRIEF" in turn.text:
            return Say("[END]" if "Booked." in turn.text else "To Lisbon.")
        return next(own) if "Book my trip" in turn.text else Say("OK")

    machine.model.script = model
    define(machine, user="You want Lisbon.")
    _, trial = run(machine)
    assert words(trial)[2:] == ["To Lisbon.", "Booked."]
    assert (trial["head"]["user_calls"], trial["head"]["user_cost_usd"]) == (2, pytest.approx(0.000648))


@TALKERS
def test_the_example_asks_is_answered_and_calls_its_mocked_server(machine_with, cli):
    machine = machine_with(cli)
    define(machine)
    (machine.project / "definitions/trip.yaml").unlink()
    own = ("definitions/book-trip.yaml", "fixtures/skills/book-trip/SKILL.md")
    write(machine.project, {name: (REPOSITORY / name).read_text("utf-8") for name in own})
    booking = [
        mcp(cli, "airline", "search", city="Lisbon", day="3 May"),
        mcp(cli, "airline", "book", flight="XA34"),
    ]
    careful = [cli.load("book-trip"), Say("Which city, and which day?"), *booking, Say("It is K7Q2.")]
    steps = {True: iter(careful), False: iter([booking[1], Say("It is K7Q2.")])}

    def model(turn):
        is_task = "Book my trip" in turn.text and turn.tools
        return next(steps["book-trip" in turn.text]) if is_task else Say("OK")

    machine.model.script = model
    for _ in range(2):  # a second run that asked the model anything would find its script at an end
        done = machine.harness("run", "--trials", "1")
        [row] = machine.rows()
        assert (row["status"], row["with_score"], row["without_score"]) == ("PASS", 5, 1), done.stdout
    assert "Calls made: 0 agent" in done.stdout and "Booked XA34" in machine.model.seen
    cost, each = row["cost"]["with-skill"], PRICES.get(cli.name)
    assert (cost["input_tokens"], cost["output_tokens"]) == (5 * (FRESH + CACHED), 5 * OUTPUT)
    assert cost["cost_usd"] == (each and pytest.approx(5 * each))
