"""Skills and evals are found wherever authors keep them, and what is not run is named."""

import json
import shutil

import pytest

from harness import limits
from harness.suite import passed_over
from harness.suite.loading import load_suite
from harness.suite.settings import load_settings
from tests.authors.skills import CASE, TRIGGERS, add_skill, entries


def add_plugin(lab, folder, *skills):
    lab.write(f"{folder}/.claude-plugin/plugin.json", json.dumps({"name": folder.rpartition("/")[2]}))
    for name in skills:
        add_skill(lab, f"{folder}/skills/{name}", CASE)


def warnings(lab):
    return passed_over.warnings_for(load_suite(load_settings(lab.root)))


def test_skills_are_found_at_any_depth_but_not_among_copies(lab):
    wanted = [
        *("plugins/p/skills/a", "skills/x/y/z/b", "teams/web/c", ".codex/skills/d", "skills/test/unit/e"),
        *("skills/x/y/build", "skills/google-workspace/f", "skills/g", "skills/g/parts/h"),
    ]
    copies = [
        *(
            "node_modules/m/skills/n1",
            "skills/node_modules/n2",
            ".venv/lib/n3",
            "lib/vendor/n4",
            "env/lib/n5",
        ),
        *("results/x/n6", "skills/g-workspace/skill-snapshot", "skills/g-workspace/iteration-1/outputs/n7"),
        *("skills/g/evals/files/n8", "tests/fixtures/n9", "trees/topic/skills/n10"),
    ]
    for folder in (*wanted, *copies):
        add_skill(lab, folder, CASE)
    add_skill(lab, "skills/g/templates/starter")
    lab.write("env/pyvenv.cfg", "")
    lab.write("trees/topic/.git", "gitdir: elsewhere")
    (lab.root / "skills/x/loop").symlink_to(lab.root)
    suite = load_suite(load_settings(lab.root))
    assert sorted(skill.shown for skill in suite.library.skills.every()) == sorted(wanted)
    assert sorted(entry.file for entry in suite.entries) == sorted(f"{f}/evals/evals.json" for f in wanted)
    assert warnings(lab) == []


@pytest.mark.parametrize("pattern", ["packs/*/skills", "packs/*/skills/*", "packs/**/SKILL.md"])
def test_the_skills_setting_takes_globs(lab, pattern):
    for folder in ("packs/p/skills/a", "packs/q/skills/b", "packs/node_modules/skills/c", "skills/d"):
        add_skill(lab, folder, CASE)
    lab.configure(skills=[pattern, "plugins/*/skills"])
    assert list(entries(lab)) == ["a.evals", "b.evals"]
    assert warnings(lab) == ["the skills setting names plugins/*/skills, which is no folder."]


def test_two_plugins_may_have_a_skill_of_one_name(lab):
    add_plugin(lab, "plugins/boats", "knots", "sails")
    add_plugin(lab, "plugins/cliffs", "knots")
    lab.write("definitions/mine.yaml", "{skill: 'cliffs:knots', input: Tie it., criteria: Holds.}")
    lab.write("definitions/vague.yaml", "{skill: knots, input: Tie it., criteria: Holds.}")
    found = entries(lab)
    assert list(found) == ["mine", "vague", "boats.knots.evals", "cliffs.knots.evals", "sails.evals"]
    assert found["mine"].treatment.skills[0].shown == "plugins/cliffs/skills/knots"
    assert 'write "boats:knots" or "cliffs:knots"' in found["vague"].error
    lab.panel(a="claude-x")
    lab.run("cliffs:knots", "boats:sails", "--trials", 1)
    assert list(lab.rows()) == ["cliffs.knots.evals", "sails.evals"]

    add_skill(lab, "skills/knots", CASE)
    assert entries(lab)["knots.evals"].file == "skills/knots/evals/evals.json"
    assert {"boats.knots.evals", "cliffs.knots.evals"} < entries(lab).keys()


def test_a_second_skill_of_a_name_runs_only_in_place_of_one_without_evals(lab):
    add_skill(lab, "skills/knots", CASE)
    copy = add_skill(lab, "old/rope/knots", CASE)
    assert [entry.file for entry in entries(lab).values()] == ["skills/knots/evals/evals.json"]
    assert "old/rope/knots/evals/evals.json: in a second skill of the same name" in warnings(lab)[0]
    assert len(entries(lab, lab.root / "skills/knots", copy)) == 2
    (lab.root / "skills/knots/evals/evals.json").unlink()
    assert entries(lab)["knots.evals"].file == "old/rope/knots/evals/evals.json"


def test_evals_outside_a_skill_find_their_owner(lab):
    add_skill(lab, "plugin/skills/memo")
    lab.write("evals/trigger-evals.json", json.dumps(TRIGGERS))
    assert list(entries(lab)) == ["memo.trigger-evals"]

    add_skill(lab, "skills/knots")
    add_skill(lab, "plugins/p/skills/rota")
    lab.write("evaluations/memo.json", json.dumps([CASE]))
    lab.write("plugins/p/evals/evals.json", json.dumps([CASE]))
    lab.write("tests/knots/evals.json", json.dumps([CASE]))
    lab.write("evaluations/gone.json", json.dumps([CASE]))
    assert list(entries(lab)) == ["knots.trigger-evals", "knots.evals", "memo.memo", "rota.evals"]
    assert [line.partition(";")[0] for line in warnings(lab)] == [
        "not run: evaluations/gone.json: in no skill's evals folder"
    ]


def test_other_tools_evals_are_named_in_one_line(lab):
    add_skill(lab, "skills/memo")
    lab.write("skills/memo/evals/eval.yaml", "stimuli: []")
    lab.write("evals/short/task.md", "Write a memo.")
    lab.write("evals/short/graders/brief.md", "It is brief.")
    error = lab.run("skills/memo", code=3).err
    assert "skills/memo/evals/eval.yaml" in error and "evals/short" in error
    assert "not read (Vally)" in lab.run("./skills/memo/evals/eval.yaml", code=3).err

    add_skill(lab, "skills/knots", CASE | {"files": ["evals/tasks.csv"]})
    lab.write("skills/knots/evals/tasks.csv", "task,question")
    lab.write("promptfooconfig.yaml", "prompts: []")
    for number in range(30):
        lab.write(f"evals/memo/tasks/{number}.yaml", "prompt: Write a memo.")
    [line] = warnings(lab)
    assert "promptfooconfig.yaml" in line and "and 28 more" in line and "(Vally, promptfoo)" in line
    lab.write("evals/memo/eval.yaml", 'skill: memo\ntasks:\n  - "tasks/*.yaml"\n')
    [line] = warnings(lab)
    assert "not read (Vally, promptfoo, waza)" in line
    done = lab.run("--dry-run")
    assert line in done.err and "No evals, so not run: skills/memo." in done.text


def test_a_wildcard_goes_on_past_what_has_no_evals(lab):
    add_skill(lab, "a/bare")
    add_skill(lab, "a/knots", CASE)
    small = add_skill(lab, "a/rota", CASE)
    (small / "SKILL.md").rename(small / "skill.md")
    add_skill(lab, "a/more/sails", CASE)
    add_skill(lab, "skills/other", CASE)
    lab.write("a/README.md", "")
    done = lab.run("list", "--json", *(f"a/{path.name}" for path in sorted((lab.root / "a").iterdir())))
    assert [line["id"] for line in done.json["definitions"]] == ["knots.evals", "rota.evals", "sails.evals"]
    assert "a/bare" in done.err and "a/README.md" in done.err


def test_a_search_that_stops_early_says_so(lab, monkeypatch):
    add_skill(lab, "skills/knots", CASE)
    add_skill(lab, "a/b/c/d/e/f/g/deep", CASE)
    monkeypatch.setattr(limits, "SEARCHED_FOLDERS", 12)
    assert list(entries(lab)) == ["knots.evals"]
    assert "the search for skills stopped" in warnings(lab)[0]


def test_submodules_and_links_with_skills_are_named_and_not_entered(lab):
    add_skill(lab, "plugins/theirs/skills/sails", CASE)
    lab.write("plugins/theirs/.git", "gitdir: ../../.git/modules/theirs")
    (lab.root / "plugins/linked").symlink_to(add_skill(lab, "../far/skills/oars", CASE).parents[1].resolve())
    add_skill(lab, "skills/knots", CASE)
    (lab.root / "plugins/skills").symlink_to("../skills")
    assert list(entries(lab)) == ["knots.evals"]
    assert warnings(lab)[0].startswith("not searched: plugins/linked, plugins/theirs: a submodule or a link")
    lab.configure(skills="plugins/*")
    assert list(entries(lab)) == ["knots.evals", "oars.evals", "sails.evals"]


def test_a_run_folder_that_is_kept_in_the_project_holds_no_evals(lab):
    lab.skill("one")
    lab.write(
        "fixtures/skills/one/evals/evals.json", '{"evals": [{"prompt": "Go.", "expected_output": "Good."}]}'
    )
    lab.run("--trials", 1)
    shutil.copytree(lab.latest, lab.root / "baselines/main")
    assert any((lab.root / "baselines/main/definitions").glob("*.evals.json"))
    assert "baselines" not in lab.run("list").text + lab.run("lint", code=None).text
