"""What a trial may do under each real CLI, and what becomes of one that the harness stood in the way of."""

import json
import sys

import pytest

from tests.real.clis import CLAUDE_CODE, CODEX, GEMINI
from tests.real.machine import SKILL, observed, skill_text, write
from tests.real.model_server import Say, Use

pytestmark = pytest.mark.slow
ORDINARY = (
    *(".claude/rules/a.md", ".vscode/settings.json", ".husky/pre-commit", ".devcontainer/devcontainer.json"),
    *(
        ".npmrc",
        ".mcp.json",
        ".pre-commit-config.yaml",
        ".agents/notes.md",
        ".codex/notes.md",
        ".gemini/a.md",
    ),
)
WITHOUT_NAMESPACES = (
    "bwrap",
    "--unshare-user",
    "--disable-userns",
    "--cap-drop",
    "ALL",
    "--dev-bind",
    "/",
    "/",
)
SERVER = """\
import json, sys
RESULTS = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                   "serverInfo": {"name": "jar", "version": "1"}},
    "tools/list": {"tools": [{"name": "count", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "seven sweets"}]},
}
for asked in map(json.loads, sys.stdin):
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": RESULTS.get(asked["method"], {})}), flush=True)
"""


def first_workspace(machine):
    return machine.temporary / "call-1/workspace"


def test_ordinary_edits_and_a_commit_are_allowed(machine):
    cli = machine.cli
    shell = "echo x > .claude/b.md && cp .npmrc .vscode/c && touch .husky/d && rm .husky/d && echo x > .git/hooks/mine"
    commit = "git add .vscode && git -c user.name=a -c user.email=a@b commit -qm Add"
    steps = [cli.save(first_workspace(machine) / name) for name in ORDINARY]
    machine.model.script = {"Set it up": [*steps, cli.shell(shell), cli.shell(commit), Say("Done")]}
    seen = observed(machine.call("Set it up."))
    assert [call.output for call in seen.calls if call.status != "ok"] == []
    assert all((machine.workspace / name).is_file() for name in (*ORDINARY, ".vscode/c"))
    assert any((machine.workspace / ".git/refs/heads").iterdir())


def test_the_temporary_folder_can_be_read_and_written(machine):
    cli = machine.cli
    if cli is GEMINI:
        pytest.skip("its file tools stay in the workspace, for its users too")
    write(machine.temporary, {"notes.txt": "seven sweets"})
    steps = [cli.view(machine.temporary / "notes.txt"), cli.save(machine.temporary / "new.txt")]
    machine.model.script = {"Look": [*steps, Say("Seen")]}
    assert "seven sweets" in observed(machine.call("Look.")).calls[0].output
    assert (machine.temporary / "new.txt").exists()


def test_a_sub_agent_can_read_there_too(machine):
    cli = machine.cli
    if cli is GEMINI:
        pytest.skip("its file tools stay in the workspace, for its users too")
    write(machine.temporary, {"notes.txt": "seven sweets"})
    machine.model.script = {
        "Look": [*cli.delegate("Lend a hand"), Say("Seen")],
        "Lend a hand": [cli.view(machine.temporary / "notes.txt"), Say("Lent")],
    }
    assert observed(machine.call("Look.", timeout=60)).answer == "Seen"
    assert "seven sweets" in machine.model.seen


def test_a_skills_own_files_can_be_read_though_git_ignores_them(machine):
    machine.define()
    write(machine.project, {f"fixtures/skills/{SKILL}/notes.md": "seven sweets"})
    folder = ".claude" if machine.cli is CLAUDE_CODE else ".agents"
    machine.model.script = {
        "Empty the jar": [machine.cli.view(f"{folder}/skills/{SKILL}/notes.md"), Say("OK")]
    }
    assert machine.harness("run").returncode == 0
    assert "seven sweets" in machine.model.seen


def test_claude_code_may_call_a_server(machine_with):
    machine = machine_with(CLAUDE_CODE)
    servers = {"mcpServers": {"jar": {"command": sys.executable, "args": ["-c", SERVER]}}}
    machine.model.script = {"Count": [Use("mcp__jar__count"), Say("Seven")]}
    [call] = observed(machine.call("Count.", config={"args": ("--mcp-config", json.dumps(servers))})).calls
    assert (call.status, call.output) == ("ok", "seven sweets")


@pytest.mark.parametrize("cli", [CLAUDE_CODE, CODEX], ids=lambda cli: cli.name)
def test_a_trial_with_a_denial_of_ours_is_no_data_and_is_bought_once(cli, machine_with):
    machine = machine_with(cli)
    machine.define()
    machine.model.script = {"Empty the jar": [cli.save(outside := machine.project / "jar.txt"), Say("OK")]}
    assert machine.harness("run").returncode == 2
    [row] = machine.rows()
    assert row["status"] == "ERROR" and "the harness's permissions denied" in row["reason"]
    assert not outside.exists() and sum(bool(turn.results) for turn in machine.model.turns) == 1

    machine.model.turns.clear()
    assert (machine.harness("run").returncode, machine.model.turns) == (2, [])
    assert "permissions denied" in " ".join(machine.harness("list").stdout.split())
    machine.model.script = {}
    assert machine.harness("run", "--retry-errors").returncode == 0


def test_claude_codes_denials_by_a_rule_a_hook_or_its_own_guard_are_data(machine_with):
    machine = machine_with(CLAUDE_CODE)
    verdict = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}}
    guard = f"case $(cat) in *blocked*) exit 2 ;; *doubted*) echo '{json.dumps(verdict)}' ;; esac"
    hooks = {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": guard}]}]}
    rules = {"permissions": {"deny": ["Edit(denied)"], "ask": ["Edit(asked)", "Bash(touch asked)"]}}
    refused = [
        *(CLAUDE_CODE.save(first_workspace(machine) / name) for name in ("denied", "asked")),
        *(CLAUDE_CODE.shell(f"touch {name}") for name in ("asked", "blocked", "doubted")),
        CLAUDE_CODE.shell("rm -rf $PWD/$UNSET/absent"),
    ]
    machine.model.script = {"Try": [CLAUDE_CODE.load(SKILL), *refused, Say("No")]}
    machine.model.script["Hold the jar"] = machine.model.script["Try"]
    skills = {SKILL: skill_text(more=f"hooks: {json.dumps(hooks)}\n")}
    reply = machine.call("Try.", skills=skills, files={".claude/settings.json": json.dumps(rules)})
    assert [(call.status, call.gated) for call in observed(reply).calls[1:]] == [("denied", True)] * len(
        refused
    )


def test_a_permission_mode_of_the_users_own_is_left_as_it_is(machine_with):
    machine = machine_with(CLAUDE_CODE)
    machine.model.script = {"Write": [CLAUDE_CODE.save(first_workspace(machine) / "a.txt"), Say("No")]}
    [call] = observed(machine.call("Write.", config={"args": ("--permission-mode", "manual")})).calls
    assert (call.status, call.decision) == ("denied", "denied")


def test_codexs_sandbox_is_tried_before_any_call_and_the_cure_works(machine_with):
    machine = machine_with(CODEX)
    machine.define(command=[*WITHOUT_NAMESPACES, "codex"])
    done = machine.harness("run")
    said = " ".join((done.stdout + done.stderr).split())
    assert (done.returncode, machine.model.turns) == (2, [])
    assert "sandbox could not start" in said and "apparmor_restrict_unprivileged_userns" in said

    machine.define(command=[*WITHOUT_NAMESPACES, "codex"], args=["--sandbox", "danger-full-access"])
    machine.model.script = {"Empty the jar": [CODEX.shell("echo $((6 * 7))"), Say("OK")]}
    assert machine.harness("run").returncode == 0
    assert "42" in machine.model.turns[-1].results[0]


def test_a_sandbox_that_fails_only_in_the_trial_is_no_data(machine_with):
    machine = machine_with(CODEX)
    wrapper = f'[ "$1" = exec ] && exec {" ".join(WITHOUT_NAMESPACES)} codex "$@"; exec codex "$@"'
    machine.model.script = {"Look": [CODEX.shell("ls"), Say("Nothing there")]}
    reply = machine.call("Look.", config={"command": ("sh", "-c", wrapper, "sh")})
    assert "sandbox could not start" in reply.error and not reply.denied


def test_codex_leaves_no_folder_of_ours_in_the_workspace(machine_with):
    machine = machine_with(CODEX)
    machine.model.script = {"Look": [CODEX.shell("ls"), Say("Seen")]}
    observed(machine.call("Look."))
    assert [path.name for path in machine.workspace.iterdir()] == [".git"]
