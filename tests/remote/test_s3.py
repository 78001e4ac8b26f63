"""A remote on a real S3 server: races, outages and refused credentials."""

import re
import shutil

import pytest

from tests.remote.servers import READER, Relay, login
from tests.stored.comparing import twin
from tests.support import wait_for

pytestmark = pytest.mark.slow


def use(lab, port):
    lab.env |= login(port) | {"EVAL_REMOTE": "s3://evals/team"}


def test_two_clones_that_race_end_with_the_same_rows(lab, s3, tmp_path_factory):
    from obstore.exceptions import AlreadyExistsError

    with pytest.raises(AlreadyExistsError):
        s3.objects().put("ready", b"again", mode="create")
    use(lab, s3.port)
    for name in ("one", "two"):
        lab.define(name, tasks=2, trials=2, threshold=1, delta_threshold=-4)
    clones, gate = [lab, twin(lab, tmp_path_factory.mktemp("other") / "lab")], tmp_path_factory.mktemp("gate")
    for clone in clones:  # each pays for the first trials before either has a result, and no two calls agree
        clone.hook(
            "agent",
            f'touch {gate}/$$; until [ $(ls {gate} | wc -l) -ge 6 ]; do sleep 0.05; done; say "$$"; exit',
        )
        clone.hook("judge", 'echo "SCORE: $(($$ % 5 + 1))"; exit')
    runs = [clone.start("-n", 3) for clone in clones]
    printed = [run.communicate(timeout=300) for run in runs]
    assert [(run.returncode, err) for run, (_, err) in zip(runs, printed, strict=True)] == [(0, "")] * 2
    assert clones[0].rows() == clones[1].rows()
    lost = [path for clone in clones for path in clone.results.glob("store/superseded/*-trials-*")]
    assert 3 <= len(lost) == sum(clone.calls()["agent"] for clone in clones) - 16


def test_a_server_that_stops_in_mid_run_loses_nothing(lab, s3):
    use(lab, s3.port)
    lab.define(tasks=2)
    lab.hook(
        "agent",
        'if [ $EVAL_TRIAL = 2 ]; then touch "$LAB/half"; until [ -f "$LAB/go" ]; do sleep 0.05; done; fi',
    )
    with lab.start() as run:
        wait_for((lab.folder / "half").exists)
        s3.stop()
        (lab.folder / "go").touch()
        _, err = run.communicate(timeout=300)
    assert run.returncode == 0 and err.count("warning:") == 1 and "the next run sends them" in err
    rows = lab.rows()
    s3.start()
    assert lab.run().paid == (0, 0)
    shutil.rmtree(lab.results)
    assert lab.run().paid == (0, 0) and lab.rows() == rows


def test_refused_credentials_are_said_once_with_the_cure(lab, s3):
    use(lab, s3.port)
    lab.define(trials=1)
    done = lab.run(env={"AWS_SECRET_ACCESS_KEY": "a-wrong-secret"}, code=2)
    assert done.text.count("refused the credentials") == 1 and "AWS_SECRET_ACCESS_KEY" in done.err
    assert "AWS_ALLOW_HTTP=true" in lab.run(env={"AWS_ALLOW_HTTP": "false"}, code=2).err and lab.calls() == {}
    done = lab.run(env=login(s3.port, READER))
    assert done.paid == (2, 6) and done.err.count("warning:") == 1 and 'remote_mode = "read"' in done.err


def test_a_plan_fetches_each_record_once_and_then_only_lists(lab, s3):
    lab.define(tasks=3)
    use(lab, s3.port)
    lab.run("-n", 2)
    shutil.rmtree(lab.results)
    use(lab, (relay := Relay(s3.port)).port)
    assert lab.run("list", "--json").json["judge_calls"] == 0
    assert len(relay.requests) == len(set(relay.requests)) > 18 * 4
    relay.requests.clear()
    lab.run()
    relay.cut()
    assert len(relay.requests) == len(set(relay.requests)) == 8  # one for each kind of record that is shared
    assert all(re.search(r"list-type=2&prefix=team%2F[a-z]+%2F$", request) for request in relay.requests)
