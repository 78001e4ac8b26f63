"""Edits and transports that leave a call's input as it was buy nothing."""

import shutil

import pytest

from tests.against.repositories import commit, git

pytestmark = pytest.mark.slow


def steered(lab):
    lab.write("fixtures/steering/rule.md", "Be brief.")
    lab.write("lib/tool.sh", "true\n")
    lab.adapter(inputs=["lib"])
    conditions = {"with-skill": {"skills": ["one"], "steering": ["rule.md"]}}
    lab.define(trials=1, conditions=conditions)
    return conditions


def test_a_final_newline_a_file_managers_litter_and_hiding_calls_that_nobody_made(lab):
    conditions = steered(lab)
    assert lab.run().paid == (1, 3)
    lab.write("fixtures/steering/rule.md", "Be brief.\n")
    lab.write("lib/.DS_Store", b"\0")
    lab.define(trials=1, conditions=conditions, log_analysis={"include_in_judge": False})
    done = lab.run()
    assert done.paid == (0, 0) and "warning" not in done.text


def test_a_store_in_git_survives_line_ends_and_two_shards_merge(lab):
    lab.define(trials=2, checks=[{"run": "grep -q b out.txt"}])
    lab.hook("agent", r"printf 'a\r\nb\n' > out.txt")
    git(lab, "init", "-qb", "main")
    commit(lab)
    git(lab, "config", "core.autocrlf", "true")
    for number in (1, 2):
        git(lab, "checkout", "-qb", f"shard{number}", "main")
        lab.run("--shard", f"{number}/2")
        git(lab, "add", "results/store")
        git(lab, "commit", "-qm", "Shard")
        shutil.rmtree(lab.results)
    git(lab, "checkout", "-q", "--", "results")
    git(lab, "merge", "-qm", "Merge", "shard1")
    assert lab.run().paid == (0, 0)


def test_a_shard_that_cannot_resolve_a_fixture_keeps_the_deal(lab):
    (source := lab.folder / "source").mkdir()
    git(lab, "init", "-qb", "main", cwd=source)
    git(lab, "commit", "-q", "--allow-empty", "-m", "Begin", cwd=source)
    lab.write("fixtures/repo.yaml", "{repo: ../source, commit: main}")
    lab.panel(a="claude-x")
    lab.define("one", tasks=4)
    lab.define("two", fixture="repo", trials=4)
    source.rename(lab.folder / "away")
    first = lab.run("--shard", "1/2", code=2).paid[0]
    lab.results.rename(lab.folder / "first")
    (lab.folder / "away").rename(source)
    second = lab.run("--shard", "2/2").paid[0]
    shutil.copytree(lab.folder / "first/store", lab.results / "store", dirs_exist_ok=True)
    assert lab.run("eval:one").paid == (0, 0) and first + second + lab.run().paid[0] == 32
