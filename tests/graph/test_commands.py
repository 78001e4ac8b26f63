"""Selections, bad input, output, and doit's own ways."""

import os
import re
import subprocess
import sys

import pytest

from harness.runs.folder import find_run
from harness.runs.writing import writer
from tests.support import shared


@pytest.mark.slow
def test_selections(lab):
    lab.with_doit()
    lab.define("foo", tags=["fast"], name="The Foo")
    lab.define("foo2", tags=["slow"])
    lab.define("bar", tags=["fast"])
    lab.activation("foo", ["yes"], ["no"])
    lab.write("definitions/retired/old.yaml", "id: old\nskill: foo\ninput: Hi.\ncriteria: Fine.\n")
    lab.write("definitions/retired/older.yaml", "id: older\nskill: gone\nmode: multi-turn\nturns: []\n")

    def selected(*args):
        return {line["id"] for line in lab.doit("list", "--json", *args).json["definitions"]}

    assert selected() == {"foo", "foo2", "bar", "activation-foo"}
    assert selected("eval:foo*", "eval:foo", "eval:bar") == {"foo", "foo2", "bar"}
    assert selected("activation") == {"activation-foo"}
    assert selected("--definition", "The Foo", "--definition", "old") == {"foo", "old"}
    assert selected("eval", "--tag", "fast") == {"foo", "bar"}
    for args, words in [
        (["eval:zzz*"], "matches no definition"),
        (["--definition", "fooo"], 'Did you mean "foo"?'),
        (["foo"], 'Did you mean "eval:foo"?'),
        (["activation", "--tag", "fast"], "matches no active definition"),
        (["--trials", "0"], "whole number"),
        (["--adapter", "codx"], 'Did you mean "codex"?'),
        (["--nonsense"], "unrecognized"),
        (["-a"], "--epoch"),
        (["forget"], "gc"),
    ]:
        assert words in lab.doit(*args, code=3).err
    assert not lab.results.exists()


def test_broken_definitions_are_named_and_the_rest_run(lab):
    lab.define("good", trials=1)
    task = "tasks:\n  - input: Hi.\n    criteria: Fine.\n"
    broken = {
        "typo": (
            f"id: typo\n{task}treshold: 4\n",
            'typo.yaml:5: unknown key "treshold". Did you mean "threshold"?',
        ),
        "syntax": ("id: syntax\ntasks:\n  - input: a: b\n", "syntax.yaml:3: not valid YAML"),
        "skill": (f"id: skill\nskill: goood\n{task}", 'skill.yaml:2: no skill "goood"'),
        "steer": (
            f"id: steer\nconditions:\n  a:\n    steering: [x.md]\n{task}",
            'steer.yaml:4: no steering file "x.md"',
        ),
        "fix": (f"id: fix\n{task}    fixture: nope\n", 'fix.yaml:5: no fixture "nope"'),
        "bare": ("id: bare\ntasks:\n  - input: Hi.\n", "bare.yaml:3: task 0 has nothing to grade"),
        "twin": (
            f"\nid: twin\n{task}",
            'twin.yaml:2: duplicate id "twin", also at definitions/retired/was.yaml:1',
        ),
    }
    for name, (content, _) in broken.items():
        lab.write(f"definitions/{name}.yaml", content)
    lab.write("definitions/retired/was.yaml", f"id: twin\n{task}")
    dry, outcome = lab.run("--dry-run", code=2), lab.run(code=2)
    assert outcome.paid == (2, 6)
    rows = lab.rows()
    assert rows.pop("good")["status"] == "PASS"
    for name, (_, words) in broken.items():
        assert rows[name]["status"] == "ERROR"
        assert words in rows[name]["reason"]
        assert words in outcome.out
        assert words in dry.out
    lab.configure(trails=3)
    assert re.search(
        r'eval-harness.toml:\d+: unknown key "trails". Did you mean "trials"', lab.run(code=3).err
    )


def test_a_dry_run_hashes_starts_and_writes_nothing(lab):
    lab.define()
    lab.versioned("1.0")
    before = sorted(lab.folder.rglob("*"))
    guard = (
        "import subprocess, harness.hashing; subprocess.Popen.__init__ = harness.hashing.blake3 = None\n"
        "from harness.cli.main import main; main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", guard, "--dry-run"], cwd=lab.root, env=lab.env, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "1 task x 2 conditions x 3 trials" in done.stdout
    assert sorted(lab.folder.rglob("*")) == before


def test_list_and_info_say_what_is_stale_and_why(lab):
    lab.with_doit()
    lab.define(trials=1)
    assert "eval:one  NEW  2 agent, 6 judge calls" in lab.doit("list").out
    lab.doit("--epoch", "", "--model", "a=b")
    assert ":a=b:" in lab.row()["env_id"]
    lab.configure(model="a=b")
    assert "CURRENT  0 agent, 0 judge" in lab.doit("list").out
    lab.write("fixtures/skills/one/references/notes.md", "note B\n")
    lab.write("judge.txt", "{{OUTPUT}}")
    lab.configure(judge_template="judge.txt")
    listed = lab.doit("list").out
    assert "SKILL-DRIFT JUDGE-DRIFT  1 agent, 6 judge calls  one/references/notes.md changed" in listed
    assert "Going by stored calls" in listed
    graph = lab.doit("list", "--all", "--status").out
    assert "R trial:one/with-skill/task0/trial1" in graph
    assert "U trial:one/baseline/task0/trial1" in graph
    info = lab.doit("info", "trial:one/with-skill/task0/trial1", code=1).out
    assert re.search(r"skill_hash changed, to \w{12}: one/references/notes.md changed", info)


OWN_TASKS = """
def task_build():
    return {"actions": ["echo built >> fixtures/skills/one/references/notes.md"]}

def task_ship():
    return {"actions": ["echo Shipping; touch shipped"], "task_dep": ["build", "eval:one"], "verbosity": 2}

def task_other():
    return {"actions": ["touch other"], "task_dep": ["eval:other"]}
"""


@pytest.mark.slow
def test_a_users_task_waits_for_a_passing_verdict_on_what_was_built(lab):
    lab.with_doit()
    dodo = lab.write("dodo.py", (lab.root / "dodo.py").read_text() + OWN_TASKS)
    lab.define(trials=1, threshold=5.5)
    lab.define("other")
    failed = lab.doit("ship", code=1)
    assert failed.paid == (2, 6)
    assert "FAIL: avg 5.00 < threshold 5.5" in failed.text
    lab.define(trials=1)
    lab.doit("ship", "--shard", "1/2", "--epoch", "half", code=2)
    assert not (lab.root / "shipped").exists()
    assert lab.run("ship", "--json").json["rows"][0]["status"] == "PASS"
    assert (lab.root / "shipped").exists()
    assert "CURRENT" in lab.doit("list", "eval:one").out
    assert lab.doit("build").paid == (0, 0)
    assert (lab.root / "fixtures/skills/one/references/notes.md").read_text().count("built") == 4
    dodo.write_text(dodo.read_text().replace("verbosity", "verbose"))
    assert "dodo.py: InvalidTask" in lab.doit("list", code=3).err


def test_run_folders(lab):
    lab.define("one", trials=1, name="first/../one")
    lab.define("two", trials=1)
    outcome = lab.run("--json", cwd=lab.root / "definitions")
    assert outcome.json["rows"] == lab.lines("scores.jsonl")
    assert outcome.json["calls"]["made"] == {"agent": 4, "judge": 12}
    assert "\x1b" not in outcome.text
    assert (lab.latest / "outputs/two-with-skill-task0-trial1.txt").read_text() == "GOOD answer\n"
    assert len(list((lab.latest / "outputs").iterdir())) == 4
    assert (lab.latest / "definitions/two.yaml").read_text() == (
        lab.root / "definitions/two.yaml"
    ).read_text()
    (lab.latest / "outputs/two-with-skill-task0-trial1.txt").write_text("edited")
    assert "Calls made: 0 agent, 0 judge. Calls reused: 4 agent, 12 judge." in lab.run().out
    assert len(lab.run_folders()) == 1
    lab.run("eval:two")
    assert (len(lab.run_folders()), list(lab.rows())) == (2, ["two"])
    assert (lab.latest / "outputs/two-with-skill-task0-trial1.txt").read_text() == "GOOD answer\n"


def test_latest_works_without_links(lab, monkeypatch):
    def refuse(*_, **__):
        raise OSError("no privilege")

    lab.define(trials=1)
    lab.run()
    run = lab.latest
    monkeypatch.setattr(os, "symlink", refuse)
    writer.point_latest(run)
    assert not (lab.results / "latest").is_symlink()
    assert lab.row()["status"] == "PASS"
    assert find_run(lab.results, None).path == run
    lab.run()
    assert len(lab.run_folders()) == 1
    lab.run("--trials", 2)
    assert lab.row()["trials"] == 2


def test_a_terminal_gets_a_progress_bar_and_each_verdict_as_it_lands(lab):
    lab.define("one", trials=1)
    lab.define("two", trials=1)
    lab.hook("agent", 'case $prompt in *two*) until [ -f "$LAB/go" ]; do sleep 0.05; done ;; esac')
    leader, terminal = os.openpty()
    screen = b""
    with lab.start(stdout=terminal, stderr=terminal, env={"TERM": "xterm"}) as process:
        os.close(terminal)
        while b"Run folder" not in screen:
            screen += os.read(leader, 4096)
            if b"one: with-skill=5.00" in screen:
                (lab.folder / "go").touch()
    assert process.returncode == 0
    assert re.search(rb"/16.*calls,.*left", screen)


def test_an_unchanged_run_imports_nothing_heavy(lab):
    lab.define(trials=1)
    lab.run()
    for command in ("run", "list"):
        imported = lab.run(command, env={"PYTHONPROFILEIMPORTTIME": "1"}).err
        assert re.search(r"\| +blake3\n", imported)
        assert not re.findall(r"\| +(rich|httpx|jinja2|numpy|scipy|psutil)\n", imported)


@pytest.mark.slow
def test_the_bash_harnesss_suite_runs_unchanged(lab):
    lab.use_shared_suite()
    lab.events()
    assert "frontier-work" in lab.run("--dry-run", code=2).out
    assert lab.run("run", "-n", 4, "eval", code=1).paid == (556, 1668)
    rows = lab.rows()
    statuses = [row["status"] for row in rows.values()]
    assert (len(rows), statuses.count("SKIP"), statuses.count("ERROR")) == (42, 3, 1)
    assert 'no skill "frontier-work"' in rows["dispatch-codex-review-effectiveness"]["reason"]
    [old] = shared("suites/crew-research/tools/evals/results").glob("2*")
    lab.assert_keeps_the_fields_of(old)

    offered = "$(grep -sL '^user-invocable: false' .agents/skills/*/SKILL.md | cut -d/ -f3)"
    lab.hook("agent", f"""echo '{{"type":"skill_load","skill":"'"{offered}"'"}}'""")
    assert lab.run("-n", 4, "activation", code=1).paid == (241, 0)
    lines = lab.lines("activation.jsonl")
    assert (len(lines), len({line["skill"] for line in lines})) == (241, 24)
    assert {line["result"] for line in lines} == {"TP", "FP"}


def test_a_users_task_gets_its_options_beside_one_that_needs_a_verdict(lab):
    lab.with_doit()
    lab.define(trials=1)
    tasks = """
def task_greet():
    return {"actions": ["echo %(who)s >> log"], "params": [{"name": "who", "long": "who", "default": "nobody"}]}
def task_ship():
    return {"actions": ["echo shipped >> log"], "task_dep": ["eval:one"]}
"""
    lab.write("dodo.py", (lab.root / "dodo.py").read_text() + tasks)
    assert 'name "ship" before "greet"' in lab.doit("greet", "--who", "me", "ship", code=3).err
    lab.doit("ship", "greet", "--who", "me")
    assert (lab.root / "log").read_text().split() == ["me", "shipped"]
