"""A remote that is a folder: what is shared, who wins, and what a fault costs."""

import shutil

import pytest

from tests.stored.comparing import twin

slow = pytest.mark.slow


@pytest.fixture
def pair(lab, tmp_path_factory):
    """Two clones of one project. Their agents leave a file, and the second's does worse."""
    lab.remote = tmp_path_factory.mktemp("shared") / "remote"
    lab.configure(remote=lab.remote.as_uri(), trials=2)
    lab.panel(a="claude-x")
    lab.define()
    lab.hook("agent", "echo made > out.txt")
    other = twin(lab, tmp_path_factory.mktemp("other") / "lab")
    other.hook("agent", "echo made > out.txt; skilled=")
    return lab, other


def test_a_second_clone_pays_nothing_and_can_check_the_files(pair):
    first, second = pair
    assert first.run().paid == (4, 4)
    assert second.run("list", "--json").json["agent_calls"] == 0
    assert second.run().paid == (0, 0) and second.rows() == first.rows()
    second.define(checks=[{"run": "grep -q made out.txt"}])
    assert second.run(env={"EVAL_REMOTE": "none"}).paid == (0, 0)


@slow
def test_work_done_apart_gives_way_to_the_first_to_arrive_and_nobody_can_rerun_until_lucky(pair):
    first, second = pair
    second.run(env={"EVAL_REMOTE": "none"}, code=1)
    first.run(env={"EVAL_REMOTE": "none"})
    second.run("list")
    assert not first.remote.exists()
    assert second.run(code=1).paid == first.run(code=1).paid == (0, 0)
    assert first.rows() == second.rows()
    assert len(list(first.results.glob("store/superseded/*-trials-*"))) == 4
    shutil.rmtree(first.results)
    assert first.run(code=1).paid == (0, 0)


@slow
def test_a_reader_sends_nothing(pair):
    first, second = pair
    first.run()
    held = sorted(first.remote.rglob("*"))
    assert second.run("--trials", 3, env={"EVAL_REMOTE_MODE": "read"}).paid == (2, 2)
    assert sorted(first.remote.rglob("*")) == held


@slow
@pytest.mark.parametrize("damage", [lambda data: data.replace(b"GOOD", b"FINE"), lambda data: data[:90]])
def test_a_record_that_fails_its_digest_is_a_miss_and_is_mended(pair, damage):
    first, second = pair
    first.run()
    path = next(path for path in first.remote.glob("trials/*/*") if b"GOOD" in path.read_bytes())
    path.write_bytes(damage(path.read_bytes()))
    (first.remote / "trials/00").mkdir(exist_ok=True)
    (first.remote / "trials/00/notes.txt").write_text("stray")
    done = second.run(code=1)
    assert done.paid == (1, 1) and "in the remote, trials/" in done.err
    shutil.rmtree(first.results)
    assert first.run(code=1).paid == (0, 0) and first.rows() == second.rows()


@pytest.mark.slow
def test_without_its_remote_a_run_gives_stored_verdicts_and_buys_nothing(pair):
    first, second = pair
    first.run()
    shutil.rmtree(first.remote.parent)
    assert first.run().text.count("there is no folder") == 1
    done = second.run(code=2)
    assert (
        second.calls() == {} and done.text.count("there is no folder") == 1 and "EVAL_REMOTE=none" in done.err
    )


@pytest.mark.parametrize(
    ("url", "cure"),
    [
        ("bucket/evals", "s3://BUCKET/PATH"),
        ("file://remote", "ABSOLUTE"),
        ("s3://me:hush@bucket", "no login"),
    ],
)
def test_a_bad_url_is_refused_with_the_cure(lab, url, cure):
    lab.define()
    said = lab.run(env={"EVAL_REMOTE": url}, code=3).err
    assert cure in said and "hush" not in said and lab.calls() == {}


@slow
@pytest.mark.parametrize("cause", ["emptied", "another version"])
def test_two_clones_come_together_again(pair, cause):
    first, second = pair
    for version, lab in enumerate(pair) if cause == "another version" else ():
        lab.configure(tool_version="any")
        lab.versioned(f"1.0.{version}")
    first.run()
    if cause == "emptied":
        shutil.rmtree(first.remote)
    else:
        second.run(env={"EVAL_REMOTE": "none"}, code=1)
    second.run(code=None)
    assert first.run(code=None).paid == second.run(code=None).paid == (0, 0)
    assert first.row()["task_scores"] == second.row()["task_scores"]
    assert first.run("--judge-only", "latest", code=None).paid == (0, 0)
