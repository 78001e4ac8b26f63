"""`audit`: what it finds in a suite with known faults, and what it will not claim."""

import random

import pytest

from harness.stats import intervals
from tests.plugin_evals.suites import case, plugin, regex
from tests.support import REPOSITORY

GOOD = {"output": {"contains": "GOOD"}}
slow = pytest.mark.slow


def kinds(outcome):
    assert outcome.paid == (0, 0) and outcome.probes == 0
    found = outcome.json["findings"]
    return [(one["id"], one["task"], one["kind"]) for one in found if one["kind"] != "smallest_effect"]


@pytest.mark.slow
def test_it_names_the_tasks_and_expectations_that_measure_nothing(lab):
    lab.panel(a="claude-x")
    marks = (
        "EXPECTATION 1: MET\\nEXPECTATION 2: $own\\nEXPECTATION 3: NOT MET\\nSCORE: $score\\nREASON: So.\\n"
    )
    choice = "case $prompt in *GOOD*) own=MET score=5 ;; *) own='NOT MET' score=2 ;; esac"
    lab.hook("judge", f'{choice}; printf "{marks}"; exit')
    tasks = [
        {"input": "Sound.", "checks": [GOOD]},
        {"input": "Easy.", "checks": [{"output": {"contains": "answer"}}]},
        {"input": "Impossible.", "checks": [GOOD, {"output": {"contains": "unicorn"}}]},
        {"input": "Judged.", "expectations": ["Is polite", "Is right", "Is quick"]},
    ]
    lab.define(tasks=tasks)
    lab.run("--trials", 2, code=None)  # fewer than the settings ask for
    expected = [(1, "baseline_passes"), (2, "nothing_passes"), (3, "always_met"), (3, "never_met")]
    audited = lab.run("audit", "--json")
    assert (
        kinds(audited) == kinds(lab.run("audit", "latest", "--json")) == [("one", *one) for one in expected]
    )
    messages = [finding["message"] for finding in audited.json["findings"]]
    assert "unicorn" in messages[1] and '"Is polite"' in messages[2] and '"Is quick"' in messages[3]


def test_checks_that_an_idle_agent_passes_are_found_before_any_run(lab):
    lab.write("fixtures/start.yaml", "files: {notes.txt: old}")
    forbids, asks = {"not_called": {"tool": "rm"}}, {"file": {"path": "notes.txt", "contains": "new"}}
    checks = [
        [forbids],
        [forbids, asks],
        [{"run": "grep old notes.txt"}, asks],
        [{"run": "grep new notes.txt"}],
    ]
    lab.define(fixture="start", tasks=[{"input": f"Do {n}.", "checks": own} for n, own in enumerate(checks)])
    audited = lab.run("audit", "--json")
    assert kinds(audited) == [("one", 0, "idle_passes"), ("one", 2, "idle_passes")]
    first, second, size = (finding["message"] for finding in audited.json["findings"])
    assert "scores 5" in first and "grep old" in second and "assumed" in size
    assert not lab.records("checks") and "lacks scores" in audited.json["notes"][0]


@slow
def test_missing_or_stale_scores_make_no_finding(lab):
    lab.define(tasks=[{"input": "Hard.", "checks": [{"output": {"contains": "unicorn"}}]}])
    lab.hook("agent", '[ "$EVAL_TRIAL$skilled" = 2yes ] && exit 1')
    lab.run(code=None)
    assert kinds(lab.run("audit", "--json")) == []
    lab.hook("agent")
    lab.run(code=1)
    assert kinds(lab.run("audit", "--json")) == [("one", 0, "nothing_passes")]

    lab.skill("one", "Use when a unicorn is wanted.")
    assert kinds(lab.run("audit", "--json")) == []
    assert "predates a change to one" in lab.run("audit", "latest").out
    assert "audited whole" in lab.run("audit", "latest", "eval:one", code=3).err
    lab.write("definitions/bad.yaml", "id: bad\ntaskz: []")
    lab.with_doit()
    assert "bad is left out: definitions/bad.yaml" in lab.doit("audit", code=2).out


@slow
def test_a_run_of_the_bash_harness_and_a_plugins_cases(lab):
    lab.use_bash_suite(REPOSITORY / "tests/data/bash-suite")
    audited = lab.run("audit", "--json", code=None).json
    assert "the latest run" in audited["notes"][0] and "postcard" in audited["audited"]
    assert all(one["measured"] for one in audited["sensitivity"] if one["id"] == "postcard")

    plugin(lab)
    case(lab, "idle", {"quiet": regex("sorry", match="not_contains")})
    case(lab, "sound", {"quiet": regex("sorry", match="not_contains"), "good": regex("GOOD")})
    lab.run("jars/")
    found = kinds(lab.run("audit", "jars/", "--json"))
    assert [kind for _, _, kind in found] == ["baseline_passes", "idle_passes"]
    assert all("idle" in name for name, _, _ in found)


def test_the_smallest_effect_is_shown_four_times_in_five():
    rng, spread = random.Random(1), [[[2, 3, 4]] * 4] * 2  # a deviation of 1
    effect = intervals.smallest_effect(spread, [1] * 4, 5)

    def is_shown():
        arms = [
            (sign, [[rng.gauss(mean, 1) for _ in range(5)] for _ in range(4)])
            for sign, mean in ((1, effect), (-1, 0))
        ]
        return intervals.effect(intervals.contrast(arms, [1] * 4)) == "helps"

    assert sum(is_shown() for _ in range(1500)) / 1500 == pytest.approx(0.8, abs=0.04)


@pytest.mark.slow
def test_a_project_with_nothing_to_audit_is_told_so(lab):
    lab.activation("cards", ["Deal."], [])
    assert "no judged task to audit" in lab.run("audit").out
