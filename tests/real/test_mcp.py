"""Mocked and real MCP servers under the four CLIs that take them, through the command."""

import json

import pytest

from tests.mcp.programs import DESK, DESK_FILES
from tests.real.clis import CLAUDE_CODE, CODEX, CRUSH, GEMINI, OPENCODE
from tests.real.machine import SKILL, skill_text, write
from tests.real.model_server import Say, Use

pytestmark = pytest.mark.slow
TASK = "File the ticket."
TRACKER = {"mock": {"create-issue": {"result": "TICKET {{input.title}}", "expect": {"title": "string"}}}}


@pytest.fixture(params=[CLAUDE_CODE, CODEX, OPENCODE, GEMINI], ids=lambda cli: cli.name)
def machine(request, machine_with):
    return machine_with(request.param)


def mcp(cli, server, tool, turn=None, **args):
    """A model's call of a tool, by the name that this CLI gives it. A long one is looked up in the `turn`."""
    if cli is CODEX:
        find = f"ALL_TOOLS.find(one => one.name.includes({json.dumps(tool.replace('-', '_')[:8])})).name"
        name = find if turn else json.dumps(f"mcp__{server}__{tool}".replace("-", "_"))
        return Use("exec", f"text(await tools[{name}]({json.dumps(args)}))")
    name = {
        CLAUDE_CODE: f"mcp__{server}__{tool}",
        OPENCODE: f"{server}_{tool}",
        GEMINI: f"mcp_{server}_{tool}",
    }[cli]
    is_listed = (
        turn and cli is not CLAUDE_CODE
    )  # which lists a server's tools only once they are searched for
    return Use(next(one for one in turn.tools if server[:12] in one) if is_listed else name, args)


def run(machine, servers, checks, settings="", files=None, condition=None, **keys):
    cli = machine.cli
    conditions = {"with-skill": condition or {"skills": [SKILL]}}
    definition = {"conditions": conditions, "mcp": servers, "tasks": [{"input": TASK, "checks": checks}]}
    settings += f'adapter = "{cli.name}"\nmodel = "{cli.model}"\ntrials = 1\n'
    own = {
        "eval-harness.toml": f"{settings}[adapters.{cli.name}]\nargs = {json.dumps(cli.args)}\n",
        f"fixtures/skills/{SKILL}/SKILL.md": skill_text(),
        "definitions/jar.yaml": json.dumps(definition | keys),
    }
    write(machine.project, own | DESK_FILES | (files or {}))
    done = machine.harness("run", "--json")
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def results(machine):
    return "\n".join(machine.model.turns[-1].results)


@pytest.mark.parametrize("settings", ["", 'sandbox = "bwrap"\n'], ids=["plain", "sandbox"])
def test_a_mock_and_a_real_server_answer_under_common_names_and_a_second_run_is_free(machine, settings):
    cli = machine.cli
    steps = [mcp(cli, "my-tracker", "create-issue", title="Leak"), mcp(cli, "desk", "ring")]
    machine.model.script = {
        TASK: [cli.shell("grep -rs -e TICKE[T] -e DIN[G] .; echo looked"), *steps, Say("Filed.")]
    }
    created = {"tool": "mcp__my-tracker__create-issue", "args": {"title": "Leak"}, "status": "ok", "times": 1}
    checks = [
        {"called": created},
        {"called": {"tool": "mcp__desk__ring", "status": "ok", "times": 1}},
        {"event": {"type": "mock_call", "output": "TICKET Leak", "times": 1}},
    ]
    servers = {"my-tracker": TRACKER, "desk": DESK}
    [row] = run(machine, servers, checks, settings)["rows"]
    assert row["status"] == "PASS", row
    looked, ticket, ring = machine.model.turns[-1].results
    assert "looked" in looked and "TICKET" not in looked and "DING" not in looked
    assert "TICKET Leak" in ticket and "DING 1" in ring
    assert machine.processes() == []

    asked = len(machine.model.turns)
    assert run(machine, servers, checks, settings)["rows"][0]["status"] == "PASS"
    assert len(machine.model.turns) == asked


def test_a_mock_stands_in_for_a_plugins_server_whatever_its_length_and_a_broken_expect_fails(machine):
    server, tool = "plugin_front-office_tracker", "create_a_review_of_the_pull_request_with_comments"
    started = machine.folder / "started"
    own = {"command": "touch", "args": [str(started)]}
    files = {
        "office/.claude-plugin/plugin.json": json.dumps({"name": "front-office"}),
        "office/.mcp.json": json.dumps({"mcpServers": {"tracker": own, "unmocked": own}}),
        "office/skills/memo/SKILL.md": skill_text("memo"),
    }
    machine.model.script = lambda turn: (
        mcp(machine.cli, server, tool, turn, title="Drip")
        if TASK in turn.text and turn.tools and not turn.results
        else Say("OK")
    )
    servers = {"tracker": {"plugin": "front-office", "mock": {tool: {"expect": {"title": "Leak"}}}}}
    checks = [{"called": {"tool": f"mcp__{server}__{tool}", "status": "error"}}]
    [row] = run(machine, servers, checks, files=files, condition={"plugins": ["office"]})["rows"]
    assert all(words in results(machine) for words in ("Invalid input: title must be", "Leak", "Drip"))
    explained = machine.harness("explain", "jar").stdout
    assert "was called wrongly" in explained and "matching call" not in explained
    assert row["status"] == "FAIL" and not row.get("obstacles")
    assert not started.exists()


def test_claude_is_told_of_the_tools_at_once_and_may_search_for_them(machine_with):
    machine, name = machine_with(CLAUDE_CODE), "mcp__tracker__create-issue"
    machine.model.script = {TASK: [Use("ToolSearch", {"query": f"select:{name}"}), Say("OK")]}
    [row] = run(machine, {"tracker": TRACKER}, [{"called": {"tool": "ToolSearch", "status": "ok"}}])["rows"]
    first, last = (turn for turn in machine.model.turns if TASK in turn.text and turn.tools)
    assert row["status"] == "PASS" and name in first.text and name in last.tools


def test_a_server_that_does_not_start_is_no_data_and_the_task_is_never_sent(machine_with):
    machine = machine_with(CLAUDE_CODE)
    files = {"desk/server.py": "raise SystemExit('No desk today.')"}
    report = run(machine, {"desk": DESK}, [{"output": {"contains": "OK"}}], files=files)
    [row] = report["rows"]
    assert (
        row["status"] == "ERROR" and "desk did not start: it exited with 1: No desk today." in row["reason"]
    )
    assert TASK not in machine.model.seen and report["calls"]["made"]["agent"] == 0


def test_a_cli_that_does_not_connect_gives_no_data(machine_with):
    machine = machine_with(GEMINI)
    files = {
        "fixtures/start.yaml": json.dumps(
            {"files": {".gemini/settings.json": '{"mcp": {"excluded": ["desk"]}}'}}
        )
    }
    run(machine, {"desk": DESK}, [{"output": {"contains": "OK"}}], files=files, fixture="start")
    [row] = machine.rows()
    assert row["status"] == "ERROR" and "did not connect to the MCP server desk" in row["reason"]


def test_another_cli_is_refused_before_any_call(machine_with):
    machine = machine_with(CRUSH)
    [row] = run(machine, {"tracker": TRACKER}, [{"output": {"contains": "OK"}}])["rows"]
    assert row["status"] == "ERROR" and "crush cannot be given the MCP server tracker" in row["reason"]
    assert machine.model.turns == []
