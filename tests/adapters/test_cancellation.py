"""Runs that share a process with each other, and with a host program."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.errors import Interrupted
from harness.execution import process
from harness.execution.cancellation import Cancellation
from tests.support import alive, wait_for

WAIT = "touch started; until [ -e go ]; do sleep 0.02; done; echo done"
HOST = """
import ctypes, os, subprocess, psutil
from harness.execution import process

own = subprocess.Popen(["sleep", "600"], start_new_session=True)
try:
    daemon = "setsid sh -c 'echo $$ > pid; sleep 600; true' & until [ -s pid ]; do sleep 0.02; done"
    process.run(process.shell(daemon), cwd=os.getcwd(), timeout=60)
    assert own.poll() is None
    assert [child.pid for child in psutil.Process().children()] == [own.pid]
    get_child_subreaper, subreaper = 37, ctypes.c_int()
    ctypes.CDLL(None).prctl(get_child_subreaper, ctypes.byref(subreaper), 0, 0, 0)
    assert not subreaper.value
finally:
    own.kill()
"""


def call(run, folder):
    folder.mkdir()
    with run.active():
        return process.run(process.shell(WAIT), cwd=folder, timeout=60)


def test_cancelling_one_run_leaves_the_calls_of_another(tmp_path):
    first, second = Cancellation(), Cancellation()
    with ThreadPoolExecutor(2) as pool:
        stopped, spared = pool.submit(call, first, tmp_path / "a"), pool.submit(call, second, tmp_path / "b")
        wait_for(lambda: len(list(tmp_path.glob("*/started"))) == 2)
        first.cancel()
        assert isinstance(stopped.exception(), Interrupted)
        (tmp_path / "b/go").touch()
        assert spared.result() == (0, b"done\n", b"", "finished")
    with pytest.raises(Interrupted):
        call(first, tmp_path / "c")
    assert not (tmp_path / "c/started").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs setsid and prctl")
def test_a_host_keeps_its_own_children_and_gains_none(lab):
    subprocess.run([sys.executable, "-c", HOST], cwd=lab.root, env=lab.env, check=True, timeout=120)
    wait_for(lambda: not alive((lab.root / "pid").read_text()))


SHARED_WATCHDOG = """
import os, psutil
from harness.execution import process
from harness.execution.cancellation import Cancellation

def children_after_a_call():
    process.run(process.shell(":"), cwd=os.getcwd(), timeout=60)
    return psutil.Process().children()

with Cancellation().active():
    [watchdog] = children_after_a_call()
    assert children_after_a_call() == [watchdog]
assert not psutil.Process().children()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="has no watchdog")
def test_a_hosts_run_starts_one_watchdog_for_all_its_calls(lab):
    subprocess.run(
        [sys.executable, "-c", SHARED_WATCHDOG], cwd=lab.root, env=lab.env, check=True, timeout=120
    )
