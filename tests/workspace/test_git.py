"""Git in a workspace: a commit of the input, an identity, and no sign of the skill or the steering."""

import json
import subprocess

import pytest

from harness.execution.temp_dirs import TempDirs
from harness.files import File
from harness.suite.model import Fixture
from harness.workspace.changes import Watch
from harness.workspace.fixtures import Fixtures
from harness.workspace.setup import Setup
from tests.scale.clusters import repository

SKILL = {
    ".claude/skills/memo/SKILL.md": File(b"Be brief.\n"),
    ".claude/skills/memo/run.py": File(b"pass\n"),
    ".claude/installed-plugins/office/.claude-plugin/plugin.json": File(b"{}"),
    "docs/house [style] *.md": File(b"linked\n"),
}
STEERING = {"AGENTS.md": File(b"Count the sweets: 100% of $them [all].\n")}
INPUT = {
    "a.b": File(b"sorts before a folder a\n"),
    "a/run.sh": File(b"true\n", executable=True),
    "a0": File(bytes(range(256)) * 700),
    "docs/r\u00e9sum\u00e9.txt": File(b""),
    ":odd": File(b"a colon\n"),
}
OWN_REPOSITORY = "git init -q && git add -A && git -c user.name=A -c user.email=a@example.com commit -qm own"


@pytest.fixture
def workspace(lab):
    """Builds a setup, and gives a function that runs a command in it and returns what that printed."""
    temp_dirs = TempDirs(lab.root)
    fixtures = Fixtures(lab.root, lab.folder / "cache", temp_dirs)

    def build(fixture=None, files=SKILL, steering=STEERING, git=True):
        def shell(command):
            done = subprocess.run(
                command, shell=True, cwd=folder, env=lab.env, capture_output=True, text=True
            )
            assert (done.returncode, done.stderr) == (0, ""), done
            return done.stdout.strip()

        (folder := lab.folder / f"place {len(list(lab.folder.iterdir()))}").mkdir()
        template = fixtures.prepared(fixture)
        shell.watch = Watch(folder, template, Setup(fixture, files, steering, git).build(folder, template))
        return shell

    yield build
    temp_dirs.close()


def test_the_commit_is_the_one_that_git_would_make_of_the_input_in_every_condition(workspace):
    fixture = Fixture("f", files=INPUT)
    treatment, baseline = workspace(fixture), workspace(fixture, {}, {})
    assert treatment("git fsck --strict --full; git diff-index HEAD; git status --porcelain") == ""
    assert treatment.watch.left(str, bytes) == ([], None)  # git had no cause to write its index again
    # Agents' stored commits name it as their parent, so it must never change.
    assert (
        treatment("git rev-parse HEAD")
        == baseline("git rev-parse HEAD")
        == "6942d86136460af1b1d4d88c2ba6ca7485a5c5d6"
    )
    tree = baseline("git rev-parse HEAD^{tree}")
    assert baseline("rm -rf .git; git init -qb main; git add -A; git write-tree") == tree


def test_without_input_there_is_still_a_commit_and_an_agent_can_add_one(workspace, lab):
    (lab.folder / "home/.gitconfig").write_text("[commit]\ngpgsign = true\n[user]\nname = Private\n")
    shell = workspace()
    assert shell("git fsck --strict; git log --format=%s; git status --porcelain") == "Initial commit"
    shell("mkdir .claude/skills/memo/__pycache__; touch .claude/skills/memo/__pycache__/run.pyc")
    shell("touch .claude/installed-plugins/office/state docs/new.md .claude/settings.json")
    shell("cd docs; git add -A; git commit -qm work; git clean -fdq ..")
    assert shell("git show --format=%an --name-only").split() == [
        "Developer",
        ".claude/settings.json",
        "docs/new.md",
    ]
    assert shell("cat .claude/skills/memo/SKILL.md") == "Be brief."


def test_what_the_fixture_ignores_or_installs_is_not_committed(workspace):
    files = {".gitignore": File(b".env\n"), ".env": File(b"A=1\n"), "lock": File(b"1\n"), **INPUT}
    shell = workspace(
        Fixture("f", install="mkdir node_modules; echo $$ | tee node_modules/x > lock", files=files)
    )
    assert shell("git ls-files .env .gitignore ./:odd").split() == [".gitignore", ":odd"]
    assert shell("git status --porcelain; git show HEAD:lock") == "M lock\n1"


@pytest.mark.parametrize(
    ("install", "original"), [("", b"Use tabs.\n"), (OWN_REPOSITORY, b"Use tabs.\n"), ("", b"Use tabs.")]
)
def test_git_sees_the_agents_edit_of_a_steered_file_and_not_the_steering(workspace, install, original):
    files = {"AGENTS.md": File(original), ".claude/skills/memo/SKILL.md": File(b"An older one.\n")}
    shell = workspace(Fixture("f", install=install, files=files))
    assert shell("git diff-index HEAD; git status --porcelain; git diff; git add -A; git diff --cached") == ""
    assert "sweets" in shell("cat AGENTS.md")
    shell("echo Use lint. >> AGENTS.md; git commit -qam edit")
    assert shell("git show HEAD:AGENTS.md") == original.decode() + "Use lint."
    assert shell("git show HEAD:.claude/skills/memo/SKILL.md") == "An older one."


def test_a_skill_that_is_installed_through_a_link_is_hidden_too(workspace):
    install = f"mkdir .claude kept; touch kept/x; ln -s ../kept .claude/skills; {OWN_REPOSITORY}"
    shell = workspace(Fixture("f", install=install))
    assert shell("git status --porcelain; ls kept/memo/SKILL.md") == "kept/memo/SKILL.md"


def test_a_clone_keeps_its_history_and_the_top_is_clean(workspace, lab):
    fixture = Fixture("f", "upstream", repository(lab, lab.root / "upstream"))
    shell = workspace(fixture, SKILL | {"project/linked.md": File(b"ours")})
    assert shell("git status --porcelain; git -C project status --porcelain") == ""
    shell("cd project; echo fixed > code.txt; git add -A; git commit -qm mine")
    assert shell("git -C project log --format=%an:%s --name-only -1").split() == [
        "Developer:mine",
        "code.txt",
    ]


def test_an_agent_commits_in_a_clone_and_a_check_sees_that(lab):
    fixture = {"repo": "upstream", "commit": repository(lab, lab.root / "upstream")}
    lab.write("fixtures/old.yaml", json.dumps(fixture))
    lab.hook("agent", "cd project; echo fixed > code.txt; git commit -qam mine; git gc -q")
    checks = [{"run": 'cd project; git fsck && test "$(git log --format=%s)" = "$(printf "mine\\nbug")"'}]
    lab.define(
        fixture="old",
        tasks=[{"input": "Fix it.", "checks": checks}],
        conditions=None,
        skill="one",
        delta_threshold=None,
    )
    lab.run("--trials", 1)
    assert lab.row()["score"] == 5
