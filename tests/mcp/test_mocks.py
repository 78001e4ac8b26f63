"""Mocked MCP servers: what they answer, what enters a key, and how a fault in one is named."""

import json

import pytest

from harness.files import File
from harness.suite.mcp.mocks import answer, schema_for
from harness.suite.mcp.servers import MockTool
from tests.against.repositories import changes, commit, git
from tests.mcp.programs import answers, connect, events, task

slow = pytest.mark.slow
INPUT = {
    "title": "Leak",
    "size": 3,
    "urgent": True,
    "tags": ["a"],
    "owner": {"id": "u1"},
    "note": "{{input.size}}",
}


def tracker(**tools):
    return {"tracker": {"mock": tools}}


@pytest.mark.parametrize(
    ("result", "text"),
    [
        ("{{input.title}} for {{ input.owner.id }}", "Leak for u1"),
        (
            "{{input.size}} {{input.urgent}} {{input.tags}} {{input.tags.0}} [{{input.absent}}]",
            '3 true ["a"] a []',
        ),
        ("{{input.note}} {{other}}", "{{input.size}} {{other}}"),
        ("{{file:users/{input.owner.id}.txt}}", "Ann {{input.title}}"),
    ],
)
def test_a_result_takes_in_fields_and_files_once(result, text):
    files = {"users/u1.txt": File("Ann {{input.title}}".encode("utf-16"))}
    assert answer(MockTool("t", result), INPUT, files) == (text, False, None)


@pytest.mark.parametrize(
    ("path", "kept", "broken"),
    [
        ("title", "string", "number"),
        ("size", "number", "boolean"),
        ("urgent", "boolean", "number"),
        ("urgent", True, 1),
        ("tags", "array", "object"),
        ("owner", "object", "array"),
        ("owner.id", r"/^(?<kind>U)\d$/i", r"/^U\d$/"),
        ("title", ["Leak", "Drip"], ["Drip"]),
        ("size", 3, 4),
    ],
)
def test_expect(path, kept, broken):
    assert answer(MockTool("t", "fine", expect={path: kept}), INPUT, {}) == ("fine", False, None)
    refused = answer(MockTool("t", "fine", expect={path: broken}), INPUT, {})
    assert refused.error and refused.violation.startswith(f"{path} must") and "fine" not in refused.text
    assert answer(MockTool("t", expect={path: kept}), {}, {}).violation.endswith("is missing")


def test_a_tool_without_a_schema_shows_its_fields_and_types_and_no_expected_value():
    expect = {"level": ["low", "high"], "tags": "array", "rows.0.id": 7, "key": "/^K/", "odd": [1, "a"]}
    assert schema_for("{{input.owner.id}} {{file:a/{input.page}}}", expect)["properties"] == {
        "owner": {"type": "object", "properties": {"id": {}}},
        "page": {},
        "level": {"type": "string"},
        "tags": {"type": "array", "items": {}},
        "rows": {"type": "array", "items": {"type": "object", "properties": {"id": {"type": "number"}}}},
        "key": {},
        "odd": {},
    }
    assert schema_for("Fixed.", {}) is None


@slow
def test_a_mock_answers_and_only_an_edit_to_it_buys_its_trials_again(lab):
    connect(lab)
    listed = {
        "name": "show",
        "description": "Show one.",
        "inputSchema": {"type": "object", "maxProperties": 1},
    }
    lab.write(
        "mocks/tools.json", json.dumps({"tools": [listed, *({"name": n} for n in ("create", "close", "x"))]})
    )
    lab.write("mocks/issues/7.txt", "SEVEN")
    tools = {
        "create": {"result": {"id": 7, "title": "{{input.title}}"}},
        "show": "{{file:mocks/issues/{input.id}.txt}}",
        "close": {"result": "Locked.", "error": True},
    }
    calls = [
        'tracker create {"title": "A \\"leak\\""}',
        'tracker show {"id": 7}',
        'tracker show {"id": "../tools"}',
    ]
    look = 'sh grep -rs -e SEVE[N] -e Locke[d] "$TMPDIR" "$EVAL_MCP_CONFIG"'
    served = task(*calls, "tracker close {}", "list tracker", look, says="SEVEN")
    served["mcp"] = {"tracker": {"mock": tools, "tools": "mocks/tools.json"}}
    lab.define(
        tasks=[served, task("sh echo plain", says="plain")], conditions={"only": {}}, delta_threshold=0
    )
    assert lab.run().paid == (2, 0)
    created, shown, outside, closed, offered = answers(lab)["only-task0-trial1"].split("\n")
    assert json.loads(created) == {"id": 7, "title": 'A "leak"'}
    assert (shown, outside, closed) == ("SEVEN", "ERROR Not found.", "ERROR Locked.")
    assert [tool["name"] for tool in json.loads(offered)] == list(tools) and json.loads(offered)[1] == listed
    assert json.loads(offered)[0]["inputSchema"]["properties"] == {"title": {}}
    last = {
        "type": "mock_call",
        "name": "mcp__tracker__close",
        "args": {},
        "output": "Locked.",
        "error": True,
    }
    assert events(lab, "mock_call")[3:] == [last]

    assert lab.run().paid == (0, 0)
    lab.write("mocks/issues/7.txt", "SEVEN, reopened")
    assert "task 0 server tracker: mocks/issues/7.txt changed" in lab.run("staleness", code=None).out
    assert "1 agent" in lab.run("list").out and lab.run().paid == (1, 0)


@slow
@pytest.mark.parametrize("output", ["events", "text"])
def test_a_broken_expect_fails_its_trial_and_says_why(lab, output):
    connect(lab).adapter(output=output)
    tasks = [task(f'tracker create {{"priority": "{level}"}}', says="i") for level in ("low", "dire")]
    mcp = tracker(create={"result": "Filed.", "expect": {"priority": ["low", "high"]}})
    lab.define(tasks=tasks, mcp=mcp, conditions={"only": {}}, delta_threshold=0)
    lab.run(code=1)
    assert [cell["avg"] for cell in lab.row()["task_scores"]] == [5, 1]
    assert 'priority must be one of ["low","high"], and is "dire"' in lab.run("explain", "one").out


@slow
def test_a_conditions_server_is_a_component_and_a_tasks_is_part_of_the_definition(lab):
    connect(lab)

    def define(own, shared):
        conditions = {"with-server": {"mcp": tracker(show=own)}, "baseline": {}}
        mcp = {"clock": {"mock": {"now": shared}}}
        lab.define(
            tasks=[task("tracker show {}", "clock now {}", says="GOOD")], conditions=conditions, mcp=mcp
        )

    define("GOOD", "noon")
    lab.write(".gitignore", "/results/\n")
    git(lab, "init", "-qb", "main")
    commit(lab)
    assert "same-conditions" not in lab.run("lint", code=None).text
    assert lab.run().paid == (2, 0) and answers(lab)["baseline-task0-trial1"] == "no server tracker\nnoon"
    define("GOOD too", "noon")
    assert "server tracker changed" in lab.run("--against", "main").out and changes(lab) == {"one": "unclear"}
    define("GOOD", "one")
    assert lab.run("--against", "main").paid == (2, 0) and changes(lab) == {"one": "new"}


@slow
def test_a_judge_reads_the_call_and_not_the_plugin_that_brought_its_server(lab):
    connect(lab)
    lab.write(
        "office/.claude-plugin/plugin.json", '{"name": "office", "mcpServers": {"tracker": {"command": "x"}}}'
    )
    lab.write("office/skills/memo/SKILL.md", "---\nname: memo\ndescription: Memos.\n---\nWrite.\n")
    lab.write("agent.py", (lab.root / "agent.py").read_text().replace('    if first == "sh"', STAND_IN))
    lab.hook("judge", 'echo "$prompt" >> "$LAB/read"')
    mcp = {"tracker": {"plugin": "office", "mock": {"show": "GOOD"}}}
    conditions = {"with": {"plugins": ["office"]}, "baseline": {}}
    lab.define(tasks=[{"input": "tracker show {}", "criteria": "Shown."}], conditions=conditions, mcp=mcp)
    lab.run()
    read = (lab.folder / "read").read_text()
    assert "mcp__tracker__show" in read and "no server tracker" in read and "office" not in read


STAND_IN = '    first = next(iter(servers), first)\n    if first == "sh"'


def test_an_agent_that_takes_no_servers_is_refused_before_any_call(lab):
    lab.define(conditions={"with": {"mcp": tracker(show="x")}, "baseline": {}})
    assert "set adapters.mine.mcp = true" in lab.run(code=2).out and not lab.calls()


@slow
def test_a_missing_extra_is_named_before_any_call_and_stored_trials_need_none(lab):
    connect(lab).define(conditions={"with": {"mcp": tracker(show="x")}, "baseline": {}})
    (lab.folder / "sitecustomize.py").write_text("import sys\nsys.modules['mcp'] = None\n")
    without = {"PYTHONPATH": str(lab.folder)}
    assert 'the "mcp" extra' in lab.run(code=2, env=without).out and not lab.calls()
    assert lab.run("--trials", 1, code=1).paid[0] == 2
    assert lab.run("--trials", 1, code=1, env=without).paid == (0, 0)


FAULTS = {  # what stands under `tracker:`, from line 3, with the line and the words of its error
    "mock:\n  show:\n    expect:\n      id: /(/": (6, "bad pattern /(/"),
    "mock:\n  show:\n    reslt: x": (5, 'unknown key "reslt". Did you mean "result"?'),
    "tools: tools.json\nmock:\n  show: x\n  shw: x": (
        6,
        'tools.json has no tool "shw". Did you mean "show"?',
    ),
    "tools: broken.json\nmock: {show: x}": (None, "broken.json:2: not valid JSON"),
    "mock:\n  shows: x": (8, 'has no tool "mcp__tracker__show". Did you mean "mcp__tracker__shows"?'),
    "mock:\n  show: '{{file:absent.txt}}'": (4, '"absent.txt" matches no file'),
    "mock:\n  show: '{{file:../calls}}'": (4, "inside the project"),
    "mock:\n  show: '{{file:fixtures/skills/one/references/notes.md}}'": (4, "the agent could read it"),
    "mock: {show: x}\nplugin: office": (4, 'no condition holds a plugin "office"'),
    "mock: {show: x}\ncommand: [x]": (2, 'either a "command", or "mock"'),
    "command: python server.py": (3, "a list of words"),
    "command: sh\nargs:\n  - -e\n  - agent.sh": (6, 'Write "{root}/agent.sh"'),
    "type: http\nurl: http://localhost/mcp": (2, "a server at a URL is not served"),
    "mock:\n  show:\n    expect:\n      id: int": (6, 'Write "integer"'),
    "mock:\n  show:\n    expect:\n      owner: {id: string}": (6, 'write "owner.id"'),
    "command: [sh, agent.sh]": (3, 'Write "{root}/agent.sh"'),
    "command: [x]\nenv:\n  API_KEY: hunter2-hunter2": (5, 'Write "${API_KEY}"'),
}


def test_each_fault_has_its_file_and_line(lab):
    lab.skill("one")
    lab.write("tools.json", '{"tools": [{"name": "show"}]}')
    lab.write("broken.json", '{"tools":\n[}')
    for number, server in enumerate(FAULTS):
        indented = server.replace("\n", "\n    ")
        tasks = "tasks:\n  - input: Go.\n    checks: [{called: mcp__tracker__show}]\n"
        lab.write(f"definitions/d{number}.yaml", f"mcp:\n  tracker:\n    {indented}\nskill: one\n{tasks}")
    lab.run(code=2)
    for number, (line, words) in enumerate(FAULTS.values()):
        reason = lab.rows()[f"d{number}"]["reason"]
        assert words in reason and (not line or reason.startswith(f"definitions/d{number}.yaml:{line}: "))
    assert not any(b"hunter2" in path.read_bytes() for path in lab.results.rglob("*") if path.is_file())
