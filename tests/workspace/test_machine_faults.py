"""A trial that the machine spoiled is no data, and is made again once the machine is well."""

import shutil
import subprocess

import pytest


def assert_no_data(lab, outcome, cause):
    assert cause in outcome.text
    assert lab.row()["status"] == "ERROR" and not lab.records("trials") and outcome.paid[1] == 0
    lab.hook("agent")
    lab.run("--trials", 1)


@pytest.mark.parametrize("end", ["kill -9 $$", "sh -c 'kill -9 $$'; exit"], ids=["itself", "under a wrapper"])
def test_an_agent_that_is_killed_after_half_an_answer(lab, end):
    lab.define()
    lab.hook("agent", f"say half; {end}")
    assert_no_data(lab, lab.run("--trials", 1, code=2), "out of memory")


@pytest.fixture
def small_disk(lab):
    """What to run a command under, so that its temporary folder has these mount options."""
    unshare, mount = shutil.which("unshare"), shutil.which("mount")
    if not unshare or subprocess.run([unshare, "-rm", "true"], capture_output=True).returncode:
        pytest.skip("needs the right to create a mount namespace")
    script = f'{mount} -t tmpfs -o "$0" none "$TMPDIR" && exec "$@"'
    return lambda options: [unshare, "-rm", "sh", "-c", script, options]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "work"),
    [
        ("size=2m", "yes 2>/dev/null > report.txt"),
        ("size=2m", "yes > report.txt; rm report.txt"),
        ("nr_inodes=100", "n=0; while touch $n 2>/dev/null; do n=$((n + 1)); done"),
    ],
    ids=["in silence", "cleared up", "inodes"],
)
def test_an_agent_that_meets_a_full_disk_and_answers_anyway(lab, small_disk, options, work):
    lab.define()
    lab.hook("agent", work)
    outcome = lab.run("--trials", 1, "-n", 1, code=2, before=small_disk(options))
    assert_no_data(lab, outcome, "is full")


@pytest.mark.slow
def test_nothing_is_paid_for_where_the_workspace_does_not_fit(lab, small_disk):
    lab.write("fixtures/large.yaml", f"files: {{data: {'x' * 300_000}}}")
    lab.define(fixture="large")
    outcome = lab.run("--trials", 1, code=2, before=small_disk("size=200k"))
    assert outcome.paid == (0, 0)
    assert_no_data(lab, outcome, "set TMPDIR")


def test_an_answer_about_a_full_disk_is_an_answer(lab):
    lab.define()
    lab.hook("agent", "say 'The log says: No space left on device.'")
    lab.run("--trials", 1)
