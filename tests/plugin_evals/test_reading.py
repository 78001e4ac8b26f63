"""What a case's files are read as, and what is wrong with them."""

import json

import pytest

from harness.suite.loading import load_suite
from harness.suite.mcp.mocks import answer
from harness.suite.model import Broken
from harness.suite.settings import load_settings
from tests.plugin_evals.suites import SKILL, case, llm, plugin, regex, used

ONE = "jars/evals/one"
YAML = """\
schema_version: "1.1"
name: from-yaml
runs: 5
tags: [slow]
execution:
  prompt: Empty it.
  max_turns: 7
  timeout_seconds: 40
graders:
  - {name: said, type: regex, pattern: Done, weight: 2}
"""


def entries(lab, **flags):
    return {entry.id: entry for entry in load_suite(load_settings(lab.root, flags)).entries}


def fault_of(entry):
    return entry.error if isinstance(entry, Broken) else entry.tasks[0].error


def test_prompt_md_is_laid_over_case_yaml(lab):
    plugin(lab)
    lab.write(f"{ONE}/case.yaml", YAML)
    alone = entries(lab)["jars.one"]
    assert (alone.name, alone.trials, alone.timeout, alone.tags) == ("from-yaml", 5, 40, ("slow",))
    assert alone.tasks[0].prompt == "Empty it."

    lab.write(f"{ONE}/prompt.md", "---\nruns: 2\nmax_turns: 3\n---\n\nFill it.\n")
    lab.write(f"{ONE}/graders/kind.md", "---\ntype: llm\n---\n\nPASS if kind.\n")
    both = entries(lab)["jars.one"]
    [task] = both.tasks
    assert (both.trials, both.timeout, task.prompt, task.session.max_steps) == (2, 40, "Fill it.", 3)
    assert [(one.spec["name"], one.spec["weight"]) for one in task.checks] == [("said", 2), ("kind", 1)]
    assert task.checks[1].spec["criteria"] == "PASS if kind."


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: f"\n{text}".encode("utf-16"),
    ],
)
def test_files_as_people_save_them(lab, saved):
    plugin(lab)
    case(
        lab,
        graders={"kind": llm("Is kind.\nAnd brief."), "said": regex("é$")},
        prompt="Two\nlines",
        max_turns=4,
    )
    lab.write(f"{ONE}/mocks/desk/ring.md", "---\nerror: true\n---\nRang\ntwice\n")

    def read():
        [task] = entries(lab)["jars.one"].tasks
        return task.prompt, task.checks, task.session, [server.tools for server in task.servers]

    clean = read()
    for path in (lab.root / ONE).rglob("*.md"):
        path.write_bytes(saved(path.read_text("utf-8")))
    assert read() == clean


def test_case_yaml_may_be_json(lab):
    plugin(lab)
    graders = [{"name": "smile", **regex("😀"), "weight": 0.5}]
    lab.write(
        f"{ONE}/case.yaml",
        json.dumps({"execution": {"prompt": "Hi"}, "graders": graders, "schema_version": "1.1"}, indent="\t"),
    )
    [check] = entries(lab)["jars.one"].tasks[0].checks
    assert (check.spec["pattern"], check.spec["weight"]) == ("😀", 0.5)


CONTEXT = 'schema_version: "1.1"\nname: one\ncontext:\n  {}\n'.format
FAULTS = [
    (
        "prompt.md",
        "---\nruns: 1\nmax_turn: 3\n---\nGo.",
        3,
        'unknown key "max_turn". Did you mean "max_turns"?',
    ),
    ("prompt.md", "---\nruns: 51\n---\nGo.", 2, "50"),
    ("prompt.md", "---\nenv: {HOME: /}\n---\nGo.", 2, "begin with EVAL_"),
    ("prompt.md", "---\nruns: 1\nGo.", 1, "no closing ---"),
    ("prompt.md", "---\nruns: 1\n---\n", 1, "no prompt"),
    ("prompt.md", "---\nruns: 1\nartifact_publish: true\n---\nGo.", 3, "artifact_publish cannot be honoured"),
    (
        "prompt.md",
        "---\ndisallowed_tools: [Read]\n---\nGo.",
        2,
        "disallowed_tools cannot be honoured under mine",
    ),
    ("prompt.md", "---\nplugins: [../../none]\n---\nGo.", 2, "no folder"),
    ("case.yaml", 'schema_version: "2.0"\n', 1, "only version 1"),
    ("case.yaml", CONTEXT("add_dir: [x]"), 4, 'unknown key "add_dir"'),
    ("case.yaml", CONTEXT("add_dirs: [../..]"), 4, "no folder inside"),
    ("case.yaml", CONTEXT("add_dirs: [graders]"), 4, "no agent may be given"),
    ("case.yaml", CONTEXT("history_file: h.jsonl"), 4, 'no "h.jsonl"'),
    ("case.yaml", CONTEXT("history_file: prompt.md"), 4, "holds no message"),
    ("case.yaml", CONTEXT("scaffold_script: s.sh"), 4, 'no "s.sh"'),
    ("case.yaml", "graders:\n- name: x\n  type: regex\n  pattern: '('\n", 4, "not a JavaScript pattern"),
    ("graders/bad.md", "---\ntype: regex\npattern: (?i)yes\n---\n", 3, "give the flag i"),
    ("graders/bad.md", "---\ntype: regex\n---\n\n[a\n", 5, "not a JavaScript pattern"),
    ("graders/bad.md", "---\ntype: regex\npattern: a\nflags: x\n---\n", 4, "not flags"),
    ("graders/bad.md", "---\ntype: regex\npattern: a\ntarget: file\n---\n", 4, "{source: file, path: PATH}"),
    ("graders/bad.md", "---\ntype: regexp\n---\n", 2, 'Did you mean "regex"?'),
    ("graders/bad.md", "---\ntype: llm\nwieght: 2\n---\nKind.", 3, 'Did you mean "weight"?'),
    ("graders/bad.md", "---\ntype: tool_used\ntool: Bash\nmax: 0\n---\n", 4, "Write min: 0"),
    (
        "graders/bad.md",
        "---\ntype: tool_order\nbefore: A\nafter:\n  tool: B\n  input_match: '*'\n---\n",
        6,
        "pattern",
    ),
    ("graders/bad.md", "---\ntype: tool_used\ntool: mcp__desk__ring\n---\n", 3, "has no mock"),
    ("graders/bad.md", "---\ntype: baseline\nbaseline_file: b.jsonl\n---\nKind.", 3, 'no "b.jsonl"'),
    ("graders/bad.md", "---\ntype: regex\npattern: a\ntarget: mock_calls\n---\n", 4, "the case has no mock"),
    ("graders/bad.md", "---\ntype: llm\nfocus: mock_calls\n---\nKind.", 3, "the case has no mock"),
    ("mocks/desk/ring.md", "---\nexpect:\n  who: str\n---\nRang", 3, 'Write "string"'),
    ("graders/zz.md", "---\ntype: llm\nname: good\n---\nKind.", 3, 'two graders are called "good"'),
    ("mocks/desk/ring.md", "---\ntype: agent\n---\nPlay a desk.", 2, "a model plays"),
    ("mocks/desk/_server.md", "---\ntype: agent\n---\nPlay a desk.", 1, "a model plays"),
    ("mocks/desk/ring.md", "---\nexpect:\n  who: /(/\n---\nRang", 3, "not a JavaScript pattern"),
    ("mocks/desk/ring.md", "---\nerrror: true\n---\nRang", 2, 'Did you mean "error"?'),
    ("mocks/desk/ring.md", "Rang\n{{file:fixtures/a.json}}", 2, 'no "fixtures/a.json"'),
    ("mocks/desk/_tools.json", '{"tools":\n[}', 2, "not valid JSON"),
]


@pytest.mark.parametrize(("file", "text", "line", "cause"), FAULTS)
def test_a_fault_has_its_file_and_line_and_spares_the_other_cases(lab, file, text, line, cause):
    plugin(lab)
    case(lab)
    case(lab, "two")
    lab.write(f"{ONE}/{file}", text)
    found = entries(lab)
    fault = fault_of(found["jars.one"])
    assert fault.startswith(f"{ONE}/{file}:{line}: ") and cause in fault
    assert fault_of(found["jars.two"]) is None


def test_a_cases_mocks_are_laid_over_the_suites(lab):
    plugin(lab, mcpServers={"desk": {"command": "false"}})
    case(lab, graders={"calls": regex("Rang", target="mock_calls"), "good": regex("GOOD")})
    listed = [
        {"name": "ring", "description": "Rings.", "inputSchema": {"maxProperties": 1}},
        {"name": "wait"},
    ]
    lab.write("jars/evals/mocks/desk/_tools.json", f"```json\n{json.dumps({'tools': listed})}\n```")
    lab.write("jars/evals/mocks/desk/ring.md", "Suite")
    lab.write("jars/evals/mocks/desk/wait.md", "{{file:fixtures/{input.id}.txt}}")
    lab.write("jars/evals/mocks/desk/fixtures/1.txt", "Waited")
    lab.write(f"{ONE}/mocks/desk/ring.md", "---\nexpect: {times: [1, 2]}\n---\nRang")
    [task] = entries(lab)["jars.one"].tasks
    [server] = task.servers
    assert (server.offered_as, list(server.files)) == ("plugin_jars_desk", ["fixtures/1.txt"])
    assert server.tools[0][:6] == (
        "ring",
        "Rang",
        False,
        {"times": [1, 2, "1", "2"]},
        "Rings.",
        {"maxProperties": 1},
    )
    assert [check.spec["scored"] for check in task.checks] == [False, True]

    lab.write(f"{ONE}/mocks/desk/rign.md", "Rang")
    expected = (
        f'{ONE}/mocks/desk/rign.md:1: it mocks "rign", and _tools.json has no such tool. Did you mean "ring"?'
    )
    assert entries(lab)["jars.one"].error == expected


def test_which_folders_are_cases_and_what_they_test(lab):
    plugin(lab, experimental={"evals": "qa/suite"})
    case(lab, "group/deep", top="jars/qa/suite")
    lab.write("skills/lids/SKILL.md", SKILL)
    case(lab, "own", top="skills/lids/evals")
    lab.write("evals/other-tool/prompt.md", "Go.")
    plugin(lab, "tests/sample")
    case(lab, top="tests/sample/evals")
    found = entries(lab)
    assert {known: entry.treatment.skill_names for known, entry in found.items()} == {
        "jars.qa.suite.group.deep": ("jar",),
        "lids.own": ("lids",),
    }


def test_claude_code_gets_the_cases_model_and_only_its_tools(lab):
    plugin(lab)
    case(lab, model="haiku", allowed_tools=["Read", "Bash(git *)"], graders={"wrote": used("Write")})
    assert entries(lab)["jars.one"].treatment.agent.model is None
    assert "runs without the case's model, allowed_tools" in entries(lab)["jars.one"].warnings[0]

    lab.configure(adapter="claude-code", model="opus")
    assert "needs Write, which the agent is not given" in fault_of(entries(lab)["jars.one"])
    lab.configure(allow_tools=["Write"])
    found = entries(lab)["jars.one"]
    assert {"Bash", "Edit"} <= set(found.tasks[0].session.tools) and "WebFetch" not in found.tasks[
        0
    ].session.tools
    assert found.warnings == (f'{ONE}/prompt.md:4: "Bash(git *)" gives the agent all of Bash.',)
    assert [condition.agent.model for condition in found.conditions] == ["haiku", "haiku"]
    assert entries(lab, model="opus")["jars.one"].treatment.agent.model == "opus"


def test_a_grader_that_could_match_no_call_is_warned_of(lab):
    plugin(lab)
    case(lab, graders={"a": used("bash", min=0, max=0), "b": used("mcp__*", min=0, max=0), "c": used("Bash")})
    first, second = entries(lab)["jars.one"].warnings
    assert first == f'{ONE}/graders/a.md:3: only calls named exactly "bash" count. Did you mean "Bash"?'
    assert second.startswith(f"{ONE}/graders/b.md:3: ")


@pytest.mark.parametrize(
    ("expected", "given", "fits"),
    [
        ("1", "1", True),
        ("'1'", 1, True),
        ("true", "true", True),
        ("[a, 2]", "2", True),
        ("1", True, False),
        ("'01'", 1, False),
        ("number", "1", False),
        ("{least: number}", {"least": 1, "most": 2}, True),
        ("{least: number}", {"most": 2}, False),
    ],
)
def test_what_a_mock_expects_is_read_as_the_format_reads_it(lab, expected, given, fits):
    plugin(lab)
    case(lab)
    lab.write(f"{ONE}/mocks/desk/ring.md", f"---\nexpect:\n  times: {expected}\n---\nRang")
    [server] = entries(lab)["jars.one"].tasks[0].servers
    assert (answer(server.tools[0], {"times": given}, {}).text == "Rang") == fits


def test_a_line_of_history_that_is_lost_is_warned_of(lab):
    plugin(lab)
    case(lab, context={"history_file": "h.jsonl"})
    said = json.dumps({"type": "user", "message": {"content": "I am Ann."}})
    lab.write(f"{ONE}/h.jsonl", f"{said}\n\n{said},\n")
    assert entries(lab)["jars.one"].warnings[0].startswith(f"{ONE}/h.jsonl:3: this line is not valid JSON")


def test_which_graders_only_the_plugin_can_pass(lab):
    plugin(lab)
    one_sided = {
        "agent": used("Agent", input_match="jars:checker"),
        "loaded": regex('"name":"Skill"', target="trace"),
        "listed": regex("jars:jar", target="trace"),
    }
    fair = {
        "any-agent": used("Agent", input_match="big-jars:checker"),
        "no-agent": used("Agent", input_match="jars:checker", min=0, max=0),
        "not-loaded": regex('"name":"Skill"', target="trace", match="not_contains"),
        "said": regex("Skill"),
    }
    case(lab, graders=one_sided | fair)
    checks = entries(lab)["jars.one"].tasks[0].checks
    assert {check.spec["name"] for check in checks if check.spec.get("one_sided")} == one_sided.keys()
