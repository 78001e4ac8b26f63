import json

import pytest

from tests.runs.earlier_runs import (
    LOADS_ON_YES,
    commit,
    edit,
    empty_store,
    small,
    snapshot,
)
from tests.runs.free import free


@pytest.mark.slow
def test_with_an_empty_store_only_the_edited_skill_runs_and_a_chain_runs_nothing(lab):
    small(lab, "one", "two")
    lab.run("run")
    first, rows = lab.latest, lab.rows()
    before = snapshot(first)
    empty_store(lab)
    lab.write("fixtures/skills/two/references/notes.md", "note B\n")

    assert lab.run("--changed-only", first).paid == (2, 2)
    second = lab.latest
    assert list(lab.rows()) == ["one", "two"]
    assert lab.rows()["one"] == rows["one"] | {"carried_from": first.name}
    assert "carried_from" not in lab.rows()["two"]
    assert snapshot(second).keys() == before.keys()
    assert lab.lines("details.jsonl")[0] == lab.lines("details.jsonl", first)[0]
    identity = lab.meta()["identity"]
    assert (identity["changed_only_baseline"], identity["skipped_as_current"]) == (first.name, 1)

    empty_store(lab)
    chained = lab.run("--changed-only", "latest")
    assert (chained.paid, chained.probes) == ((0, 0), 0)
    assert [row["carried_from"] for row in lab.rows().values()] == [first.name, second.name]
    lab.run("--changed-only", "latest")
    assert len(lab.run_folders()) == 3
    assert snapshot(first) == before


@pytest.mark.slow
def test_carried_rows_keep_their_files_and_their_failures_under_todays_names(lab):
    small(lab)
    lab.events()
    lab.define("one", delta_threshold=4)
    lab.activation("one", ["yes"], ["no"])
    lab.hook("agent", LOADS_ON_YES)
    lab.run("run", code=1)
    first = lab.latest
    empty_store(lab)

    assert lab.run("--changed-only", first, code=1).paid == (0, 0)
    assert lab.latest != first
    assert lab.lines("activation.jsonl") == lab.lines("activation.jsonl", first)
    assert json.loads((lab.latest / "summary.json").read_text())["total"] == 2

    edit(lab.root / "definitions/one.yaml", "id: one", "id: one\nname: uno\nknown_gap: not yet")
    assert lab.run("--changed-only", first, "eval").paid == (0, 0)
    assert (lab.row()["name"], lab.row()["status"], lab.row()["known_gap"]) == ("uno", "FAIL", "not yet")
    output = lab.lines("details.jsonl")[0]["trials"][0]["output"]
    assert output == "outputs/uno-with-skill-task0-trial1.txt"
    assert (lab.latest / output).read_text() == "GOOD answer\n"


@pytest.mark.slow
def test_rows_without_a_verdict_or_with_too_few_trials_run_again(lab):
    small(lab, "error", "few", "broken")
    lab.define("many", trials=2)
    lab.define("skipped", adapters=["crush"])
    lab.hook("agent", "case $prompt in *error*) exit 1 ;; esac")
    lab.run("run", code=2)
    first = lab.latest
    empty_store(lab)
    lab.hook("agent")
    for name in ("many", "skipped", "new"):
        lab.define(name)
    lab.define("few", trials=2)
    lab.write("definitions/broken.yaml", "id: broken\ntasks: [\n")

    before = snapshot(lab.root)
    dry = lab.run("--changed-only", first, "--dry-run", "--json", code=2)
    assert [line["id"] for line in dry.json["definitions"]] == ["broken", "error", "few", "new", "skipped"]
    assert "tells: many." in dry.err
    assert snapshot(lab.root) == before

    assert lab.run("--changed-only", first, code=2).paid == (10, 10)
    assert [name for name, row in lab.rows().items() if "carried_from" in row] == ["many"]
    assert lab.rows()["broken"]["status"] == "ERROR"
    assert lab.run("--changed-only", first, "eval:many", "--model", "m").paid == (2, 2)


@pytest.mark.slow
def test_a_fixtures_branch_stays_at_the_folders_commit_until_it_is_refreshed(lab):
    small(lab)
    repository = lab.write("repository/file.txt", "one\n").parent
    commit(lab, repository)
    lab.write("fixtures/code.yaml", "repo: repository\ncommit: main\n")
    lab.define("one", fixture="code")
    lab.run("run")
    first = lab.latest
    lab.write("repository/file.txt", "two\n")
    commit(lab, repository)
    empty_store(lab)
    assert lab.run("--changed-only", first).paid == (0, 0)
    empty_store(lab)
    assert free(lab, "staleness").json["summary"]["current"] == 1
    assert lab.run("--changed-only", first, "--refresh-fixtures").paid == (2, 2)
