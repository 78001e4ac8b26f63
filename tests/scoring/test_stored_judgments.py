"""Replies that are no score, and judgments whose evidence has changed since."""

import json
import shutil

import pytest

from tests.plugin_evals.suites import case, llm, plugin
from tests.scoring.judged import alone, prompts, replying, watch_the_judge

LONG_REPORT = "yes 'a GOOD line' | head -n 2000 > report.md"


def test_cannot_tell_is_no_data_and_is_paid_for_once(lab):
    watch_the_judge(lab, replying(lab, "SCORE: UNKNOWN\nREASON: The chart is not shown."))
    alone(lab)
    assert lab.run("run", code=2).paid == (1, 1)
    assert lab.row()["status"] == "ERROR" and "cannot tell: The chart is not shown." in lab.row()["reason"]
    assert lab.run("run", "--retry-errors", "--refresh-judgments", code=2).paid == (0, 0)


@pytest.mark.slow
def test_the_other_judges_score_where_one_cannot_tell_and_its_answer_travels(lab):
    alone(lab, trials=1)
    lab.hook("judge", f'[ "$model" = gpt-x ] && {{ {replying(lab, "SCORE: UNKNOWN")}; }}')
    lab.run("run")
    assert lab.row()["judges"] == ["a", "c"]
    lab.run("export", "latest", lab.folder / "run.tar.gz")
    shutil.rmtree(lab.results)
    lab.run("import", lab.folder / "run.tar.gz")
    assert lab.run("run").paid == (0, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("SCORE: 5\nREASON: It is complete. Risk score: 2/5.", 5),
        ('```json\n{"score": 4, "reason": "Fine."}\n```', 4),
        ("<think>\nSCORE: 2\nREASON: A draft.\nBut wait", None),
    ],
)
def test_a_run_reads_the_judges_own_verdict(lab, reply, score):
    watch_the_judge(lab, replying(lab, reply))
    alone(lab)
    outcome = lab.run("run", code=0 if score else 2)
    assert lab.row()["score"] == score
    assert score or ("cut short" in outcome.text and not lab.records("judgments"))


@pytest.mark.slow
def test_a_reply_that_its_adapter_calls_truncated_is_no_data(lab):
    event = {"type": "message", "text": "SCORE: 2", "truncated": True}
    watch_the_judge(lab, replying(lab, json.dumps(event)))
    lab.adapter("judge", output="events")
    lab.hook("judge-probe", """echo '{"type": "message", "text": "OK"}'; exit""")
    alone(lab)
    assert "cut short" in lab.run("run", code=2).text
    assert not lab.records("judgments")

    plugin(lab)
    case(lab, graders={"kind": llm("Is kind.")})
    assert "cut short" in lab.run("run", "jars", code=2).text
    assert not lab.records("votes")


@pytest.mark.slow
def test_reasoning_without_a_reason_line_is_shown(lab):
    watch_the_judge(lab, replying(lab, "The tone is right.\n\nAll three dates agree.\n\nSCORE: 5"))
    alone(lab)
    lab.run("run")
    assert "All three dates agree." in lab.run("explain", "one").out


@pytest.mark.slow
def test_another_budget_buys_nothing_until_asked_and_then_only_what_it_changes(lab):
    watch_the_judge(lab)
    alone(lab, tasks=2)
    lab.hook("agent", f"case $prompt in *0.) {LONG_REPORT} ;; esac")
    lab.configure(evidence_budget=5000)
    assert lab.run("run").paid == (2, 2)
    assert lab.row()["unseen"] == ["report.md (cut)"] and not lab.row().get("outdated_judgments")

    for budget in (10_000, 100_000):
        lab.configure(evidence_budget=budget)
        outcome = lab.run("run")
        assert outcome.paid == (0, 0) and "--refresh-judgments" in outcome.text
        assert lab.row()["outdated_judgments"] == 1
        [listed] = lab.run("list", "--refresh-judgments", "--json", code=None).json["definitions"]
        assert (listed["agent_calls"], listed["judge_calls"]) == (0, 1)
        assert lab.run("run", "--refresh-judgments").paid == (0, 1)
        assert not lab.row().get("outdated_judgments")
    assert not lab.row().get("unseen") and prompts(lab)[-1].count("a GOOD line") == 2000

    lab.run("gc")
    for budget in (5000, 10_000, 200_000):
        lab.configure(evidence_budget=budget)
        assert lab.run("run", "--refresh-judgments").paid == (0, 0)
        assert not lab.row().get("outdated_judgments")

    lab.run("export", "latest", lab.folder / "run.tar.gz")
    shutil.rmtree(lab.results)
    lab.run("import", lab.folder / "run.tar.gz")
    assert lab.run("run", "--refresh-judgments").paid == (0, 0)
    lab.run("export", "latest", lab.folder / "again.tar.gz")
    shutil.rmtree(lab.results)
    lab.run("import", lab.folder / "again.tar.gz")
    assert lab.run("run", "--refresh-judgments").paid == (0, 0)


@pytest.mark.slow
def test_a_run_with_nothing_to_do_builds_no_evidence(lab):
    watch_the_judge(lab)
    alone(lab)
    lab.hook("agent", LONG_REPORT)
    timed = {"PYTHONPROFILEIMPORTTIME": "1"}
    assert "scoring.evidence" in lab.run("run", env=timed).err
    assert "scoring.evidence" not in lab.run("run", env=timed).err


@pytest.mark.slow
def test_a_repeat_is_not_compared_with_a_judgment_of_other_evidence(lab):
    watch_the_judge(lab)
    alone(lab)
    lab.hook("agent", LONG_REPORT)
    lab.run("run")
    lab.configure(evidence_budget=5000)
    assert "read other evidence" in lab.run("agreement", "--repeat", 1, code=2).text
    assert lab.run("run", "--judge-only", "latest", "--refresh-judgments").paid == (0, 1)
    assert lab.run("agreement", "--repeat", 1).paid == (0, 0)
