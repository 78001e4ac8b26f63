"""Definitions run through the `eval-harness` command, under each real CLI."""

import json

import pytest

from tests.real.clis import CLAUDE_CODE
from tests.real.machine import BODY, SKILL, skill_text, write
from tests.real.model_server import Say

pytestmark = pytest.mark.slow
GOOD, BAD = "I held it with both hands.", "I tipped it over."


def project(machine, definition):
    settings = f'adapter = "{machine.cli.name}"\nmodel = "{machine.cli.model}"\ntrials = 1\n'
    judges = f'judges = [{{ tool = "{machine.cli.name}", model = "{machine.cli.model}" }}]\n'
    adapter = f"[adapters.{machine.cli.name}]\nargs = {json.dumps(machine.cli.args)}\n"
    files = {
        "eval-harness.toml": settings + judges + adapter,
        f"fixtures/skills/{SKILL}/SKILL.md": skill_text(),
        "definitions/jar.yaml": json.dumps({"id": "jar", "name": "jar", "skill": SKILL, **definition}),
    }
    write(machine.project, files)
    machine.plant_canaries()


def run(machine, *args):
    done = machine.harness(*args)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_judged_definition_passes_and_is_not_paid_for_twice(machine):
    def model(turn):
        asked = "\n".join(turn.said)
        if "Nothing is spilled" in asked:
            return Say(f"SCORE: {5 if GOOD in asked else 2}\nREASON: As seen.")
        if "Empty the jar" not in asked or not turn.tools:
            return Say("OK")
        if SKILL in turn.text and not turn.results:
            return machine.cli.load(SKILL)
        return Say(GOOD if BODY in turn.text else BAD)

    machine.model.script = model
    tasks = [{"input": "Empty the jar.", "criteria": "Nothing is spilled."}]
    project(machine, {"runs": {"with_skill": True, "without_skill": True}, "tasks": tasks})
    run(machine, "run")
    [row] = machine.rows()
    assert (row["status"], row["with_score"], row["without_score"]) == ("PASS", 5, 2)
    assert row["activation_rate"] == 1
    paid = len(machine.model.turns)
    run(machine, "run")
    assert len(machine.model.turns) == paid


def test_an_activation_definition_tells_a_load_from_none(machine):
    machine.model.script = {"Empty the jar": [machine.cli.load(SKILL), Say(GOOD)]}
    tasks = [
        {"input": "Empty the jar.", "expect_activation": True},
        {"input": "What is two and two?", "expect_activation": False},
    ]
    project(machine, {"tasks": tasks})
    run(machine, "run")
    assert [row["result"] for row in machine.rows("activation.jsonl")] == ["TP", "TN"]


def test_checks_see_a_sub_agents_sub_agent_live_and_replayed(machine_with):
    machine = machine_with(CLAUDE_CODE)
    machine.model.script = {
        "Empty the jar": [*CLAUDE_CODE.delegate("Lend a hand"), Say(GOOD)],
        "Lend a hand": [CLAUDE_CODE.load(SKILL), *CLAUDE_CODE.delegate("Dig deeper"), Say("Lent")],
        "Dig deeper": [CLAUDE_CODE.shell("echo below"), Say("Dug")],
    }
    checks = [
        {"called": {"tool": "Bash", "by": "general-purpose", "args": {"command": "echo below"}}},
        {"event": {"type": "delegate", "times": {"min": 2}}},
        {"skill_loaded": SKILL},
    ]
    project(machine, {"tasks": [{"input": "Empty the jar.", "checks": checks}]})
    run(machine, "run")
    assert [(row["status"], row["score"]) for row in machine.rows()] == [("PASS", 5)]
    paid = len(machine.model.turns)
    summary = json.loads(run(machine, "replay", "--json"))["summary"]
    assert (summary["passed"], summary["failed"], len(machine.model.turns)) == (1, 0, paid)
