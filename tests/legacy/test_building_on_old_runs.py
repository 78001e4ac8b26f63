"""Running in the bash harness's project, and resuming, carrying and re-judging its run."""

import shutil

import pytest

from tests.legacy.sample import OLD, OLD_ACTIVATION, SCORED, SUITE, named
from tests.runs.earlier_runs import grown, snapshot, write_lines
from tests.runs.free import free
from tests.support import copy_writable


@pytest.mark.slow
def test_init_recognises_the_layout(lab):
    root = lab.folder / "suite"
    copy_writable(SUITE, root)
    lab.run("init", cwd=root)
    settings = (root / "eval-harness.toml").read_text()
    assert 'judges = "tools/evals/judges/default.yaml"' in settings
    assert 'judge_template = "tools/evals/harness/judge-template.txt"' in settings
    assert "/tools/evals/results/store/\n" in (root / ".gitignore").read_text()
    listed = lab.doit("run", "--dry-run", "--json", cwd=root, code=2).json["definitions"]
    assert [line["id"] for line in listed if line["status"] == "ERROR"] == ["orphan"]
    assert lab.run("staleness", OLD, cwd=root).json["summary"]["current"] == 4
    again = lab.run("--judge-only", OLD, *named("sums"), "--dry-run", "--json", cwd=root)
    assert again.json["judge_calls"] == 6 * 4  # by each of the file's judges


def test_the_suite_runs_unchanged_and_keeps_every_field(lab, old):
    lab.configure(adapter="mine")
    lab.events()
    assert lab.run(code=1).paid == (26 + 7, 26)
    rows = lab.rows()
    assert (len(rows), rows["sketch"]["status"], rows["orphan"]["status"]) == (7, "SKIP", "ERROR")
    assert 'no skill "origami"' in rows["orphan"]["reason"]
    lab.assert_keeps_the_fields_of(old)


@pytest.mark.slow
def test_rows_are_carried_with_their_hashes_and_stay_a_baseline(lab, old):
    for baseline in (OLD, "latest"):
        carried = lab.run("--changed-only", baseline, *named(*SCORED), "--junit", "junit.xml", code=1)
        assert carried.paid == (0, 0)
    marks = {(row["carried_from"], row["hash_algorithm"]) for row in lab.rows().values()}
    assert (len(lab.rows()), marks) == (4, {(OLD, "v1-sha256-12")})
    assert snapshot(lab.latest / "outputs") == snapshot(old / "outputs")
    lab.write("atomics/skills/postcards/references/new.md", "new\n")
    assert lab.run("staleness", code=1).json["summary"]["current"] == 3

    other = lab.run("--changed-only", OLD, "--model", "m", "--dry-run", "--json", *named(*SCORED))
    assert len(other.json["definitions"]) == 4


def test_changed_only_runs_a_row_of_zeros_again(lab, old):
    rows = lab.lines("scores.jsonl", old)
    for cell in rows[3]["task_scores"]:
        cell["scores"] = [0, 0, 0]
    write_lines(old / "scores.jsonl", rows)
    preview = free(lab, "run", "--changed-only", OLD, *named("sums"), "--dry-run", "--json")
    assert preview.json["agent_calls"] == 6


@pytest.mark.slow
def test_the_run_is_resumed(lab, old):
    lab.adapter("crush", type="command", **lab.settings["adapters"]["mine"])
    lab.configure(adapter="crush", trials=1)
    before = snapshot(old)
    resumed = lab.run("--skip-completed", OLD, "--trials", 1, *named(*SCORED, "sketch"), code=1)
    assert "4 completed, 1 left" in resumed.out
    assert grown(before, old) == {"scores.jsonl"}
    [row] = lab.lines("scores.jsonl", old)[5:]
    assert (row["id"], row["adapter"], row["status"]) == ("sketch", "crush", "PASS")
    assert resumed.paid[0] == len(row["task_scores"])
    assert lab.run("staleness", OLD).json["summary"]["current"] == 5
    assert "activation folder" in lab.run("--skip-completed", OLD_ACTIVATION, code=3).err


@pytest.mark.slow
def test_the_run_is_judged_again_without_its_agent_and_travels_with_its_judgments(lab, old):
    recorded = lab.lines("scores.jsonl", old)
    recorded[3]["task_scores"][0]["scores"][0] = 0
    write_lines(old / "scores.jsonl", recorded)
    (old / "outputs/sums-baseline-task0-trial2.txt").write_text("\n")
    before = snapshot(old)
    assert lab.run("--judge-only", OLD, "--dry-run", "--json").json["judge_calls"] == 25

    outcome = lab.run("--judge-only", OLD, "-n", 2, code=1)
    assert outcome.paid == (0, 24)
    assert "criteria from the current definitions" in outcome.out
    [rejudged] = old.glob("scores-rejudge-*.jsonl")
    rows = lab.lines(rejudged.name, old)
    assert [(row["status"], row["score"], row["delta"], row["unscored"]) for row in rows] == [
        ("PASS", 5, 3, 0),
        ("PASS", 5, 3, 0),
        ("FAIL", 2, None, 2),
        ("FAIL", 5, 0, 0),
    ]
    assert {(row["adapter"], row["criteria_source"], row["judge_hash"]) for row in rows} == {
        ("kiro-cli", "current", recorded[0]["judge_hash"])
    }
    assert lab.run("--judge-only", OLD, code=1).paid == (0, 0)
    assert grown(before, old) == set()
    assert "nothing to judge" in lab.run("--judge-only", OLD_ACTIVATION, code=3).err

    exported = snapshot(old)
    lab.run("export", OLD)
    shutil.rmtree(lab.results)
    lab.run("import", f"{OLD}.tar.gz")
    assert exported.items() < snapshot(old).items()
    assert lab.run("--judge-only", OLD, code=1).paid == (0, 0)
    assert "sums" in lab.run("compare", OLD, OLD, "--json").out
