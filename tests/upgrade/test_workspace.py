"""Trials that the release stored are rebuilt as their agents left them."""

import json
import shutil

import pytest

from tests.stored import stand_ins
from tests.support import SCRIPTS

pytestmark = pytest.mark.slow
FILES = {"src/deep/a.c": "a", "emptied/b": "b", "kept/c": "c", "kept/d": "d"}


@pytest.mark.parametrize("install", ["", "pwd > where"])
def test_a_new_check_sees_an_old_trials_moves_for_free(old_lab, install):
    lab = old_lab
    lab.write("fixtures/code.yaml", json.dumps({"files": FILES, "install": install}))
    lab.hook("agent", "mv src lib; rm emptied/b kept/c")

    def define(*checks):
        tasks = [{"input": "Move it.", "checks": list(checks)}]
        lab.define(fixture="code", tasks=tasks, conditions=None, skill="one", delta_threshold=None)

    define({"file": {"path": "lib/deep/a.c"}})
    assert lab.run("--trials", 1).paid == (1, 0)
    lab.scripts = SCRIPTS
    run = "test ! -e src && test -d emptied && test -f lib/deep/a.c && test $(ls kept) = d && test ! -e .git"
    define({"run": run}, {"file": {"path": "src", "exists": False}}, {"file": {"path": "emptied"}})
    assert lab.run("--trials", 1).paid == (0, 0)
    assert lab.row()["score"] == 5


def test_an_old_trials_repository_has_only_the_agents_commit(old_lab):
    lab = old_lab
    stand_ins.install(lab, "opencode")
    commit = "echo a > a; git add a; git -c user.name=A -c user.email=a@example.com commit -qm mine"
    program = lab.folder / "bin/opencode"
    program.write_text(program.read_text().replace("*) role=agent", f"*) {commit}; role=agent"))
    lab.configure(adapter="opencode", model="some/model")
    look = 'test "$(git log --format=%s)" = mine && git status --porcelain | grep -q "^?? [.]"'
    tasks = [{"input": "Commit.", "checks": [{"run": look}]}]
    lab.define(tasks=tasks, conditions=None, skill="one", delta_threshold=None)
    lab.run("--trials", 1)
    lab.scripts, tasks[0]["checks"] = SCRIPTS, [{"run": f"git fsck && {look}"}]
    lab.define(tasks=tasks, conditions=None, skill="one", delta_threshold=None)
    assert lab.run("--trials", 1).paid == (0, 0)
    assert lab.row()["score"] == 5


def test_an_install_that_the_release_prepared_equals_a_new_one(old_lab):
    lab = old_lab
    lab.write("fixtures/tool.yaml", json.dumps({"install": "pwd > where; echo 1 > version"}))
    lab.define(fixture="tool")
    lab.run("--trials", 1)
    lab.scripts = SCRIPTS
    lab.run("--trials", 2)
    shutil.rmtree(lab.results / ".cache")
    lab.run("--trials", 3)
    heads = [json.loads(path.read_text())["head"] for path in lab.records("trials")]
    installed = [head["installed"] for head in heads if head["number"] > 1]
    assert len(installed) == 4 and len(set(installed)) == 1
