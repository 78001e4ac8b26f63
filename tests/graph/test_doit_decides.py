"""doit is given each node's one test of freshness, and reports on it as on any task."""

import re

import pytest

from harness.graph.guards import Throttle

TRIAL = "trial:one/with-skill/task0/trial1"


def report(lab, *args, **options):
    return {
        task["name"]: task["result"] for task in lab.doit("run", "-r", "json", *args, **options).json["tasks"]
    }


@pytest.mark.slow
def test_doits_own_report_tells_stored_work_from_new(lab):
    lab.with_doit()
    lab.define(trials=1)
    lab.define("two", trials=1)
    first = report(lab, "-n", 4)
    assert (len(first), set(first.values())) == (18, {"success"})
    assert report(lab) == dict.fromkeys(first, "up-to-date")

    lab.write("fixtures/skills/one/references/notes.md", "note B\n")
    outcome = lab.doit("run", "-r", "json")
    ran = {task["name"] for task in outcome.json["tasks"] if task["result"] != "up-to-date"}
    assert ran == {TRIAL, *(f"{TRIAL.replace('trial:', 'judgment:')}/{judge}" for judge in "abc"), "eval:one"}
    assert (len(outcome.json["tasks"]), outcome.paid) == (18, (1, 3))
    assert "Calls made: 1 agent, 3 judge." in outcome.err
    assert f"-- {TRIAL}\n" in lab.run("-r", "console").out


def test_the_report_covers_every_pass_and_calls_no_failure_a_success(lab):
    lab.with_doit()
    own = 'def task_ship():\n    return {"actions": ["echo shipped"], "task_dep": ["eval:one"], "verbosity": 2}\n'
    lab.write("dodo.py", (lab.root / "dodo.py").read_text() + own)
    lab.define(trials=2)
    lab.panel(a="claude-x")
    lab.hook("agent", '[ "$EVAL_TRIAL$skilled" = 1 ] && exit 1')
    tasks = report(lab, "ship", "--max-trials", 4, code=None)
    assert tasks["trial:one/baseline/task0/trial1"] == tasks["judgment:one/baseline/task0/trial1/a"] == "fail"
    assert tasks[TRIAL] == tasks["trial:one/with-skill/task0/trial3"] == "success"
    assert tasks["ship"] == tasks["eval:one"] == "success"

    lab.define(trials=2, threshold=5.5)
    tasks = report(lab, "ship", code=1)
    assert (tasks[TRIAL], tasks["eval:one"], tasks["ship"]) == ("up-to-date", "fail", "fail")


def test_another_shards_work_is_no_failure(lab):
    lab.with_doit()
    lab.define(trials=1)
    tasks = report(lab, "--shard", "1/2")
    assert sorted(result for name, result in tasks.items() if name.startswith("trial:")) == [
        "ignore",
        "success",
    ]


def test_a_reporter_that_cannot_be_had_is_refused_before_any_call(lab):
    lab.define()
    assert 'Did you mean "json"?' in lab.run("-r", "jsn", code=3).err
    assert "Give one of them" in lab.run("-r", "json", "--json", code=3).err
    assert not lab.calls()


def test_a_users_task_keeps_its_own_r_option(lab):
    lab.with_doit()
    own = """
def task_greet():
    return {"actions": ["echo %(rounds)s > log"], "params": [{"name": "rounds", "short": "r", "default": ""}]}
"""
    lab.write("dodo.py", (lab.root / "dodo.py").read_text() + own)
    lab.doit("greet", "-r", "3")
    assert (lab.root / "log").read_text() == "3\n"


@pytest.mark.slow
@pytest.mark.parametrize("program", ["doit", "eval-harness"])
def test_a_paid_task_can_be_made_by_name(lab, program):
    lab.with_doit()
    lab.define(trials=2)
    made = lab.run(TRIAL, program=program)
    assert made.paid == (1, 0)
    assert (lab.root / re.search(rf"{TRIAL}: made: (.*)", made.out)[1]).is_file()
    assert not lab.run_folders()
    again = lab.run(TRIAL, "--json", program=program)
    assert (again.paid, again.probes, again.json["tasks"][0]["state"]) == ((0, 0), 0, "stored")
    assert lab.run("judgment:one/baseline/task0/trial2/b", program=program).paid == (1, 1)
    assert lab.run("trial:one/baseline/*", program=program).paid == (1, 0)
    assert lab.run(program=program).paid == (1, 11)


def test_a_shared_trial_answers_to_each_definitions_name(lab):
    tasks = [{"input": "The same.", "criteria": "Fine."}]
    lab.define("one", tasks=tasks, trials=1)
    lab.define("two", tasks=tasks, trials=1)
    assert lab.run("trial:two/baseline/task0/trial1", "eval:one").paid == (2, 6)
    assert lab.run("trial:two/baseline/task0/trial1").paid == (0, 0)
    assert list(lab.rows()) == ["one"]


@pytest.mark.slow
def test_a_paid_task_that_cannot_be_made_says_why(lab):
    lab.define(trials=1)
    lab.define("codex-only", adapters=["codex"])
    assert f'Did you mean "{TRIAL}"?' in lab.run(TRIAL.replace("trial1", "trial7"), code=3).err
    assert "needs adapter: codex" in lab.run("trial:codex-only/baseline/task0/trial1", code=2).err
    assert "takes definitions only" in lab.run(TRIAL, "--dry-run", code=3).err
    assert not lab.calls()
    lab.hook("agent", "echo broke >&2; exit 1")
    assert re.search(f"{TRIAL}: no data: .*broke", lab.run(TRIAL, code=2).out)


def test_a_trial_that_is_made_again_alike_keeps_its_judgments(lab):
    lab.hook("agent", "echo GOOD; exit")
    lab.define(trials=1, delta_threshold=0)
    assert lab.run().paid == (2, 6)
    scores = lab.row()["task_scores"]
    for record in lab.records("trials"):
        record.unlink()
    assert lab.run("--max-calls", 2).paid == (2, 0)
    assert lab.row()["task_scores"] == scores


def test_deleting_the_notes_changes_no_verdict(lab):
    lab.define(trials=1)
    lab.hook("judge-probe", '[ "$model" = gpt-x ] && exit 1')
    verdict = lab.run("--json").json["rows"]
    assert verdict[0]["panel"]["reduced"]
    for note in (lab.results / "store/notes").iterdir():
        note.unlink()
    assert lab.run("--json", "--max-calls", 0, code=2).json["rows"] == verdict

    lab.panel(a="claude-x", b="gpt-x", c="gemini-x", d="never-asked")
    [row] = lab.run("--json", "--max-calls", 0, code=2).json["rows"]
    assert (row["status"], row["reason"]) == ("ERROR", "not finished: the budget of 0 calls was reached")


def test_a_rate_limit_pauses_the_throttle_and_halves_it_until_calls_succeed():
    now = [0.0]
    throttle = Throttle(4, clock=lambda: now[0])
    with throttle.turn(), throttle.turn(), throttle.turn(), throttle.turn():
        throttle.back_off(10)
        throttle.back_off(10)  # the same burst
    now[0] = 9.9
    assert not throttle.has_room
    now[0] = 10
    with throttle.turn():
        assert throttle.has_room
        with throttle.turn():
            assert not throttle.has_room
            for _ in range(3):
                throttle.succeeded()
            assert throttle.has_room
