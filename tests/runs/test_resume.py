import json
import shutil

import pytest

from tests.runs.earlier_runs import (
    LOADS_ON_YES,
    edit,
    empty_store,
    grown,
    small,
    snapshot,
)
from tests.runs.free import free
from tests.support import wait_for


@pytest.mark.slow
def test_a_killed_run_with_a_torn_line_is_resumed_from_its_folder_alone(lab):
    small(lab, "one", "two")
    lab.hook(
        "agent",
        'case $prompt in *two*) touch "$LAB/reached"; until [ -f "$LAB/go" ]; do sleep 0.05; done; exit ;; esac',
    )
    with lab.start("run") as process:
        try:
            wait_for((lab.folder / "reached").exists)
            assert "still being written" in lab.run("--skip-completed", "latest", code=3).err
        finally:
            process.kill()
            (lab.folder / "go").touch()
    folder = lab.latest
    assert list(lab.rows()) == ["one"]
    for name in ("scores.jsonl", "details.jsonl"):
        with open(folder / name, "a") as file:
            file.write('{"id":"two","adapter":"mine","status":"PA')
    lab.hook("agent")
    empty_store(lab)
    before = snapshot(lab.root)
    dry = lab.run("--skip-completed", folder, "--dry-run", "--json").json
    assert [line["id"] for line in dry["definitions"]] == ["two"]
    assert snapshot(lab.root) == before

    before = snapshot(folder)
    resumed = lab.run("--skip-completed", folder.name, "--json")
    assert resumed.paid == (2, 2)
    assert [(row["id"], row["status"]) for row in resumed.json["rows"]] == [("one", "PASS"), ("two", "PASS")]
    assert grown(before, folder) == {"scores.jsonl", "details.jsonl"}
    assert json.loads((folder / "scores.jsonl").read_text().splitlines()[2])["id"] == "two"
    assert (folder / "outputs/two-with-skill-task0-trial1.txt").read_text() == "GOOD answer\n"
    [meta] = [json.loads(path.read_text()) for path in folder.glob("meta-resume-*.json")]
    assert (meta["finished"], meta["summary"]["passed"], meta["rows"]) == (True, 2, [["two", "mine"]])

    before = snapshot(folder)
    assert lab.run("--skip-completed", folder).paid == (0, 0)
    assert grown(before, folder) == set()
    assert len(list(folder.glob("meta-resume-*.json"))) == 2
    assert lab.run_folders() == [folder]


def test_error_rows_are_run_again_and_their_files_are_left_as_they_are(lab):
    small(lab, "one")
    lab.events()
    lab.activation("one", ["yes"], ["no"])
    lab.hook("agent", LOADS_ON_YES + '\n[ "$prompt" = no ] || [ -z "$skilled" ] && exit 1')
    lab.run("run", code=2)
    folder = lab.latest
    assert {row["status"] for row in lab.rows().values()} == {"ERROR"}
    before = snapshot(folder)

    empty_store(lab)
    lab.hook("agent", LOADS_ON_YES + '\n[ "$skilled" ] && { say "GOOD again"; exit; }')
    edit(lab.root / "definitions/one.yaml", "well", "very well")
    lab.run("--skip-completed", folder)
    assert grown(before, folder) == {"scores.jsonl", "details.jsonl", "activation.jsonl"}
    assert [row["status"] for row in lab.lines("scores.jsonl")] == ["ERROR", "ERROR", "PASS", "PASS"]
    assert [line["result"] for line in lab.lines("activation.jsonl")] == ["TP", "TN"]
    [summary] = folder.glob("summary-resume-*.json")
    assert json.loads(summary.read_text())["verdict"] == "PASS"
    [*_, details] = (line for line in lab.lines("details.jsonl") if line["id"] == "one")
    assert (folder / details["trials"][0]["output"]).read_text() == "GOOD again\n"
    assert "very well" in (folder / "definitions/one.2.yaml").read_text()


@pytest.mark.slow
def test_the_exit_code_covers_the_folder_and_each_row_keeps_its_own_flags(lab):
    small(lab, "two")
    lab.define("one", delta_threshold=4)
    lab.define("owed", adapters=["other"])
    lab.adapter("other", **lab.settings["adapters"]["mine"])
    lab.run("eval:one", "eval:owed", "--epoch", "first", code=1)

    resumed = lab.run("--skip-completed", "latest", "--model", "m", code=1)
    assert resumed.paid == (2, 2)
    assert "was run with --epoch first" in resumed.err
    assert [row["id"] for row in lab.lines("scores.jsonl")] == ["one", "owed", "two"]
    assert free(lab, "staleness").json["summary"] == {"current": 2, "drifted": 0, "skipped": 1, "unhashed": 0}

    lab.define("one", delta_threshold=4, known_gap="not yet")
    lab.write("fixtures/skills/two/references/notes.md", "note B\n")
    owed = lab.run("--skip-completed", "latest", "--adapter", "other", "eval:owed", "--json")
    assert (owed.json["summary"]["passed"], owed.json["summary"]["skipped"]) == (2, 0)
    assert "two is completed, but shows SKILL-DRIFT" in owed.err


@pytest.mark.slow
def test_a_shards_run_travels_and_is_completed_by_resuming_it_as_the_other_shard(lab):
    lab.events()
    small(lab, "one", trials=2)
    lab.activation("one", ["yes, load it"], ["no"])
    lab.hook("agent", LOADS_ON_YES)
    first = lab.run("--shard", "1/2").paid
    free(lab, "export", "latest", bundle := lab.folder / "shard.tar.gz")
    shutil.rmtree(lab.results)
    free(lab, "import", bundle)
    before = snapshot(lab.latest)
    second = lab.run("--skip-completed", "latest", "--shard", "2/2").paid
    assert (first[0], second[0], first[1] + second[1]) == (3, 3, 4)
    assert [row["status"] for row in lab.rows().values()] == ["PASS", "PASS"]
    assert sorted(line["result"] for line in lab.lines("activation.jsonl")) == ["TN", "TP"]
    assert grown(before, lab.latest) >= {"scores.jsonl", "details.jsonl"}
    assert free(lab, "deferred", "--json").json["owed"] == []
