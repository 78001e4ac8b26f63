"""A skill's plugin under an agent that hosts none, and `plugin:skill` as that skill."""

import json

import pytest

from harness.suite.plugins import Plugin
from tests.components.projects import OFFICE, define, skill_text, workspaces, write

ROOT = ".agents/installed-plugins/office"
LOADS = """echo '{"type":"skill_load","skill":"office:memo"}'"""


def test_a_skill_gets_its_plugins_files_and_what_cannot_be_hosted_is_said_first(lab):
    write(lab, OFFICE)
    define(lab)
    obstacle = "mine cannot host the agent checker of the plugin office, which memo needs"
    assert obstacle in " ".join(lab.run("list").text.split())
    lab.run("run")
    treatment, baseline = workspaces(lab)
    assert f"`sh {ROOT}/scripts/stamp.sh`" in treatment[".agents/skills/memo/SKILL.md"]
    assert {f"{ROOT}/scripts/stamp.sh", f"{ROOT}/scripts/words.sh"} < set(treatment)
    assert not any(word in str(treatment) for word in ("KUMQUAT", "ROTA_RULE", "PORTER_RULE"))
    assert (baseline, lab.row()["obstacles"]) == ({}, [obstacle])


@pytest.mark.slow
def test_a_whole_plugin_gives_every_skill(lab):
    write(lab, OFFICE | {"office/.mcp.json": {"mcpServers": {"desk": {"command": "true"}}}})
    define(lab, {"with-plugin": {"plugins": ["office"]}, "baseline": {}})
    lab.run("run")
    assert workspaces(lab)[0][".agents/skills/rota/SKILL.md"] == OFFICE["office/skills/rota/SKILL.md"]
    lacks = "mine cannot host the agents checker, porter and MCP server desk of the plugin office"
    assert lab.row()["obstacles"] == [lacks]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "files", "cause"),
    [
        ("ofice", {}, 'no plugin "ofice"'),
        ("..", {}, "lies outside the project"),
        ("office", {"office/.claude-plugin/plugin.json": "{"}, "office/.claude-plugin/plugin.json:1"),
        ("office", {"office/hooks/hooks.json": "[]"}, "office/hooks/hooks.json: must hold a JSON object"),
    ],
)
def test_a_bad_plugin_is_an_error_before_any_call(lab, name, files, cause):
    write(lab, OFFICE | files)
    define(lab, {"with-plugin": {"plugins": [name]}})
    assert lab.run("run", code=None).paid == (0, 0)
    assert lab.row()["status"] == "ERROR" and cause in lab.row()["reason"]


@pytest.mark.slow
def test_a_marketplace_entry_is_a_plugin_of_the_skills_that_it_lists(lab):
    entry = {"name": "office", "source": "./", "skills": ["./skills/memo"]}
    write(lab, {f"skills/{name}/SKILL.md": skill_text(name, "Do it.") for name in ("memo", "rota")})
    write(lab, {".claude-plugin/marketplace.json": {"plugins": [entry]}})
    define(lab, {"with-plugin": {"plugins": ["office"]}})
    lab.run("run")
    assert set(workspaces(lab)[0]) == {".agents/skills/memo/SKILL.md"}


def test_a_load_under_the_plugins_name_is_that_skills(lab):
    write(
        lab,
        {".claude-plugin/plugin.json": {"name": "office"}, "skills/memo/SKILL.md": skill_text("memo", "")},
    )
    lab.events()
    define(lab, prompt="/office:memo about cars", checks=[{"skill_loaded": "office:memo"}])
    lab.hook("agent", f'echo "$skilled $prompt" >> "$LAB/prompts"; {LOADS}')
    lab.write(
        "definitions/loads.yaml",
        json.dumps({"skill": "memo", "tasks": [{"input": "Go.", "expect_activation": True}]}),
    )
    lab.run("run")
    row, loads = lab.rows()["memo"], lab.rows()["loads"]
    assert (row["with_score"], row["activation_rate"], row["contaminated"], loads["tp"]) == (5, 1, True, 1)
    prompts = set((lab.folder / "prompts").read_text().splitlines())
    assert prompts == {"yes /memo about cars", " /office:memo about cars", "yes Go."}


@pytest.mark.slow
def test_a_skill_whose_plugin_cannot_be_read_says_so(lab):
    write(
        lab,
        {".claude-plugin/plugin.json": "{", "skills/memo/SKILL.md": skill_text("memo", "Ask the checker.")},
    )
    define(lab)
    assert "memo is tested without any part of that plugin" in lab.run("list").err


def test_numbers_in_a_plugins_settings_stay_numbers_beside_comments(tmp_path):
    hook = {"type": "command", "command": "true", "timeout": 30}
    (tmp_path / "hooks").mkdir()
    (tmp_path / "hooks/hooks.json").write_text(f'// ours\n{{"Stop": [{{"hooks": [{json.dumps(hook)},]}}]}}')
    assert Plugin(tmp_path, {}).hooks == {"Stop": [{"hooks": [hook]}]}
