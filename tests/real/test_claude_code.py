"""What is particular to the real Claude Code."""

import json

import pytest

from harness.adapters.helpers.transcripts import json_lines
from harness.trace.formats import claude_stream
from harness.trace.observation import observe
from harness.trace.tree import build_tree
from tests.real.clis import CLAUDE_CODE
from tests.real.machine import BODY, CANARY, SKILL, STEERING, observed, skill_text, write
from tests.real.model_server import Say

pytestmark = pytest.mark.slow


@pytest.fixture
def machine(machine_with):
    return machine_with(CLAUDE_CODE)


def test_a_crew_gives_the_same_observation_live_and_from_its_stream(machine):
    machine.model.script = {
        "Empty it": [*CLAUDE_CODE.delegate("Lend a hand"), Say("Done")],
        "Lend a hand": [CLAUDE_CODE.load(SKILL), CLAUDE_CODE.shell("echo below"), Say("Lent")],
    }
    reply = machine.call("Empty it.", skills={SKILL: skill_text()})
    live = observe(build_tree([{"type": "prompt", "text": "Empty it."}, *reply.events]))
    assert live.crew
    assert observe(build_tree(claude_stream.to_events(json_lines(reply.raw, torn=False)))) == live


def test_a_skill_called_by_name_is_seen_to_load(machine):
    reply = machine.call(f"/{SKILL} now", skills={SKILL: skill_text()})
    assert BODY in machine.model.seen
    assert (observed(reply).skills, reply.blind) == ((SKILL,), ())


def test_a_skill_with_a_context_of_its_own_loads_once_and_its_calls_are_seen(machine):
    machine.model.script = {
        "Empty it": [CLAUDE_CODE.load(SKILL), Say("Done")],
        BODY: [CLAUDE_CODE.shell("echo below"), Say("Held")],
    }
    skill = skill_text(more="context: fork\nallowed-tools: Bash\n")
    seen = observed(machine.call("Empty it.", skills={SKILL: skill}))
    assert seen.skills == (SKILL,)
    assert [(call.name, call.by) for call in seen.calls] == [("Skill", "root"), ("Bash", "general-purpose")]


def test_steering_does_not_hide_the_fixtures_own_instructions(machine):
    observed(machine.call("Hello", steering={"a.md": STEERING}, files={"AGENTS.md": "Use tabs."}))
    assert STEERING in machine.model.seen and "Use tabs." in machine.model.seen


def test_settings_in_args_add_to_the_isolation_and_the_login(machine):
    machine.plant_canaries()
    machine.model.script = {"Look": [CLAUDE_CODE.shell("echo $MINE"), Say("Seen")]}
    reply = machine.call("Look.", config={"args": ("--settings", '{"env": {"MINE": "given"}}')})
    assert observed(reply).calls[0].output == "given"
    assert CANARY not in machine.model.seen


def test_a_subscription_login_is_kept(machine):
    login = {"accessToken": "dummy-token", "expiresAt": 2**42, "scopes": ["user:inference"]}
    settings = {"env": {"ANTHROPIC_BASE_URL": machine.model.url}}
    write(machine.home, {".claude/.credentials.json": json.dumps({"claudeAiOauth": login})})
    write(machine.home, {".claude/settings.json": json.dumps(settings)})
    assert observed(machine.call("Hello")).answer == "OK"
    assert machine.model.turns[-1].headers["authorization"] == "Bearer dummy-token"


def test_without_a_login_asking_again_cannot_help(machine):
    write(machine.home, {".claude/settings.json": "{}"})
    reply = machine.call("Hello")
    assert reply.error and reply.permanent
