"""Under each real CLI, two arms that did the same work give judges the same evidence."""

import json

import pytest

from tests.real.clis import CLAUDE_CODE, CODEX
from tests.real.machine import BODY, SKILL, skill_text, write
from tests.real.model_server import Say

pytestmark = pytest.mark.slow

JUDGE = """\
prompt=$(cat)
case $prompt in "Reply with exactly: OK") echo OK; exit ;; esac
printf %s "$prompt" > "$HOME/judged-$$"
echo "SCORE: 5"
"""
WORK = "echo 12 sweets > count.txt; echo saved $PWD/count.txt; find . -type f -name '*.md' -o -name '*.txt'"


def test_an_arm_that_loaded_the_skill_looks_like_one_that_did_not(machine):
    assert_blind(machine, skill_text(), machine.cli.load(SKILL))


@pytest.mark.parametrize("cli", [CLAUDE_CODE, CODEX], ids=lambda cli: cli.name)
def test_so_does_an_arm_in_which_the_skill_was_invoked_by_hand(machine_with, cli):
    machine = machine_with(cli)
    policy = "policy: {allow_implicit_invocation: false}\n"  # as Codex is told
    write(machine.project, {f"fixtures/skills/{SKILL}/agents/openai.yaml": policy})
    assert_blind(machine, skill_text(more="disable-model-invocation: true\n"))


def assert_blind(machine, skill, *loading):
    cli = machine.cli
    folder = f"{'.claude' if cli is CLAUDE_CODE else '.agents'}/skills/{SKILL}"
    looks = [*loading, cli.shell(f"ls {folder} && cat {folder}/references/lids.md")]

    def model(turn):
        if "Empty the jar" not in turn.text or not turn.tools:
            return Say("OK")
        steps = [*(looks if SKILL in turn.text else ()), cli.shell(WORK), Say("There are twelve.")]
        return steps[len(turn.results)]

    machine.model.script = model
    settings = f"""
        adapter = "{cli.name}"
        model = "{cli.model}"
        trials = 1
        judges = [{{ tool = "mine" }}]
        adapters.mine.command = ["sh", "{{root}}/judge.sh"]
        adapters.{cli.name}.args = {json.dumps(cli.args)}
    """
    conditions = {"with-skill": {"skills": [SKILL]}, "baseline": {"skills": []}}
    tasks = [{"input": "Empty the jar.", "criteria": "It counts."}]
    files = {
        "eval-harness.toml": settings,
        "judge.sh": JUDGE,
        f"fixtures/skills/{SKILL}/SKILL.md": skill,
        f"fixtures/skills/{SKILL}/references/lids.md": "Lids turn left.\n",
        "definitions/jar.yaml": json.dumps({"id": "jar", "conditions": conditions, "tasks": tasks}),
    }
    write(machine.project, files)
    done = machine.harness("run")
    assert done.returncode in (0, 1), done.stdout + done.stderr

    assert machine.rows()[0]["activation_rate"] == 1
    assert any(BODY in turn.text and "Lids turn left." in turn.text for turn in machine.model.turns)
    first, second = (path.read_text() for path in machine.home.glob("judged-*"))
    assert first == second
    assert "saved /workspace/count.txt" in first and "=== count.txt: added\n12 sweets" in first
