"""What each edit may cost."""

import os
import shutil
import subprocess

import pytest
import yaml

from tests.runs.free import free
from tests.support import PANEL


def edit(path, change):
    data = yaml.safe_load(path.read_text())
    change(data)
    path.write_text(yaml.safe_dump(data, sort_keys=False))


@pytest.mark.parametrize(
    ("engine", "definitions"),
    [
        ("ours", 2),
        pytest.param("ours", 10, marks=pytest.mark.slow),
        pytest.param("whole graph", 10, marks=pytest.mark.slow),
        pytest.param("stock doit", 10, marks=pytest.mark.slow),
    ],
)
def test_the_cost_table(lab, engine, definitions):
    """Under the stock doit there is no plan of ours at all: its up-to-date checks alone decide."""
    files = [lab.define(f"d{n}", tasks=3) for n in range(definitions)]
    lab.with_doit()
    if engine == "stock doit":
        (lab.root / "pyproject.toml").unlink()

    def run():
        workers = 0 if engine == "stock doit" else 4  # its reporter loses lines that threads print at once
        outcome = lab.doit("-n", workers, *(["--whole-graph"] if engine == "whole graph" else []))
        if engine == "stock doit":
            executed = [
                line.split()[1].split(":")[0] for line in outcome.out.splitlines() if line.startswith(".  ")
            ]
            assert (executed.count("trial"), executed.count("judgment")) == outcome.paid
        return outcome

    first = run()
    assert (first.paid, first.probes) == ((18 * definitions, 54 * definitions), 4)

    lab.root = lab.root.rename(lab.folder / "movéd here")
    files = [lab.root / "definitions" / file.name for file in files]
    again = run()
    assert (again.paid, again.probes) == ((0, 0), 0)

    notes = lab.root / "fixtures/skills/d0/references/notes.md"
    before = notes.stat()
    notes.write_text("note B\n")
    os.utime(notes, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run().paid == (9, 27)
    notes.write_text("note A\n")
    assert run().paid == (0, 0)

    edit(files[1], lambda data: data["tasks"][1].update(criteria="Is kind."))
    assert run().paid == (0, 18)

    edit(files[0], lambda data: data.update(threshold=3.5, name="renamed", tasks=data["tasks"][::-1]))
    edit(files[1], lambda data: data.update(conditions={"on": {"skills": ["d1"]}, "off": {}}))
    files[-1].write_bytes(b"# a comment\r\n" + files[-1].read_bytes().replace(b"\n", b"\r\n"))
    assert run().paid == (0, 0)

    lab.panel(**PANEL, d="glm-x")
    assert run().paid == (0, 18 * definitions)
    lab.configure(trials=5)
    assert run().paid == (12 * definitions, 48 * definitions)


def test_the_key_holds_all_that_the_agent_can_see(lab):
    lab.panel(a="claude-x")
    lab.versioned("1.0.0")
    lab.adapter(inputs=["lib/*.sh"])
    lab.write("lib/extra.sh", "one")
    lab.write("fixtures/steering/rule.md", "Be brief.")
    lab.write("fixtures/repo.yaml", "files: {a.txt: one}")
    conditions = {"with-skill": {"skills": ["one"], "steering": ["rule.md"]}, "baseline": {}}
    lab.define(trials=1, fixture="repo", conditions=conditions)
    assert lab.run().paid == (2, 2)
    script = lab.root / "fixtures/skills/one/references/notes.md"
    edits = [
        (lambda: script.chmod(0o755), 1),
        (lambda: script.rename(script.with_name("other.md")), 1),
        (lambda: lab.write("fixtures/steering/rule.md", "Be long."), 1),
        (lambda: lab.write("fixtures/repo.yaml", "files: {a.txt: two}"), 2),
        (lambda: lab.write("lib/extra.sh", "two"), 2),
        (lambda: lab.write("agent.sh", (lab.root / "agent.sh").read_text() + "# edited\n"), 2),
        (lambda: lab.adapter(args=["--mcp", "x"]), 2),
        (lambda: lab.versioned("1.0.1"), 2),
        (lambda: lab.configure(model="big"), 2),
        (lambda: lab.configure(epoch="2"), 2),
    ]
    for change, trials in edits:
        change()
        assert lab.run().paid == (trials, trials)

    lab.write("fixtures/repo.yaml", "description: new words\nfiles: {a.txt: two}")
    lab.write("fixtures/skills/one/evals/notes.txt", "the answers")
    lab.define(
        trials=1, fixture="repo", conditions=conditions, timeout=7, checks=[{"output": {"contains": "a"}}]
    )
    lab.panel(renamed="claude-x")
    assert lab.run().paid == (0, 0)


def test_a_judgment_has_a_key_of_its_own(lab):
    lab.panel(a="claude-x")
    task = {"input": "Do it.", "criteria": "Good."}
    lab.define(tasks=[task], trials=1)
    lab.run()
    lab.write("judge.txt", "{{CRITERIA}} {{OUTPUT}}")
    for change in (
        lambda: lab.define(tasks=[task | {"ideal": "Perfect."}], trials=1),
        lambda: lab.configure(judge_template="judge.txt"),
        lambda: lab.panel(a="claude-y"),
        lambda: lab.write("judge.sh", (lab.root / "judge.sh").read_text() + "# edited\n"),
    ):
        change()
        assert lab.run().paid == (0, 2)

    judgments = lab.records("judgments")
    shutil.rmtree(lab.results / "store/trials")
    lab.hook("agent", '[ "$skilled" ] && { say "another answer"; exit; }')
    assert lab.run(code=1).paid == (2, 1)  # the baseline said the same again, so its judgment still counts
    assert lab.row()["with_score"] == 2
    assert set(judgments) < set(lab.records("judgments"))


def test_each_trial_is_its_own_call_and_a_small_run_is_no_big_one(lab):
    lab.panel(a="claude-x")
    lab.define()
    lab.hook("agent", "[ $EVAL_TRIAL = 2 ] && skilled=")
    assert lab.run("--trials", 1).paid == (2, 2)
    assert "INCOMPLETE  4 agent, 4 judge" in free(lab, "list").out
    assert lab.run().paid == (4, 4)
    assert lab.row()["task_scores"][0]["scores"] == [5, 2, 5]
    assert lab.run("--trials", 2, code=1).paid == (0, 0)


def test_definitions_share_the_trials_that_they_both_need(lab):
    task = {"input": "Do it.", "criteria": "Good."}
    lab.define("one", [task], trials=1)
    lab.define("two", [task], trials=1)
    lab.define("three", [task | {"criteria": "Other."}], trials=1)
    listed = free(lab, "list", "--json").json
    assert lab.run("-n", 4).paid == (4, 15) == (listed["agent_calls"], listed["judge_calls"])


def test_tool_versions(lab):
    lab.panel(a="claude-x")
    lab.define(trials=1)
    lab.versioned("1.2.3")
    lab.run()
    lab.versioned("1.2.4")
    assert "ENV-DRIFT" in free(lab, "list").out

    leader, terminal = os.openpty()
    os.write(leader, b"n\n")
    with lab.start(stdin=terminal, stderr=terminal) as asked:
        assert asked.wait() == 2
    assert b"now agent 1.2.4, and 2 stored trials are from agent 1.2.3" in os.read(leader, 4096)

    lab.configure(tool_version="minor")
    assert lab.run().paid == (0, 0)
    assert "agent 1.2.3" in lab.row()["env_id"]
    lab.versioned("1.3.0")
    assert lab.run().paid == (2, 2)
    lab.versioned("2.0.0")
    lab.configure(tool_version="any")
    assert lab.run().paid == (0, 0)

    lab.configure(tool_version=None)
    (lab.folder / "bin/sh").unlink()
    assert "newest recorded version (agent 1.3.0) stands in" in lab.run().out


def test_a_fixture_is_cloned_once_and_stays_pinned(lab):
    origin = lab.folder / "origin"
    origin.mkdir()

    def commit(text):
        (origin / "bug.txt").write_text(text)
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.org"]
        for args in (["init", "-qb", "trunk"], ["add", "."], [*identity, "commit", "-qm", text]):
            subprocess.run(["git", *args], cwd=origin, env=lab.env, check=True)

    commit("first")
    fixture = {"repo": str(origin), "commit": "trunk", "files": {"project/extra.txt": "extra"}}
    lab.write(
        "fixtures/app.yaml",
        yaml.safe_dump(fixture | {"install": 'echo install >> "$LAB/calls"; echo made > dep'}),
    )
    lab.panel(a="claude-x")
    lab.define(fixture="app", trials=2)
    lab.hook(
        "agent", 'say "$(cat project/bug.txt project/dep project/extra.txt)"; echo mine > project/bug.txt'
    )
    lab.run("-n", 4)
    assert lab.calls()["install"] == 1
    assert {file.read_text()[:15] for file in (lab.latest / "outputs").iterdir()} == {"firstmade\nextra"}

    commit("second")
    assert lab.run().paid == (0, 0)
    before = lab.row()["def_hash"]
    assert lab.run("--refresh-fixtures").paid == (4, 4)
    assert lab.row()["def_hash"] != before
    assert (lab.latest / "outputs/one-baseline-task0-trial1.txt").read_text().startswith("second")
    shutil.rmtree(origin)
    assert lab.run().paid == (0, 0)
