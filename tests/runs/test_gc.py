import shutil
import subprocess

import pytest

from tests.runs.earlier_runs import LOADS_ON_YES, small
from tests.runs.free import free
from tests.support import wait_for

pytestmark = pytest.mark.slow


def files(lab):
    return {path for path in lab.results.rglob("*") if path.is_file() and ".cache" not in path.parts}


def counts(outcome):
    return {kind: found["count"] for kind, found in outcome.json["kinds"].items() if found["count"]}


def forget_runs(lab):
    for folder in lab.run_folders():
        shutil.rmtree(folder)


def test_it_frees_only_what_neither_the_tree_nor_a_kept_run_needs(lab):
    lab.write("fixtures/app.yaml", "install: echo first > made.txt\n")
    lab.define(trials=1, fixture="app", checks=[{"run": "true"}])
    lab.run()
    [old] = lab.run_folders()
    lab.write("fixtures/app.yaml", "install: echo second > made.txt\n")
    lab.run("--trials", "2")
    lab.run()
    assert counts(free(lab, "gc", "--json")) == {}
    for name in ("trials/ab/cd.json.0123.tmp", "damaged/old.json", "trials/README"):
        lab.write(f"results/store/{name}", "x")
    before = files(lab)
    assert "--yes" in free(lab, "gc", "--keep", "1").out
    assert files(lab) == before
    assert counts(free(lab, "gc", "--keep", "1", "--yes", "--json")) == {
        "runs": 2,
        "trials": 2,
        "judgments": 6,
        "checks": 2,
        "blobs": 2,
        "fixtures": 1,
        "damaged": 1,
        "temporary": 1,
    }
    assert not old.exists()
    assert (lab.results / "store/trials/README").exists()
    lab.define(trials=2, fixture="app", checks=[{"run": "grep second made.txt"}])
    assert lab.run().paid == (0, 0)


def test_broken_and_skipped_definitions_and_other_models_keep_their_trials(lab):
    lab.adapter("other", command=["sh", "{root}/agent.sh", "other"])
    task = [{"input": "Say 'hi'\nto all.", "criteria": "Good."}]
    lab.define("a-first", task, trials=1)
    broken = lab.define("broken", task, trials=1)  # its baseline is filed under a-first
    lab.define("elsewhere", trials=1, adapters=["other"])
    everything = ("--adapter", "other", "--model", "big")
    assert lab.run(*everything).paid[0] == 5
    forget_runs(lab)
    lab.define("a-first", trials=1)
    text = broken.read_text()
    broken.write_text(text + "oops: [\n")
    assert free(lab, "gc", "--yes", "--json").json["unknown"] == ["broken"]
    broken.write_text(text)
    assert counts(free(lab, "gc", "--yes", "--json"))["trials"] == 1
    assert lab.run("eval:broken", "eval:elsewhere", *everything).paid == (0, 0)


def test_every_tool_version_that_counts_stays(lab):
    lab.define(trials=1)
    for version in ("1.0.0", "1.1.0"):
        lab.versioned(version)
        lab.run()
    forget_runs(lab)
    lab.versioned("2.0.0")  # not run yet, so the newest recorded one stays too
    assert counts(free(lab, "gc", "--json"))["trials"] == 2
    lab.configure(tool_version="any")
    assert counts(free(lab, "gc", "--json")) == {}


def test_hangs_in_force_ingested_traces_and_pins_stay_and_superseded_failures_go(lab):
    lab.write("repo/a.txt", "a")
    who = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for words in (["init", "-qb", "main"], ["add", "."], [*who, "commit", "-qm", "m"]):
        subprocess.run(["git", *words], cwd=lab.root / "repo", env=lab.env, check=True)
    lab.write("fixtures/app.yaml", "repo: repo\ncommit: main\n")
    lab.use_clock()
    lab.define(trials=1, fixture="app")
    lab.hook("agent", '[ "$skilled" ] && hang; exit 1')
    lab.run("-n", 1, code=2)
    lab.hook("agent", '[ "$skilled" ] && hang')
    lab.run("-n", 1, code=2)
    lab.write("trace.jsonl", '{"type":"prompt","text":"Other."}\n{"type":"message","text":"Done."}\n')
    lab.run("ingest", "trace.jsonl", code=None)
    forget_runs(lab)
    shutil.rmtree(lab.root / "repo")
    assert "failures" in counts(free(lab, "gc", "--yes", "--json"))
    assert [len(lab.records(kind)) for kind in ("failures", "ingested", "pins", "trials")] == [2, 1, 1, 1]
    assert lab.run(code=2).paid == (0, 0)


def test_named_and_old_folders_stay_with_their_rejudges(lab):
    lab.define(trials=1)
    lab.run()
    lab.latest.rename(lab.results / "baseline")
    row = '{"id":"one","name":"one","adapter":"mine","status":"PASS","task_scores":[%s]}\n'
    old = "2020-01-01T00-00-00Z"
    lab.write(f"results/{old}/scores.jsonl", row % '{"task":0,"condition":"with-skill","scores":[5]}')
    lab.write(f"results/{old}/outputs/one-with-skill-task0-trial1.txt", "GOOD, long ago\n")
    assert lab.run("--judge-only", old).paid == (0, 3)
    lab.run("--epoch", "b")
    lab.configure(epoch="b")
    assert counts(free(lab, "gc", "--keep", "1", "--yes", "--json")) == {}
    shutil.rmtree(lab.results / old)
    freed = counts(free(lab, "gc", "--json"))
    assert freed == {"judgments": 3}


def test_nothing_is_deleted_beside_a_run(lab):
    assert "nothing to free" in free(lab, "gc", "--yes").out
    assert not (lab.results / "store").exists()
    lab.define(trials=1)
    litter = lab.write("results/store/damaged/old.json", "x")
    lab.hook("agent", 'until [ -f "$LAB/go" ]; do sleep 0.05; done')
    with lab.start() as suite:
        try:
            wait_for(lambda: lab.calls()["agent"] and lab.calls()["judge-probe"] == 3)
            assert "in progress" in free(lab, "gc", "--yes", code=2).err
        finally:
            (lab.folder / "go").touch()
        assert suite.wait() == 0
    assert litter.exists()


def test_what_collisions_and_agreement_paid_for_stays_and_so_does_a_persons_sheet(lab):
    lab.events()
    small(lab, "one", "two")
    lab.activation("one", ["yes, load it"], ["no"])
    lab.hook("agent", LOADS_ON_YES)
    lab.run()
    assert (lab.run("collisions").paid, lab.run("agreement", "--repeat", 2).paid) == ((1, 0), (0, 2))
    free(lab, "agreement", "--sample", 2)
    scored = lab.latest
    lab.run("eval:two")
    assert counts(free(lab, "gc", "--keep", "1", "--yes", "--json")) == {}
    assert (scored / "sample.csv").exists()
    forget_runs(lab)
    assert counts(free(lab, "gc", "--yes", "--json")) == {}
    assert lab.run().paid == lab.run("collisions").paid == lab.run("agreement", "--repeat", 2).paid == (0, 0)
