"""Kills, signals, and runs side by side."""

import os
import signal

import pytest

from tests.support import alive, wait_for

BLOCK_TWO = """
case $prompt in *two*)
  setsid sleep 600 & echo $! $$ >> "$LAB/pids"
  until [ -f "$LAB/go" ]; do sleep 0.05; done ;;
esac
"""


def pids(lab):
    return (lab.folder / "pids").read_text().split() if (lab.folder / "pids").exists() else []


def paid(lab):
    return lab.calls()["agent"] + lab.calls()["judge"]


@pytest.mark.parametrize(("names", "kills"), [("a", 3), pytest.param("abc", 10, marks=pytest.mark.slow)])
def test_kills_repeat_only_the_calls_in_flight(lab, names, kills):
    for name in names:
        lab.define(name, tasks=2)
    lab.hook("agent", "[ $EVAL_TRIAL = 2 ] && skilled=")
    # The tenth call of each run holds it, so that every kill finds work in flight.
    hold = (
        '[ -f "$LAB/until" ] && [ "$(grep -c -v probe "$LAB/calls")" -ge "$(cat "$LAB/until")" ] && sleep 600'
    )
    lab.hook("judge", hold)
    for _ in range(kills):
        (lab.folder / "until").write_text(str(goal := paid(lab) + 10))
        with lab.start("-n", 2) as process:
            wait_for(lambda goal=goal: paid(lab) >= goal)
            process.kill()
    assert list((lab.folder / "tmp").iterdir())
    (lab.folder / "until").unlink()
    lab.run("-n", 2)
    needed = 48 * len(names)
    assert needed <= paid(lab) <= needed + kills * 2
    assert list((lab.folder / "tmp").iterdir()) == []
    interrupted = lab.rows()
    lab.configure(results="untroubled")
    lab.run()
    assert [row | {"cost": 0} for row in lab.rows().values()] == [
        row | {"cost": 0} for row in interrupted.values()
    ]


def test_a_kill_ends_the_calls_in_flight_too(lab):
    lab.define()
    lab.hook("agent", 'sleep 600 & echo $! $$ >> "$LAB/pids"; wait')
    with lab.start() as process:
        wait_for(lambda: pids(lab))
        process.kill()
    wait_for(lambda: not any(map(alive, pids(lab))), 10)


def test_two_runs_at_once_pay_for_each_call_once(lab):
    lab.define("one", tasks=2)
    both = '[ "$(ls "$LAB/project/results/store/locks" | grep -c run-)" = 2 ] && touch "$LAB/go"'
    lab.hook("agent", f'until [ -f "$LAB/go" ]; do {both}; sleep 0.02; done')
    with lab.start("-n", 3) as first, lab.start("-n", 2) as second:
        assert (first.wait(), second.wait()) == (0, 0)
    assert (lab.calls()["agent"], lab.calls()["judge"]) == (12, 36)
    assert lab.row()["status"] == "PASS"


@pytest.mark.parametrize(("number", "workers"), [(signal.SIGINT, 1), (signal.SIGTERM, 2)])
def test_a_signal_ends_every_descendant_and_keeps_finished_work(lab, number, workers):
    lab.define("one", trials=1)
    lab.define("two", trials=1)
    lab.hook("agent", BLOCK_TWO)
    with lab.start("-n", workers) as process:
        wait_for(lambda: len(pids(lab)) == 2 * workers and len(lab.records("judgments")) == 6)
        listed = lab.run("list").out
        process.send_signal(number)
        _, err = process.communicate(timeout=120)
    assert "A run is in progress" in listed
    assert "0 of 8 stored" in listed
    assert process.returncode == 128 + number
    assert err == "error: stopped. Finished work is stored; run the same command again to continue.\n"
    assert not any(map(alive, pids(lab)))
    assert (lab.records("failures"), list((lab.folder / "tmp").iterdir())) == ([], [])
    lab.hook("agent")
    assert lab.run().paid == (2, 6)


def test_a_run_outlives_its_terminal(lab):
    lab.define("two", trials=1)
    lab.hook("agent", BLOCK_TWO)
    leader, terminal = os.openpty()
    nohup = {"preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN), "start_new_session": True}
    with lab.start(stdout=terminal, stderr=terminal, env={"TERM": "xterm"}, **nohup) as process:
        wait_for(lambda: pids(lab))
        os.close(leader)
        process.send_signal(signal.SIGHUP)
        (lab.folder / "go").touch()
    assert process.returncode == 0
    assert lab.row()["status"] == "PASS"
