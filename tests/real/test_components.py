"""Plugins, linked files and manual-only skills under the real CLIs, through the command."""

import json
import re
import sys

import pytest

from tests.components.projects import OFFICE, skill_text
from tests.real.clis import CLAUDE_CODE, CODEX
from tests.real.machine import write
from tests.real.model_server import Say, Use

pytestmark = pytest.mark.slow
TASK = "Write the staff note."
SERVER = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    answers = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "desk", "version": "1"}},
        "tools/list": {"tools": [{"name": "ring", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "DESK_RANG"}]},
    }
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": answers.get(asked["method"], {})}), flush=True)
"""


def says_done_once_it_has_the_rule(turn):
    return Say(
        "OK" if "Reply with exactly: OK" in turn.text else "Done" if "HOUSE_RULE" in turn.text else "Plain"
    )


def run(machine, files, treatment, prompt=TASK, baseline=True, **keys):
    """The row of one definition whose answer must be "Done"."""
    cli = machine.cli
    conditions = {"treatment": treatment} | ({"baseline": {}} if baseline else {})
    tasks = [{"input": prompt, "checks": [{"output": {"contains": "Done"}}]}]
    settings = f'adapter = "{cli.name}"\nmodel = "{cli.model}"\ntrials = 1\n'
    files = files | {
        "eval-harness.toml": f"{settings}[adapters.{cli.name}]\nargs = {json.dumps(cli.args)}\n",
        "definitions/memo.yaml": {"conditions": conditions, "tasks": tasks} | keys,
    }
    write(machine.project, {path: t if isinstance(t, str) else json.dumps(t) for path, t in files.items()})
    machine.said = machine.harness("run")
    [row] = machine.rows()
    return row


@pytest.mark.parametrize(
    "treatment", [{"skills": ["memo"]}, {"plugins": ["office"]}], ids=["skill", "plugin"]
)
def test_a_plugins_file_script_agent_and_manual_skill_work_and_the_baseline_sees_none(
    machine_with, treatment
):
    def model(turn):
        if "Reply with exactly: OK" in turn.text:
            return Say("OK")
        if "CHECKER_RULE" in turn.text:
            return Say("CHECKED")
        if not (base := re.search(r"Base directory for this skill: (\S+)", "\n".join(turn.said))):
            return (
                Say("Plain") if turn.results or TASK not in turn.text else CLAUDE_CODE.shell("find . -type f")
            )
        steps = [
            Use("Read", {"file_path": f"{base[1]}/../_shared/tone.md"}),
            CLAUDE_CODE.shell(re.search(r"`(sh .*?)`", turn.text)[1] + "; git status --short"),
            Use("Agent", {"description": "check", "prompt": "Check it.", "subagent_type": "office:checker"}),
        ]
        if len(turn.results) < len(steps):
            return steps[len(turn.results)]
        is_whole = all(map(str.__contains__, turn.results, ("TONE_RULE", "STAMPED", "CHECKED")))
        return Say("Done" if is_whole and ".claude" not in turn.results[1] else f"Lacking: {turn.results}")

    machine = machine_with(CLAUDE_CODE)
    machine.model.script = model
    row = run(machine, OFFICE, treatment, skill="memo", checks=[{"skill_loaded": "memo"}])
    assert (row["with_score"], row["without_score"], row["activation_rate"]) == (5, 1, 1), machine.said
    assert not (row["contaminated"] or row["not_offered"] or row.get("obstacles"))
    plain = [turn.text for turn in machine.model.turns if TASK in turn.text and "ARGUMENTS" not in turn.text]
    assert len(plain) == 2 and not re.search(r"office\b|checker|stamp\.sh|tone\.md", "".join(plain))
    for other in ("Use for rota work", "Use for porter work"):
        assert (other in machine.model.seen) == ("plugins" in treatment)


def test_a_skill_gets_the_hooks_and_the_server_that_it_names(machine_with):
    hook = {"type": "command", "command": 'sh "${CLAUDE_PLUGIN_ROOT}/hooks/start.sh"'}
    files = {
        ".claude-plugin/plugin.json": {"name": "office"},
        ".mcp.json": {"desk": {"command": sys.executable, "args": ["${CLAUDE_PLUGIN_ROOT}/desk.py"]}},
        "desk.py": SERVER,
        "hooks/hooks.json": {"hooks": {"SessionStart": [{"hooks": [hook]}]}},
        "hooks/start.sh": "echo HOOK_RAN",
        "skills/memo/SKILL.md": skill_text(
            "memo", "Heed the SessionStart hook, and ring the desk MCP server."
        ),
    }
    machine = machine_with(CLAUDE_CODE)
    machine.model.script = {
        TASK: [CLAUDE_CODE.load("office:memo"), Use("mcp__plugin_office_desk__ring"), Say("Done")]
    }
    row = run(machine, files, {"skills": ["memo"]}, baseline=False)
    assert row["activation_rate"] == 1, machine.said
    assert "HOOK_RAN" in machine.model.seen and "DESK_RANG" in machine.model.seen


def test_a_prompt_that_calls_plugin_and_skill_loads_it(machine_with):
    machine = machine_with(CLAUDE_CODE)
    machine.model.script = says_done_once_it_has_the_rule
    files = {
        ".claude-plugin/plugin.json": {"name": "office"},
        "skills/memo/SKILL.md": skill_text("memo", "HOUSE_RULE"),
    }
    row = run(machine, files, {"skills": ["memo"]}, "/office:memo about the car park")
    assert (row["with_score"], row["without_score"], row["activation_rate"]) == (5, 1, 1)


@pytest.mark.parametrize("cli", [CLAUDE_CODE, CODEX], ids=lambda cli: cli.name)
def test_a_manual_only_skill_is_called_and_its_activation_is_not_paid_for(machine_with, cli):
    machine = machine_with(cli)
    machine.model.script = says_done_once_it_has_the_rule
    if cli is CODEX:
        files = {"skills/memo/SKILL.md": skill_text("memo", "HOUSE_RULE")}
        files["skills/memo/agents/openai.yaml"] = "policy:\n  allow_implicit_invocation: false\n"
    else:
        files = {"skills/memo/SKILL.md": skill_text("memo", "HOUSE_RULE", "disable-model-invocation: true\n")}
    row = run(machine, files, {"skills": ["memo"]})
    assert (row["with_score"], row["without_score"], row["activation_rate"]) == (5, 1, 1)
    assert not row["not_offered"]
    paid = len(machine.model.turns)
    row = run(machine, files, {"skills": ["memo"]}, tasks=[{"input": TASK, "expect_activation": True}])
    assert (row["status"], len(machine.model.turns)) == ("SKIP", paid) and "manual-only" in row["reason"]


def test_a_linked_skill_can_be_read_and_is_not_offered(machine):
    files = {
        "skills/memo/SKILL.md": skill_text("memo", "See ../proofread/SKILL.md."),
        "skills/proofread/SKILL.md": skill_text("proofread", "PROOF_RULE"),
    }
    machine.model.script = {TASK: [machine.cli.shell("cat .*/skills/memo/../proof*/SKILL.md"), Say("Done")]}
    run(machine, files, {"skills": ["memo"]}, baseline=False)
    first = next(turn.text for turn in machine.model.turns if TASK in turn.text and turn.tools)
    assert "memo" in first and not re.search(r"(?<!─)proofread|PROOF_RULE", first)  # Gemini draws the folders
    assert "PROOF_RULE" in machine.model.seen
