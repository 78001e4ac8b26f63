import json

import pytest

from tests.runs.earlier_runs import (
    commit,
    edit,
    empty_store,
    grown,
    small,
    snapshot,
    write_lines,
)

KEEP_PROMPTS = 'echo "$prompt" >> "$LAB/prompts"'


def rejudged(lab, folder):
    return lab.lines(max(folder.glob("scores-rejudge-*.jsonl")).name, folder)


@pytest.mark.slow
def test_stored_judgments_are_reused_and_new_judges_read_the_recorded_criteria(lab):
    small(lab, "one", trials=2)
    lab.run("run")
    folder, original = lab.latest, lab.row()
    before = snapshot(folder)
    edit(lab.root / "definitions/one.yaml", "well", "in a NEW way")
    lab.adapter(version_command=["sh", "-c", 'echo agent >> "$LAB/calls"; echo 1.0'])

    same = lab.run("--judge-only", folder)
    assert (same.paid, same.probes) == ((0, 0), 0)
    [row] = rejudged(lab, folder)
    assert {name: row[name] for name in original} == original

    lab.panel(a="claude-x", b="gpt-x")
    lab.hook("judge", KEEP_PROMPTS + '\necho "SCORE: 1"; exit')
    assert lab.run("--judge-only", folder, "--max-calls", 1, code=2).paid == (0, 1)
    assert rejudged(lab, folder)[0]["status"] == "ERROR"
    stricter = lab.run("--judge-only", folder, "-n", 2, code=1)
    assert stricter.paid == (0, 3)
    assert "one was PASS (5.00) and is now FAIL (1.00)" in stricter.out
    prompts = (lab.folder / "prompts").read_text()
    assert (prompts.count("Does one 0 well."), prompts.count("NEW")) == (4, 0)
    [row] = rejudged(lab, folder)
    added = [row[name] for name in ("original_status", "original_score", "criteria_source", "rejudge_of")]
    assert added == ["PASS", 5, "folder", folder.name]
    assert row["env_id"].endswith("judges=a(claude-x)+b(gpt-x)")
    assert json.loads(max(folder.glob("meta-rejudge-*.json")).read_text())["judges"]["live"] == ["a", "b"]
    assert grown(before, folder) == set()
    assert (len(list(folder.glob("scores-rejudge-*"))), lab.run_folders()) == (3, [folder])


@pytest.mark.slow
def test_without_the_store_outputs_are_judged_once_and_never_pass_for_trials(lab):
    small(lab, trials=4)
    lab.events()
    limits = {"penalties": {"max_tool_calls": 1}}
    lab.define(
        "one", conditions=None, skill="one", checks=[{"not_called": {"tool": "rm"}}], log_analysis=limits
    )
    lab.hook(
        "agent",
        """
        call() { printf '{"type":"tool_call","id":"%s","name":"%s"}\\n' "$1" "$1"; }
        case $EVAL_TRIAL in 1) call rm ;; 2) call ls; call cat ;; esac
        """,
    )
    lab.run("run", code=1)
    folder = lab.latest
    assert lab.row()["task_scores"][0]["scores"] == [1, 4, 5, 5]
    empty_store(lab)
    secret = lab.write("secret.txt", "GOOD secret")
    (output := folder / "outputs/one-with-skill-task0-trial4.txt").unlink()
    output.symlink_to(secret)
    source = (lab.root / "definitions/one.yaml").rename(lab.root / "one.yaml")

    assert lab.run("--judge-only", folder, "--definition", "one", code=1).paid == (0, 3)
    [row] = rejudged(lab, folder)
    [cell] = row["task_scores"]
    assert (cell["scores"], cell["causes"]) == ([1, 4, 5], [{"trial": 4, "cause": "its output is missing"}])
    assert "judged on their output alone" in row["warnings"][0]
    stored = snapshot(lab.results / "store")
    assert lab.run("--judge-only", folder, code=1).paid == (0, 0)
    assert snapshot(lab.results / "store") == stored

    source.rename(lab.root / "definitions/one.yaml")
    assert lab.run("run", code=1).paid == (4, 4)


@pytest.mark.slow
def test_an_old_runs_criteria_come_from_its_commit_or_it_says_that_they_do_not(lab):
    small(lab, "one")
    recorded = commit(lab, lab.root)[:7]
    (lab.root / "definitions/one.yaml").rename(lab.root / "definitions/moved.yaml")
    edit(lab.root / "definitions/moved.yaml", "well", "in a NEW way")
    cells = [{"task": 0, "condition": name, "scores": [3]} for name in ("with-skill", "baseline")]
    rows = [
        {"id": n, "name": n, "adapter": "kiro-cli", "status": "FAIL", "task_scores": cells}
        for n in ("one", "x")
    ]
    write_lines(lab.write("results/old/scores.jsonl", ""), rows)
    lab.write("results/old/outputs/one-with-skill-task0-trial1.txt", "\x1b[32mGOOD\x1b[0m answer\n")
    lab.write("results/old/outputs/one-baseline-task0-trial1.txt", "plain answer\n")
    lab.hook("judge", KEEP_PROMPTS)

    for named, source, criteria in (
        (recorded, f"commit:{recorded}", "0 well"),
        ("0000000", "current", "NEW"),
    ):
        lab.write("results/old/meta.json", json.dumps({"commit": named}))
        (lab.folder / "prompts").write_text("")
        outcome = lab.run("--judge-only", "old", code=2)
        known, unknown = rejudged(lab, lab.results / "old")
        assert (known["status"], known["criteria_source"]) == ("PASS", source)
        assert (unknown["status"], unknown["criteria_source"]) == ("ERROR", None)
        prompts = (lab.folder / "prompts").read_text()
        assert (prompts.count(criteria), prompts.count("GOOD answer")) == (2, 1)
        assert ("may not be those of the run" in outcome.out) == (source == "current")


@pytest.mark.slow
def test_under_doit_adaptive_unjudged_and_two_adapters_rows_come_out_as_they_were(lab):
    small(lab, "one", trials=3)
    lab.with_doit()
    lab.define("checked", tasks=[{"input": "Go.", "checks": [{"output": {"contains": "GOOD"}}]}])
    lab.adapter("other", **lab.settings["adapters"]["mine"])
    lab.doit("run", "--max-trials", 6)
    lab.doit("run", "--skip-completed", "latest", "--adapter", "other")
    assert lab.doit("staleness").json["summary"]["current"] == 4
    originals = lab.lines("scores.jsonl")

    assert lab.doit("run", "--judge-only", "latest", "--whole-graph").paid == (0, 0)
    rows = rejudged(lab, lab.latest)
    assert [{name: row[name] for name in was} for row, was in zip(rows, originals, strict=True)] == originals

    empty_store(lab)
    lab.hook("judge-probe", "exit 1")
    lab.doit("run", "--judge-only", "latest", code=2)
    assert [row["status"] for row in rejudged(lab, lab.latest)] == ["PASS", "ERROR", "PASS", "ERROR"]
