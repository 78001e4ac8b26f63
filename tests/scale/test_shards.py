"""`--shard I/N` through the real command."""

import shutil

import pytest

from tests.scale.clusters import measured
from tests.support import Lab


def machine(folder):
    """A checkout of one suite: 6 + 12 + 2 trials, and a definition that shares the first one's."""
    folder.mkdir()
    lab = Lab(folder)
    lab.define("one")
    lab.define("two", tasks=2)
    lab.define("three", trials=1)
    conditions = {"with-skill": {"skills": ["one"]}, "baseline": {"skills": []}}
    lab.define("same", tasks=[{"input": "Do one 0.", "criteria": "Is brief."}], conditions=conditions)
    lab.panel(a="claude-x", b="gpt-x")
    return lab


def trials(lab):
    return {path.name for path in lab.records("trials")}


@pytest.mark.slow
def test_shards_are_even_disjoint_and_stable_and_merge_into_a_whole_run(tmp_path):
    whole, copied, imported, *shards = (machine(tmp_path / str(number)) for number in range(6))
    everything = whole.run("-n", 2).paid
    paid = [lab.run("--shard", f"{number}/3").paid for number, lab in enumerate(shards, 1)]
    assert [agent for agent, _ in paid] == [7, 7, 6]
    assert tuple(map(sum, zip(*paid, strict=True))) == everything == (20, 52)
    assert sorted(name for lab in shards for name in trials(lab)) == sorted(trials(whole))
    assert {row["status"] for lab in shards for row in lab.rows().values()} == {"SKIP"}
    assert [lab.latest.name.partition("Z")[2] for lab in shards] == ["", "-2", "-3"]  # even within one second

    # Neither what the store holds, nor a definition's place, nor -n moves a trial to another shard.
    shutil.copytree(shards[0].results / "store", copied.results / "store")
    (copied.root / "definitions/two.yaml").rename(copied.root / "definitions/a-first.yaml")
    assert copied.run("--shard", "2/3", "-n", 2).paid == paid[1]
    assert trials(copied) == trials(shards[0]) | trials(shards[1])
    (copied.root / "definitions/a-first.yaml").rename(copied.root / "definitions/two.yaml")

    for lab in shards:
        shutil.copytree(lab.results / "store", copied.results / "store", dirs_exist_ok=True)
        lab.run("export", "results/latest", bundle := lab.folder / "shard.bundle")
        imported.run("import", bundle)
    for lab in (copied, imported):
        last = lab.run()
        assert (last.paid, last.probes) == ((0, 0), 0)
        assert measured(lab.rows()) == measured(whole.rows())


@pytest.mark.slow
def test_a_shard_without_trials_is_no_error_and_one_that_failed_is(lab):
    lab.define(trials=1)
    assert lab.run("--shard", "3/3").paid == (0, 0)
    lab.hook("agent", "exit 1")
    lab.run("--shard", "1/3", code=2)
    assert lab.row()["status"] == "ERROR"
    for wrong in (["4/3"], ["0/3"], ["1/2", "--adaptive"]):
        lab.run("--shard", *wrong, code=3)


def test_a_shard_whose_judges_were_not_paid_for_does_not_exit_0(lab):
    lab.define(trials=1)
    lab.run("--shard", "1/2", "--max-calls", 1, code=2)
    lab.hook("probe", "exit 1")
    lab.run("--shard", "2/2", code=2)


def test_a_shard_that_runs_again_after_an_edit_exports_and_keeps_its_new_trials(lab):
    lab.panel(a="claude-x")
    lab.define(trials=2)
    folders = []
    for description, paid in (
        ("First.", (2, 2)),
        ("Second.", (1, 1)),
        ("Second.", (0, 0)),
        ("First.", (0, 0)),
    ):
        lab.skill("one", description)
        assert lab.run("--shard", "1/2").paid == paid
        folders.append(lab.latest)
    assert folders[1] == folders[2] and len(set(folders)) == 3
    lab.run("gc", "--yes")
    lab.skill("one", "Second.")
    assert lab.run("--shard", "1/2").paid == (0, 0)
