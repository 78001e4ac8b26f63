"""Adaptive runs and budgets."""

import pytest

from tests.runs.free import free

PRICED = """echo '{"type":"usage","cost_usd":0.1}'"""


def test_a_clear_skill_stops_early_and_stays_stopped(lab):
    lab.define()
    assert "at most 20 agent" in free(lab, "list", "--trials", 10, "--adaptive").out
    outcome = lab.run("--trials", 10, "--adaptive", "-n", 4)
    row = lab.row()
    assert outcome.paid == (2 * row["trials"], 6 * row["trials"])
    assert row["trials"] <= 5
    assert (row["effect"], row["stopped"], row["unscored"]) == ("helps", "settled", 0)
    assert "CURRENT" in free(lab, "list", "--trials", 10, "--adaptive").out
    lab.run("--trials", 6)
    lab.configure(trials=10, adaptive=True)
    assert lab.run().paid == (0, 0)
    assert lab.row() == row  # more stored trials change nothing


def test_an_open_verdict_goes_on_to_max_trials(lab):
    lab.panel(a="claude-x")
    lab.define(threshold=3.5)
    lab.define("clear")
    lab.hook("agent", "case $prompt in *one*) [ $((EVAL_TRIAL % 2)) = 0 ] && skilled= ;; esac")
    lab.run("--adaptive", "--max-trials", 6, "-n", 3)
    rows = lab.rows()
    assert (rows["one"]["trials"], rows["one"]["stopped"]) == (6, "max-trials")
    assert rows["clear"]["trials"] <= 3
    lab.run("--adaptive", "--max-trials", 6, "--epoch", "serial")
    assert [row["task_scores"] for row in lab.rows().values()] == [
        row["task_scores"] for row in rows.values()
    ]


def test_max_calls_buys_whole_verdicts_and_the_next_run_continues(lab):
    for name in "abc":
        lab.define(name, trials=2)
    assert sum(lab.run("--max-calls", 31, "-n", 8, code=2).paid) == 31
    assert [row["status"] for row in lab.rows().values()] == ["PASS", "ERROR", "ERROR"]
    assert "budget of 31 calls" in lab.rows()["b"]["reason"]
    stopped = lab.run("--max-calls", 0, code=2)
    assert (stopped.paid, stopped.probes) == ((0, 0), 0)
    assert sum(lab.run("--max-calls", 17, "-n", 8).paid) == 17


def test_retries_count_against_the_budget(lab):
    lab.define()
    lab.hook("agent", "exit 1")
    assert lab.run("--max-calls", 3, "-n", 4, code=2).paid == (3, 0)


def test_max_cost(lab):
    lab.panel(a="claude-x")
    lab.define()
    assert "reports no cost" in lab.run("--max-cost", 1, code=3).err
    lab.events()
    unpriced = lab.run("--max-cost", 1, code=2)
    assert unpriced.paid[0] == 1
    assert "cannot be kept" in unpriced.out
    lab.hook("agent", PRICED)
    assert lab.run("--max-cost", 0.3, code=2).paid[0] == 3
    listed = free(lab, "list", "--json").json
    assert (listed["agent_calls"], listed["expected"]["agent"]["cost_usd"], listed["expected_cost_usd"]) == (
        2,
        0.2,
        None,
    )
    assert lab.run().paid[0] == 2


def test_a_budget_leaves_settled_verdicts_alone(lab):
    lab.define(trials=1, threshold=5.5)
    lab.hook("agent", '[ "$skilled" ] || exit 1')
    lab.hook("judge-probe", "[ $model = gpt-x ] && exit 1")
    lab.run(code=1)
    lab.run("--max-calls", 0, code=1)
    lab.hook("agent")
    lab.run("--adaptive", "--trials", 10, "--max-calls", 1, code=2)
    assert (lab.row()["trials"], lab.row()["stopped"]) == (2, "budget")


def test_calls_that_are_stopped_early_are_not_free(lab):
    lab.events()
    lab.activation("one", [f"yes {n}" for n in range(9)], ["no"])
    load = """echo '{"type":"skill_load","skill":"one"}'; sleep 60"""
    lab.hook("agent", f"""case $prompt in "yes 0") {PRICED} ;; *) {load} ;; esac""")
    outcome = lab.run("--max-cost", 0.3, code=2)
    assert outcome.paid == (3, 0)
    assert "leaves out 2 calls whose cost was not reported" in outcome.out


def test_a_spent_budget_leaves_an_adaptive_verdict_of_a_reduced_panel(lab):
    lab.define(trials=6)
    lab.hook("judge-probe", "[ $model = gpt-x ] && exit 1")
    assert "stopped after" not in lab.run("--adaptive", "--max-calls", 0, code=2).out
    lab.run("--adaptive")
    lab.run("--adaptive", "--max-calls", 0, code=2)
    assert (lab.row()["status"], lab.row()["stopped"]) == ("PASS", "settled")


@pytest.mark.slow
def test_list_gives_the_cost_of_one_roles_calls_once(lab):
    lab.events()
    lab.hook("agent", f"sleep 0.1; {PRICED}")
    lab.define(trials=1, tasks=[{"input": "Do.", "checks": [{"output": {"contains": "GOOD"}}]}])
    lab.run()
    lab.write("fixtures/skills/one/more.md", "More.\n")
    listed = free(lab, "list").out
    assert "one at a time." in listed and listed.count("about $0.10") == 1
