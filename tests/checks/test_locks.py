"""What never paying twice asks of a lock."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.errors import Interrupted
from harness.execution.cancellation import Cancellation
from harness.store.locks import Lock, in_use, locked, running
from harness.store.store import Store


def test_a_lock_has_one_holder_although_its_file_comes_and_goes(tmp_path):
    holders = []

    def contend(name):
        taken = 0
        while taken < 40:
            if (lock := Lock(tmp_path / "lock")).try_acquire():
                holders.append(name)
                time.sleep(0.001)
                held = holders.copy()
                holders.remove(name)
                lock.release()
                assert held == [name]
                taken += 1

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(contend, range(6)))
    assert not list(tmp_path.iterdir())


def test_a_dead_holder_frees_its_lock_and_a_wait_can_be_cancelled(tmp_path):
    store, cancellation = Store(tmp_path), Cancellation()
    cancellation.cancel()
    hold = "import sys; from harness.store.locks import Lock; (l := Lock(sys.argv[1])).acquire(); print(); input()"
    argv = [sys.executable, "-uc", hold, tmp_path / "locks/run-1-a"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert running(store) == [1]
        with pytest.raises(Interrupted), locked(store, "run-1-a", cancellation):
            pass
        holder.kill()
    assert running(store) == []
    with in_use(store):
        assert len(running(store)) == 1
    assert not list(tmp_path.glob("locks/*"))
