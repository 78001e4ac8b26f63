"""`run --against`: what is compared, what it costs, and when it fails."""

import json
import shutil

import pytest

import harness
from tests.against.repositories import AGENT, begin, changes, commit, git, marks

slow = pytest.mark.slow
AGAINST = "run", "--against", "main", "-n", 2


def test_a_fall_from_5_to_4_fails_and_the_rest_costs_nothing(lab):
    begin(lab, one=5, other=1)
    marks(lab, "one", 4)
    listed = lab.run("list", "--against", "main")
    assert "CHANGED" in listed.out and "UNTOUCHED" in listed.out and "27 agent and 27 judge" in listed.out
    done = lab.run(*AGAINST, "--junit", "results/junit.xml", code=1)
    assert done.paid == (27, 27) and done.out.splitlines()[1].startswith("WORSE one: 5.00 -> 4.00 (-1.00")
    assert "fixtures/skills/one/SKILL.md changed" in done.out and "1 worse, 1 untouched" in done.out
    one, other = lab.rows().values()
    change = one["change"]
    assert (one["status"], change["ref"], change["commit"]) == ("PASS", "main", git(lab, "rev-parse", "main"))
    assert (change["verdict"], change["score"], change["delta"]) == ("worse", 5, -1) and change["interval"][
        1
    ] < 0
    assert [cell["avg"] for cell in one["task_scores"] if cell["condition"] == "previous"] == [5, 5, 5]
    assert (other["status"], other["skipped_for"], other["change"]["verdict"]) == (
        "SKIP",
        "untouched",
        "untouched",
    )
    assert 'type="WORSE"' in (lab.results / "junit.xml").read_text()
    assert "| one | worse | 5.00 | 4.00 | -1.00 |" in lab.run("report", "--markdown").out
    assert lab.run(*AGAINST, code=1).paid == (0, 0) and len(lab.run_folders()) == 1
    assert git(lab, "status", "--porcelain") == "M fixtures/skills/one/SKILL.md"


def test_a_change_that_touches_no_skill_starts_nothing(lab):
    begin(lab, one=1)
    lab.write("README.md", "Words.\n")
    lab.write("fixtures/skills/one/debug.log", "ignored by git")
    lab.run(*AGAINST)
    assert lab.calls() == {} and changes(lab) == {"one": "untouched"}
    assert lab.run("deferred", "--json").json["owed"] == []


@slow
def test_old_trials_are_reused_before_the_merge_and_new_ones_after_it(lab):
    begin(lab, one=4, failing=1)
    lab.run(code=1)
    marks(lab, "one", 5)
    commit(lab)
    git(lab, "checkout", "-q", "main")
    marks(lab, "failing", 2)  # main has moved on, which is not this branch's doing
    commit(lab)
    git(lab, "checkout", "-q", "edit")
    assert lab.run(*AGAINST).paid == (9, 9)
    assert (
        changes(lab) == {"failing": "untouched", "one": "better"}
        and lab.rows()["failing"]["status"] == "FAIL"
    )
    compared = lab.rows()["one"]
    for command in (
        ["report"],
        ["explain", "one"],
        ["agreement"],
        ["staleness"],
        ["gc", "--keep", 1, "--yes"],
    ):
        assert lab.run(*command, code=None).code in (0, 2)
    assert "Against main" in (lab.latest / "report.html").read_text()
    assert lab.run("run", "--judge-only", "latest", code=1).paid == (0, 0)
    assert lab.run(*AGAINST).paid == (0, 0)
    lab.run("run", "--changed-only", "latest", code=1)
    carried = lab.rows()["one"]
    assert lab.run(code=1).paid == (0, 0)
    assert lab.rows()["one"] | {"carried_from": carried["carried_from"]} == carried
    assert lab.rows()["one"]["skill_hash"] == compared["skill_hash"]


@slow
@pytest.mark.parametrize(
    ("old", "new", "verdict", "trials", "code"),
    [
        ("4 4 4", "4 4 3 4", "unclear", 6, 0),
        ("5 4 5", "4 5 4 4", "worse", 6, 1),
        ("4", "4 4", "unclear", 3, 0),
    ],
)
def test_a_plausible_drop_gets_a_second_look_and_a_flip_within_the_noise_passes(
    lab, old, new, verdict, trials, code
):
    begin(lab, one=old)
    marks(lab, "one", new)
    done = lab.run(*AGAINST, code=code)
    row = lab.row()
    assert (row["change"]["verdict"], row["change"]["trials"], row["trials"]) == (verdict, trials, 3)
    assert done.paid[0] == 9 + 6 * trials
    assert ("from PASS to FAIL" in done.out) == (row["status"] == "FAIL") == (new == "4 4 3 4")


@slow
def test_a_comparison_that_lacks_data_is_no_pass(lab):
    begin(lab, one="5 4 5")
    marks(lab, "one", "4 5 4 4")
    assert "could not be measured" in lab.run(*AGAINST, "--max-calls", 60, code=2).out
    lab.hook(
        "agent", f"grep -qs 'marks 5' .agents/skills/one/SKILL.md && {{ echo broke >&2; exit 3; }}\n{AGENT}"
    )
    assert "broke" in lab.run(*AGAINST, "--epoch", "other", code=2).out
    assert lab.row()["status"] == "PASS" and lab.row()["change"]["unmeasured"]


@slow
@pytest.mark.parametrize("kind", ["linked", "steering", "plugin", "submodule"])
def test_every_kind_of_component_is_read_as_it_was(lab, kind):
    begin(lab, one=5)
    path = {"linked": "fixtures/skills/_shared/rule.md", "steering": "fixtures/steering/rule.md"}.get(kind)
    if kind == "linked":
        marks(lab, "one", 5, "Read ../_shared/rule.md.")
    elif kind == "steering":
        lab.define("one", tasks=3, conditions={"steered": {"steering": ["rule.md"]}})
    else:
        path = "kit/skills/rule/SKILL.md"
        lab.write("kit/.claude-plugin/plugin.json", '{"name": "kit"}')
        lab.define("one", tasks=3, conditions={"with-kit": {"plugins": ["kit"]}})
    lab.write(path, "marks 5\n")
    if kind == "submodule":
        for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Begin"]):
            git(lab, *words, cwd=lab.root / "kit")
    commit(lab)
    lab.write("README.md", "Words.\n")
    assert lab.run("run", "--against", "HEAD").paid == (0, 0)
    lab.write(path, "marks 3\n")
    assert "rule" in lab.run("run", "--against", "HEAD", "-n", 2, code=1).out
    assert (lab.row()["change"]["score"], lab.row()["change"]["delta"]) == (5, -2)


@slow
def test_a_description_is_compared_on_its_rates_also_under_a_new_name(lab):
    begin(lab)
    lab.events()
    lab.activation("knots", ["Tie it.", "Splice it.", "Moor it."], ["Add it."])
    commit(lab)
    loads = """echo '{"type":"skill_load","skill":"'"$(ls .agents/skills)"'"}'"""
    lab.hook("agent", f'[ "$prompt" != "Add it." ] && grep -q write .agents/skills/*/SKILL.md && {loads}')
    git(lab, "mv", "fixtures/skills/knots", "fixtures/skills/ropes")
    lab.skill("ropes", "Use never.")
    definition = lab.root / "definitions/activation-knots.yaml"
    definition.write_text(definition.read_text().replace("skill: knots", "skill: ropes"))
    done = lab.run("run", "--against", "HEAD", code=1)
    assert (
        "TPR 1.00 -> 0.00, FPR 0.00 -> 0.00" in done.out and "it held knots, and now holds ropes" in done.out
    )
    assert (lab.row()["change"]["verdict"], lab.row()["total"], done.paid) == ("worse", 4, (24, 0))
    lab.run("report")


@slow
def test_what_is_new_fails_on_its_own_verdict_and_new_settings_make_everything_new(lab):
    begin(lab, one=3, gap=3, other=3)
    lab.define("one", tasks=2, trials=1)
    lab.define("gap", tasks=2, trials=1, known_gap="later")
    assert "the definition changed" in lab.run(*AGAINST, code=1).out
    assert changes(lab) == {"gap": "new", "one": "new", "other": "untouched"}
    lab.run(*AGAINST, "eval:gap", "--model", "larger")
    for edit in (
        lambda: lab.configure(model="larger"),
        lambda: lab.panel(a="gpt-x"),
        lambda: lab.write("agent.sh", ""),
    ):
        git(lab, "checkout", "-q", ".")
        edit()
        assert {line.change for line in harness.plan(project=lab.root, against="main").definitions} == {"new"}


@slow
def test_a_hidden_test_touches_its_definition_and_a_readme_does_not(lab):
    begin(lab, one=5)
    lab.define("one", checks=[{"run": "sh {root}/hidden/main.sh"}])
    lab.write("hidden/main.sh", "true")
    commit(lab)
    for path, change in (("README.md", "untouched"), ("hidden/included.sh", "new")):
        lab.write(path, "false")
        assert lab.run("list", "--against", "HEAD", "--json").json["definitions"][0]["change"] == change


@slow
def test_a_renamed_skill_is_new_until_git_knows_and_an_ignored_one_always(lab):
    begin(lab)
    marks(lab, "knots", 5)
    lab.write(
        "fixtures/skills/knots/evals/evals.json",
        json.dumps([{"prompt": "Tie.", "expected_output": "A knot."}]),
    )
    commit(lab)
    shutil.move(lab.root / "fixtures/skills/knots", lab.root / "fixtures/skills/ropes")
    assert "If it was renamed, `git add`" in " ".join(lab.run("list", "--against", "HEAD").out.split())
    git(lab, "add", "-A")
    assert "it held knots, and now holds ropes" in " ".join(lab.run("list", "--against", "HEAD").out.split())
    git(lab, "rm", "-rqf", "--cached", "fixtures")
    git(lab, "commit", "-qm", "Forget")
    lab.write(".gitignore", "fixtures/\n")
    assert "git does not track" in lab.run("list", "--against", "HEAD").out


@slow
def test_a_project_in_a_folder_with_other_line_ends_is_untouched_and_its_agent_sees_no_old_tree(lab):
    begin(lab, one=5, two=5)
    shutil.move(lab.root / ".git", lab.folder / ".git")
    (lab.folder / ".gitignore").write_text("/*\n!/project\n")
    commit(lab)
    git(lab, "config", "core.autocrlf", "true")
    marks(lab, "two", 5, "More.")
    lab.hook("agent", f'grep -rls "Does one" "$TMPDIR" >> "$LAB/found"\n{AGENT}')
    lab.run("run", "--against", "HEAD", "--trials", 1)
    assert changes(lab) == {"one": "untouched", "two": "unclear"} and (lab.folder / "found").read_text() == ""


@pytest.mark.slow
def test_what_git_cannot_give_is_refused_with_the_cure(lab):
    def refused(ref, *more, **options):
        return " ".join(lab.run("run", "--against", ref, *more, code=3, **options).err.split())

    lab.define()
    assert "Run `git init`" in refused("main")
    begin(lab)
    assert 'Did you mean "main"?' in refused("mian")
    assert "`list --against`" in refused("main", "--dry-run")
    for branch in ("edit", "main"):
        git(lab, "checkout", "-q", branch)
        git(lab, "commit", "-q", "--allow-empty", "-m", branch)
    git(
        lab,
        "clone",
        "-q",
        "--depth=1",
        "--no-single-branch",
        lab.root.as_uri(),
        clone := lab.folder / "clone",
    )
    assert 'Did you mean "origin/edit"?' in refused("edit", cwd=clone)
    assert "git fetch --unshallow" in refused("origin/edit", cwd=clone)
    (lab.folder / "bin/git").unlink()
    assert "Install git" in refused("main") and lab.calls() == {}


@pytest.mark.slow
def test_compare_takes_the_last_two_runs_and_can_fail_on_a_drop(lab):
    begin(lab, one=5)
    lab.run("-n", 2)
    assert "there is no run before" in lab.run("compare", code=3).err
    marks(lab, "one", 4)
    assert "new fail" not in lab.run("-n", 2).text
    assert "1 drop beyond the noise" in lab.run("compare").out
    assert lab.run("compare", "previous", "--fail-on-drop", "--json", code=1).json["drops"][0]["id"] == "one"
    lab.run("compare", "latest", "previous", "--fail-on-drop")


@slow
@pytest.mark.parametrize("way", ["link", "setting", "ignored steering", "submodule"])
def test_the_old_version_is_never_todays(lab, way):
    begin(lab, one=5)
    folder = lab.root / "fixtures/skills/one"
    if way == "link":
        folder.symlink_to(folder.rename(lab.root / "real"))
    elif way == "setting":
        lab.configure(skills=str(folder.parent))
    elif way == "ignored steering":
        lab.write("fixtures/steering/rule.log", "Be brief.\n")
        lab.define("one", tasks=3, conditions={"with-skill": {"skills": ["one"], "steering": ["rule.log"]}})
    else:
        git(lab, "rm", "-rq", "--cached", folder)
        for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Begin"]):
            git(lab, *words, cwd=folder)
    commit(lab)
    lab.write("README.md", "Words.\n")
    assert lab.run("run", "--against", "HEAD").paid == (0, 0)
    lab.write("fixtures/skills/one/more.md", "marks 4\n")
    lab.run("run", "--against", "HEAD", "-n", 2, code=1)
    assert changes(lab) == {"one": "worse"}
    if way == "submodule":
        shutil.rmtree(folder / ".git")
        for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Anew"]):
            git(lab, *words, cwd=folder)
        assert "fetch origin" in lab.run("run", "--against", "HEAD", code=3).err


@slow
def test_an_edit_that_makes_trials_time_out_is_not_passed(lab):
    begin(lab, one=5)
    marks(lab, "one", 5, "Wait.")
    lab.use_clock()
    lab.hook("agent", f'grep -qs Wait .agents/skills/one/SKILL.md && {{ say "MARK 5"; hang; }}\n{AGENT}')
    assert "not ruled out: 9 trial(s) that timed out" in lab.run("run", "--against", "main", code=2).out
