"""The release's judgments count, say when today's evidence differs, and are bought again only on request."""

import json
import shutil

import pytest

from tests.scoring.judged import alone, called, printing, prompts, replying, said, watch_the_judge
from tests.support import SCRIPTS

pytestmark = pytest.mark.slow


def upgrade(lab):
    lab.scripts = SCRIPTS


def listed(lab, *flags):
    [definition] = lab.run("list", "--json", *flags, code=None).json["definitions"]
    return definition


def test_only_judgments_that_would_read_otherwise_are_outdated_and_refreshed(old_lab):
    lab = old_lab
    watch_the_judge(lab)
    lab.events()
    alone(lab, tasks=4)
    plain = printing(lab, "plain", called("count", {"what": "sweets"}, "12"), said("GOOD"))
    loading = printing(lab, "loading", called("Skill", {"skill": "one"}), said("GOOD"))
    chatty = printing(lab, "chatty", said("A finding."), said("GOOD"))
    lab.hook("agent", f"case $prompt in *1.) echo a > a.txt; {plain};; *2.) {loading};; *3.) {chatty};; esac")
    assert lab.run("run").paid == (4, 4)
    before, stored = lab.row(), {path: path.read_bytes() for path in lab.records("judgments")}

    upgrade(lab)
    assert (listed(lab)["status"], listed(lab)["judge_calls"]) == ("CURRENT", 0)
    assert lab.run("run").paid == (0, 0)
    assert lab.row()["outdated_judgments"] == 2 and lab.row()["judge_hash"] == before["judge_hash"]
    assert "scoring.evidence" not in lab.run("run", env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert lab.run("run", "--judge-only", "latest").paid == (0, 0)
    (lab.results / ".cache/judgments.json").write_text("[1")
    assert listed(lab, "--refresh-judgments")["judge_calls"] == 2

    assert lab.run("run", "--refresh-judgments").paid == (0, 2)
    assert "Skill" not in prompts(lab)[-2] and "A finding." in prompts(lab)[-1]
    assert not lab.row().get("outdated_judgments")
    assert all(path.read_bytes() == data for path, data in stored.items())
    assert lab.run("run", "--refresh-judgments").paid == (0, 0)

    lab.run("export", "latest", lab.folder / "run.tar.gz")
    shutil.rmtree(lab.results)
    lab.run("import", lab.folder / "run.tar.gz")
    lab.run("gc")
    assert lab.run("run", "--refresh-judgments").paid == (0, 0)


def test_an_old_trials_changes_are_shown_as_diffs(old_lab):
    lab = old_lab
    watch_the_judge(lab)
    big = "".join(f"line {number} of many\n" for number in range(8000))
    lab.write("fixtures/start.yaml", json.dumps({"files": {"big.txt": big}}))
    alone(lab, fixture="start")
    lab.hook("agent", "sed -i 's/^line 4000 /row 4000 /' big.txt")
    lab.run("run")
    upgrade(lab)
    assert lab.run("run", "--refresh-judgments").paid == (0, 1)
    assert "\n-line 4000 of many\n+row 4000 of many\n" in prompts(lab)[-1]


def test_a_misread_score_is_read_again_for_free(old_lab):
    lab = old_lab
    watch_the_judge(lab, replying(lab, "SCORE: 5\nREASON: It is complete. Risk score: 2/5."))
    alone(lab)
    lab.run("run", code=1)
    upgrade(lab)
    for _ in range(2):
        assert lab.run("run", "--refresh-judgments").paid == (0, 0)
        assert lab.row()["score"] == 5


def test_a_stored_reply_that_was_cut_stops_counting(old_lab):
    lab = old_lab
    watch_the_judge(lab, replying(lab, "<think>\nSCORE: 2\nREASON: A draft.\nBut wait"))
    alone(lab)
    lab.run("run", code=1)
    upgrade(lab)
    assert "its stored reply was cut short" in lab.run("list", code=None).out
    lab.hook("judge")
    assert lab.run("run").paid == (0, 1)
    assert lab.run("run").paid == (0, 0)


def test_a_judgment_without_criteria_that_the_release_dropped_counts_as_outdated(old_lab):
    lab = old_lab
    watch_the_judge(lab, replying(lab, "EXPECTATION 1: MET - yes\nSCORE: 5"))
    lab.skill("memo")
    case = {
        "id": 1,
        "prompt": "Write.",
        "expectations": ["It is short."],
        "anti_expectations": ["It swears."],
    }
    lab.write("fixtures/skills/memo/evals/evals.json", json.dumps({"skill_name": "memo", "evals": [case]}))
    assert lab.run("run", code=None).paid == (2, 2)
    upgrade(lab)
    assert lab.run("run", code=None).paid == (0, 0)
    assert lab.row()["outdated_judgments"] == 2
    assert lab.run("run", "--judge-only", "latest", code=None).paid == (0, 0)
    assert lab.run("run", "--refresh-judgments", code=None).paid == (0, 2)
    assert "It swears." in prompts(lab)[-1]
