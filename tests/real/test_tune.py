"""`tune` under the real Claude Code, whose scripted model chooses by the description that it is shown."""

import json

import pytest

from tests.real.clis import CLAUDE_CODE
from tests.real.machine import write
from tests.real.model_server import Say

pytestmark = pytest.mark.slow
SKILL = "---\nname: knots\ndescription: >-\n  Ties things.\n---\nPull it tight.\n"
BETTER = 'Use when: a "rope" must hold.'


def test_a_better_description_is_found_confirmed_and_applied(machine_with):
    machine, told = machine_with(CLAUDE_CODE), []

    def model(turn):
        asked = "\n".join(turn.said)
        if "The best description so far" in asked:
            told.append(turn)
            return Say(f"It never says what it is for.\nDESCRIPTION: {BETTER}")
        if not turn.tools or turn.results:
            return Say("OK")
        # The original draws just the wrong requests, so that ten prompts are enough.
        for description, topic in (("Ties things.", "Necktie"), (BETTER, "Mooring")):
            if json.dumps(f"knots: {description}")[1:-1] in turn.text and f"{topic} question" in asked:
                return CLAUDE_CODE.load("knots")
        return Say("OK")

    machine.model.script = model
    triggers = [
        {"query": f"{topic} question {number}.", "should_trigger": topic == "Mooring"}
        for topic in ("Mooring", "Necktie")
        for number in range(5)
    ]
    settings = f'adapter = "claude-code"\nmodel = "{CLAUDE_CODE.model}"\n'
    files = {
        "eval-harness.toml": f"{settings}[adapters.claude-code]\nargs = {json.dumps(CLAUDE_CODE.args)}\n",
        "skills/knots/SKILL.md": SKILL,
        "skills/knots/evals/trigger-evals.json": json.dumps(triggers),
    }
    write(machine.project, files)

    def tune(*flags):
        done = machine.harness("tune", "knots", "--trials", "1", "--json", "-n", "2", *flags)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    found = tune()
    assert (found["description"], found["improved"], found["before"], found["after"]) == (BETTER, True, 0, 1)
    assert found["calls"]["made"] == {"agent": 30, "judge": 1}
    [turn] = told
    assert not turn.tools and [one for one in found["prompts"]["kept_back"] if one in turn.text] == []
    paid = len(machine.model.turns)
    assert tune("--apply")["applied"] and len(machine.model.turns) == paid
    assert (machine.project / "skills/knots/SKILL.md").read_text() == SKILL.replace("Ties things.", BETTER)
