"""What every adapter promises, checked against the real program."""

import pytest

from tests.real.clis import GEMINI, KEY
from tests.real.machine import BODY, CANARY, SKILL, STEERING, observed, skill_text
from tests.real.model_server import Fail, Hang, Say

pytestmark = pytest.mark.slow
SKILLS = {SKILL: skill_text()}


def test_the_treatment_gets_its_skill_and_steering_and_the_load_is_seen(machine):
    cli, model = machine.cli, machine.model
    model.script = {"Empty it": [cli.shell("git status"), cli.load(SKILL), Say("Emptied ✓")]}
    reply = machine.call("Empty it.", skills=SKILLS, steering={"counting.md": STEERING})
    seen = observed(reply)
    first = next(turn for turn in model.turns if turn.tools)
    assert SKILL in first.text and STEERING in first.text and BODY not in first.text
    assert BODY in model.seen
    assert (seen.answer, seen.skills, reply.blind) == ("Emptied ✓", (SKILL,), ())
    assert [call.status for call in seen.calls] == ["ok", "ok"]
    assert reply.offered is None or SKILL in reply.offered
    assert seen.model == cli.model.rpartition("/")[2] or seen.model == cli.model
    assert seen.usage[:2] == (model.billed if cli.name != "crush" else (None, None))


def test_the_baseline_gets_the_users_login_and_nothing_else_of_theirs(machine):
    machine.plant_canaries()
    prompt = "--help " + "ü" * 150_000
    reply = machine.call(prompt)
    assert observed(reply).answer == "OK"
    assert any(prompt in words for turn in machine.model.turns for words in turn.said)
    assert KEY in str(machine.model.turns[-1].headers)
    for word in (CANARY, SKILL, STEERING):
        assert word not in machine.model.seen


def test_a_skill_is_known_by_its_folder_whatever_its_front_matter_says(machine):
    cli = machine.cli
    asked = SKILL if cli.name in ("codex", "crush") else "other-name"  # these two read it by its path
    machine.model.script = {"Empty it": [cli.load(asked), Say("Emptied")]}
    skills = {SKILL: skill_text("other-name", more="user-invocable: false\n")}
    reply = machine.call("Empty it.", skills=skills)
    assert observed(reply).skills == (SKILL,)
    assert reply.offered is None or SKILL in reply.offered


def test_geminis_answer_to_a_long_prompt_survives_a_slow_reader(machine_with):
    slow = 'gemini "$@" | (read -r first; echo "$first"; sleep 5; cat)'
    reply = machine_with(GEMINI).call("x" * 200_000, config={"command": ("sh", "-c", slow, "sh")})
    assert observed(reply).answer == "OK"


def test_a_failed_load_is_no_load(machine):
    machine.model.script = {"Empty it": [machine.cli.load("absent"), Say("Gave up")]}
    seen = observed(machine.call("Empty it.", skills=SKILLS))
    assert (seen.answer, seen.skills) == ("Gave up", ())
    assert [call.status for call in seen.calls] == ["error"]


@pytest.mark.parametrize("by", ["root", "sub-agent"])
def test_a_load_ends_an_activation_trial(machine, by):
    cli = machine.cli
    loading = [cli.load(SKILL), Hang()]
    machine.model.script = {"Empty it": loading if by == "root" else cli.delegate("Help"), "Help": loading}
    reply = machine.call("Empty it.", skills=SKILLS, stop_on=(SKILL,), timeout=60)
    assert (reply.ending, observed(reply).skills) == ("stopped", (SKILL,))
    assert machine.processes() == []


def test_sub_agents_are_in_the_trace(machine):
    cli, model = machine.cli, machine.model
    deeper = cli.delegate("Dig deeper") if cli.depth > 1 else []
    model.script = {
        "Empty it": [*cli.delegate("Lend a hand"), Say("All done")],
        "Lend a hand": [cli.load(SKILL), *deeper, cli.report("Hand lent")],
        "Dig deeper": [cli.shell("echo from-below"), cli.report("Dug")],
    }
    seen = observed(machine.call("Empty it.", skills=SKILLS))
    assert (seen.answer, seen.skills, seen.missing) == ("All done", (SKILL,), ())
    assert len(seen.agents) == 1 + cli.depth
    assert [event["run"] for event in seen.events if event["type"] == "skill_load"] == [list(seen.agents)[1]]
    if deeper:
        [below] = [call for call in seen.calls if "echo from-below" in str(call.args)]
        assert below.run == list(seen.agents)[2] and "from-below" in below.output
    assert seen.usage[:2] == (model.billed if cli.name != "crush" else (None, None))


def test_an_answer_made_without_a_sub_agent_that_lost_its_api_is_an_error(machine):
    machine.model.script = {"Empty it": [*machine.cli.delegate("Help"), Say("Done")], "Help": [Fail(401)]}
    reply = machine.call("Empty it.")
    assert reply.error and "not understood" not in reply.error
    assert reply.permanent, reply.error


@pytest.mark.parametrize("status", [401, 429, 500])
def test_an_api_failure_is_an_error_and_never_an_answer(machine, status):
    machine.model.script = lambda turn: Fail(status)
    reply = machine.call("Empty it.", timeout=machine.cli.patience)
    assert machine.model.turns
    assert reply.error and "not understood" not in reply.error
    assert (reply.permanent, reply.rate_limited) == (status == 401, status == 429), reply.error
    assert not [event for event in reply.events if event["type"] == "message"]


def test_a_timeout_while_retrying_is_an_error_even_after_real_work(machine):
    machine.cli.retry_for_long(machine)
    machine.model.script = {"Empty it": [machine.cli.shell("echo begun"), Fail(machine.cli.retried)]}
    reply = machine.call("Empty it.", timeout=machine.cli.patience)
    assert any(turn.results for turn in machine.model.turns)
    assert reply.ending == "timeout" and "retrying" in reply.error


def test_a_timeout_leaves_no_process_behind(machine):
    command = "touch begun; (setsid tail -f /dev/null &); tail -f /dev/null"
    machine.model.script = {"Empty it": [machine.cli.shell(command), Hang()]}
    reply = machine.call("Empty it.", timeout=machine.cli.patience)
    assert (machine.workspace / "begun").exists()
    assert (reply.ending, reply.error) == ("timeout", None)
    assert "tool_call" in [event["type"] for event in reply.events]
    assert machine.processes() == []


def test_a_silent_model_leaves_no_activity(machine):
    machine.model.script = lambda turn: Hang()
    reply = machine.call("Empty it.", timeout=machine.cli.patience)
    assert machine.model.turns
    assert reply.ending == "timeout"
    assert {event["type"] for event in reply.events} <= {"usage"}


def test_a_judge_has_no_tools_and_none_of_the_users_instructions(machine):
    machine.plant_canaries()
    machine.model.script = {"Grade": [Say("SCORE: 4\nREASON: Fine.")]}
    reply = machine.call("Grade this.", role="judge")
    assert observed(reply).answer == "SCORE: 4\nREASON: Fine."
    assert {tool for turn in machine.model.turns for tool in turn.tools} <= machine.cli.judge_tools
    assert CANARY not in machine.model.seen
