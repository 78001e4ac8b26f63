"""The bash harness's run folders, under the commands that only read a run."""

import shutil
import tarfile

from tests.legacy.sample import OLD, OLD_ACTIVATION
from tests.report.scenario import data_of, words_of
from tests.runs.earlier_runs import edit, snapshot, write_lines
from tests.runs.free import free


def drift(lab, *args):
    findings = free(lab, "staleness", *args, code=1).json["findings"]
    return {finding["name"]: finding["kinds"] for finding in findings}


def groups(outcome):
    listed = {name: value for name, value in outcome.json.items() if isinstance(value, list) and value}
    return {name: [entry["id"] for entry in value] for name, value in listed.items() if name != "warnings"}


def suspects(outcome):
    return [finding["kind"] for finding in outcome.json["findings"]]


def test_the_run_is_current_until_a_skill_gains_a_file(lab, old):
    before = snapshot(old)
    report = free(lab, "staleness", OLD).json
    assert report["summary"] == {"current": 4, "drifted": 0, "skipped": 1, "unhashed": 0}
    assert (report["status"], report["findings"]) == ("current", [])

    lab.write("atomics/skills/postcards/references/new.md", "new\n")
    assert drift(lab) == {"postcard": ["SKILL-DRIFT"]}
    assert snapshot(old) == before

    activation = free(lab, "staleness", OLD_ACTIVATION).json
    assert activation["status"] == "unhashed"
    assert [(f["name"], f["kinds"]) for f in activation["findings"]] == [("activation-recipes", ["UNHASHED"])]


def test_each_hash_and_the_tool_version_drift_apart(lab, old):
    rows = lab.lines("scores.jsonl", old)
    del rows[1]["judge_hash"]
    write_lines(old / "scores.jsonl", rows)
    for name in ("steering/calm.md", "fixtures/pantry.yaml", "harness/judge-template.txt"):
        with open(lab.root / "tools/evals" / name, "a") as file:
            file.write("\n# more\n")
    tool = lab.folder / "bin/kiro-cli"
    tool.write_text('#!/bin/sh\ncat "$LAB/version"\n')
    tool.chmod(0o755)
    (lab.folder / "version").write_text("kiro-cli 1.4.0\n")
    expected = {
        "postcard": ["JUDGE-DRIFT"],
        "soup": ["DEF-DRIFT"],
        "sums": ["JUDGE-DRIFT"],
        "tone": ["SKILL-DRIFT", "JUDGE-DRIFT"],
    }
    assert drift(lab, OLD) == expected
    (lab.folder / "version").write_text("kiro-cli 1.5.0\n")
    assert drift(lab, OLD) == {name: [*found, "ENV-DRIFT"] for name, found in expected.items()}


def test_compare_knows_todays_gaps_and_joins_activation_on_the_skill(lab, old):
    assert groups(free(lab, "compare", OLD, OLD, "--json")) == {
        "gaps_now_passing": ["postcard"],
        "still_failing": ["sums", "tone"],
        "not_compared": ["sketch"],
        "still_passing": ["soup"],
    }
    lab.configure(adapter="mine")
    lab.events()
    lab.activation("recipes", ["Cook."], ["No."], id="renamed").replace(
        lab.root / "tools/evals/definitions/activation-recipes.yaml"
    )
    lab.run("activation:renamed", code=1)
    found = free(lab, "compare", OLD_ACTIVATION, "--json", code=1)
    assert groups(found) == {"new_failures": ["renamed"], "score_changes": ["renamed"]}
    assert found.json["score_changes"][0]["changes"][0]["before"] == 0.8


def test_explain_finds_prompts_outputs_and_zeros(lab, old):
    found = free(lab, "explain", "tone", "--json")
    assert (found.json["weakest_task"], suspects(found)) == (1, ["high_baseline"] * 2)
    assert found.json["tasks"][1]["prompt"] == "Announce that the jam has set."
    trials = found.json["tasks"][1]["trials"]
    assert [(lab.root / trial["output"]).is_file() for trial in trials] == [True] * 4
    out = free(lab, "explain", "activation-recipes").out
    assert OLD_ACTIVATION in out
    assert "Weakest task: task 2\n  | What goes into a plain omelette?" in out
    edit(old / "scores.jsonl", '"scores":[2,3,3]', '"scores":[0,3,3]')
    found = free(lab, "explain", "sums", "--json")
    assert (found.json["tasks"][0]["score"], suspects(found)) == (3, ["timeouts"])


def test_a_skip_is_owed(lab, old):
    [debt] = free(lab, "deferred", "--json").json["owed"]
    assert (debt["id"], debt["adapters"], debt["since"]) == ("sketch", ["crush"], "2025-03-01")


def test_both_folders_have_a_report(lab, old):
    for run in (OLD, OLD_ACTIVATION):
        free(lab, "report", run)
    judged, activation = ((lab.results / run / "report.html").read_text() for run in (OLD, OLD_ACTIVATION))
    assert "<h1>2 failures</h1>" in judged and "does not record known gaps" in judged
    tone = data_of(judged, "tone")
    assert tone["conditions"] == ["with-rule", "baseline"]
    assert sum(bool(trial["answer"]) for trial in tone["trials"]) == 8
    assert "Should load 4 TP 1 FN Should not 0 FP 2 TN" in words_of(activation, "activation")


def test_a_plain_archive_of_a_folder_is_a_bundle(lab, old):
    folder = lab.results / OLD_ACTIVATION
    files = snapshot(folder)
    with tarfile.open(lab.folder / "old.tar.gz", "w:gz") as archive:
        archive.add(folder, f"./{OLD_ACTIVATION}")
    shutil.rmtree(lab.results)
    free(lab, "import", lab.folder / "old.tar.gz")
    assert files.items() < snapshot(folder).items()
