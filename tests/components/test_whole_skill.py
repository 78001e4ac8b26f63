"""A skill comes with the files that it links to, and with no secret, criteria or earlier answer."""

import pytest

from harness.suite.components.links import links_in
from tests.components.projects import define, skill_text, workspaces, write

SKILLS = ".agents/skills"
GRADING = {"expectations": [{"text": "Says KUMQUAT", "passed": False, "evidence": "absent"}]}


def test_linked_files_are_installed_for_their_condition_alone_and_are_in_its_key(lab):
    body = "See [tone](../_shared/tone.md#top), `../../references/layout.md`, @docs/words.md and ../proofread/SKILL.md."
    files = {
        "skills/memo/SKILL.md": skill_text("memo", body),
        "skills/_shared/tone.md": "Then read deeper.md, which leads back to ../memo/SKILL.md.",
        "skills/_shared/deeper.md": "Be brief. See tone.md.",
        "skills/_shared/unused.md": "Nothing links here.",
        "references/layout.md": "One page.",
        "docs/words.md": "Plain ones.",
        "skills/proofread/SKILL.md": skill_text("proofread", "Read it twice."),
        "skills/proofread/marks.txt": "stet",
        "skills/proofread/evals/notes.md": "KUMQUAT",
    }
    write(lab, files)
    define(lab)
    assert "warning" not in lab.run("run").text
    treatment, baseline = workspaces(lab)
    beside = (
        "memo/SKILL.md",
        "_shared/tone.md",
        "_shared/deeper.md",
        "proofread/SKILL.md",
        "proofread/marks.txt",
    )
    assert set(treatment) == {
        ".agents/references/layout.md",
        "docs/words.md",
        *(f"{SKILLS}/{p}" for p in beside),
    }
    assert baseline == {}
    other = treatment[f"{SKILLS}/proofread/SKILL.md"]
    assert "Read it twice." in other and "description" not in other

    write(lab, {"skills/_shared/unused.md": "Edited.", "skills/_shared/deeper.md": "Be briefer."})
    drifted = lab.run("staleness", code=None).text
    assert "skills/_shared/deeper.md changed" in drifted and "unused" not in drifted
    assert lab.run("run").paid == (1, 0)


def test_a_link_that_cannot_be_honoured_is_named_and_nothing_secret_is_installed(lab):
    (lab.folder / "outside.md").write_text("KUMQUAT")
    targets = ["../../../outside.md", "../.env.local", "../gone.md", "../../definitions/memo.yaml"]
    targets += ["../other/evals/a.md", "../memo-workspace/iteration-1/out.md", "../key.md"]
    files = {"skills/memo/SKILL.md": skill_text("memo", " ".join(f"[a]({path})" for path in targets))}
    files |= {f"skills/{path[3:]}": "KUMQUAT" for path in targets[1:2] + targets[4:6]}
    write(lab, files)
    (lab.root / "skills/key.md").symlink_to(".env.local")
    define(lab)
    said = " ".join(lab.run("list").text.split())
    assert [path for path in targets if path not in said] == []
    lab.run("run")
    assert set(workspaces(lab)[0]) == {f"{SKILLS}/memo/SKILL.md"}
    assert lab.row()["obstacles"] == ["memo lacks ../../../outside.md, which lies outside the project"]


@pytest.mark.slow
def test_a_linked_file_neither_replaces_the_tasks_input_nor_becomes_steering(lab):
    body = "Read ../../../notes.md, ../../../AGENTS.md and ../../../../top.md."
    files = {"x/.agents/skills/memo/SKILL.md": skill_text("memo", body), "top.md": "high"}
    write(lab, files | {"x/notes.md": "the skill's", "x/AGENTS.md": "rules"})
    lab.write("fixtures/start.yaml", "files: {notes.md: the task's}")
    lab.configure(skills="x/.agents/skills")
    define(lab, fixture="start")
    lab.run("run")
    treatment = workspaces(lab)[0]
    assert (set(treatment), treatment["notes.md"]) == ({f"{SKILLS}/memo/SKILL.md", "notes.md"}, "the task's")
    obstacles = " ".join(lab.row()["obstacles"])
    assert all(name in obstacles for name in ("notes.md", "AGENTS.md", "top.md"))


def test_earlier_outputs_and_gradings_are_withheld_wherever_they_lie(lab):
    secret = {
        "memo/workspace/iteration-1/eval-1/eval_metadata.json": {"assertions": ["Says KUMQUAT"]},
        "memo/runs/first/with_skill/outputs/memo.md": "KUMQUAT",
        "memo/old/grading.json": GRADING,
        "memo/old/answer.md": "KUMQUAT",
        "memo/references/marks.json": GRADING,
        "memo/benchmark.md": "# Skill Benchmark: KUMQUAT",
        "_shared/iteration-2-mini/eval-0/memo.md": "KUMQUAT",
    }
    kept = {
        "memo/assets/grading.json": {"A": 90},
        "memo/references/benchmark.md": "Time it.",
        "memo/drafts-workspace/template.md": "Dear",
        "_shared/tone.md": "Brief",
    }
    write(lab, {f"skills/{path}": text for path, text in (secret | kept).items()})
    write(lab, {"skills/memo/skill.md": skill_text("memo", "Read all of `../_shared/`.")})
    define(lab)
    lab.run("run")
    assert set(workspaces(lab)[0]) == {f"{SKILLS}/{path}" for path in (*kept, "memo/SKILL.md")}


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("Read **../a/b.md**.", ["../a/b.md"]),
        ("[x](<../a b.md>) and [y](../c%20d.md#top)", ["../a b.md", "../c d.md"]),
        ("python ${CLAUDE_SKILL_DIR}/../a/run.py", ["../a/run.py"]),
        ('. "$(dirname "$0")/../../lib.sh"', ["../../lib.sh"]),
        ("Pick ../guides/{language}.md", ["../guides"]),
        ('sh "${CLAUDE_PLUGIN_ROOT:-.}"/bin/go.sh', ["bin/go.sh"]),
    ],
)
def test_the_ways_to_write_a_link(text, paths):
    assert set(paths) <= {link.path for link in links_in(text, plain=False)}


def test_an_address_or_an_ellipsis_is_no_link():
    assert not list(links_in("https://x.test/.../a.md, /srv/a/../b.md, me@x.test", plain=False))


def test_steering_files_of_one_name_are_all_given(lab):
    write(lab, {"fixtures/steering/team/rules.md": "TEAM", "fixtures/steering/python/rules.md": "PYTHON"})
    define(lab, {"steered": {"steering": ["team/rules.md", "python/rules.md"]}})
    lab.run("run")
    assert workspaces(lab) == [{"AGENTS.md": "TEAM\n\nPYTHON\n"}]
    write(lab, {"fixtures/steering/team/rules.md": "CREW"})
    assert "fixtures/steering/team/rules.md changed" in lab.run("staleness", code=None).text


@pytest.mark.slow
def test_two_versions_of_a_skill_drift_apart(lab):
    write(lab, {f"skills/{version}/s/SKILL.md": skill_text("s", version) for version in ("v1", "v2")})
    define(lab, {"new": {"skills": ["v2/s"]}, "baseline": {"skills": ["v1/s"]}})
    lab.run("run")
    for version in ("v1", "v2"):
        write(lab, {f"skills/{version}/s/SKILL.md": skill_text("s", f"{version}, edited")})
        assert f"skills/{version}/s/SKILL.md changed" in lab.run("staleness", code=None).text
        assert lab.run("run", "--changed-only", lab.latest).paid == (1, 0)
    define(lab, {"new": {"skills": ["v1/s"]}, "baseline": {"skills": ["v2/s"]}})
    assert "conditions changed" in lab.run("staleness", code=None).text
    define(lab, {"both": {"skills": ["v1/s", "v2/s"]}})
    assert 'two skills are called "s"' in lab.run("run", code=None).text


def test_a_limit_on_calls_is_warned_of_under_a_text_adapter(lab):
    lab.define(log_analysis={"penalties": {"max_tool_calls": 3}})
    assert "max_tool_calls cannot apply" in " ".join(lab.run("list").text.split())
    lab.events()
    assert "max_tool_calls" not in lab.run("list").text


def test_what_the_skill_names_stays_and_other_tools_cases_go(lab):
    report = {"assertions": [{"name": "adds", "passed": True}]}
    kept = {
        "data/example.json": report,
        "data/rates.csv": "1",
        "samples/grading.json": GRADING,
        "assets/eval.yaml": "x",
    }
    secret = dict.fromkeys(
        ("evals.yaml", "tests/eval.yaml", "evaluations/cases.md", "evals.json.bak"), "KUMQUAT"
    )
    secret |= {"last/grading.json": GRADING["expectations"], "last/outputs/memo.md": "KUMQUAT"}
    write(lab, {f"skills/memo/{path}": text for path, text in (kept | secret).items()})
    body = "Mark as in samples/grading.json. Edit docs/a.md.\n"
    body += "Use [the tone](/shared/tone.md), and read `shared/layout.md`."
    write(lab, dict.fromkeys(("shared/tone.md", "shared/layout.md", "docs/a.md"), "Words."))
    write(lab, {"skills/memo/SKILL.md": skill_text("memo", body)})
    define(lab)
    lab.run("run")
    own = {f"{SKILLS}/memo/{path}" for path in (*kept, "SKILL.md")}
    assert set(workspaces(lab)[0]) == own | {"shared/tone.md", "shared/layout.md"}
