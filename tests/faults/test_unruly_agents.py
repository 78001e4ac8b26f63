"""Agents that flood, babble, linger or litter."""

import resource
import sys

import pytest

from harness.execution import process
from tests.support import alive


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (500 << 20, 500 << 20))


@pytest.fixture
def lab(lab):
    lab.panel(a="claude-x")
    return lab


def test_a_flood_is_cut_short_and_paid_for_once(lab):
    lab.define(trials=1, timeout=600)
    lab.hook("agent", '[ "$skilled" ] && { yes noise >&2 & yes GOOD; }')
    assert "printed too much" in lab.run(preexec_fn=capped).out
    assert lab.run().paid == (0, 0)


def test_invalid_utf8_and_escape_codes(lab):
    lab.define(trials=1)
    lab.hook(
        "agent", r"""printf '\033[?25l\033[1mcaf\303\251\033[0m \377\376 '; touch "$(printf 'na\377me')" """
    )
    lab.hook("judge", r"printf '\377\n'")
    lab.run(env={"LANG": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert (
        lab.latest / "outputs/one-baseline-task0-trial1.txt"
    ).read_text() == "café \ufffd\ufffd plain answer\n"
    assert all(r"\u001b[?25l" in record.read_text() for record in lab.records("trials"))


def test_daemons_neither_hold_the_run_nor_outlive_it(lab):
    lab.define(trials=1, timeout=600)
    lab.hook(
        "agent",
        """
        sleep 600 & echo $! >> "$LAB/pids"
        setsid sleep 600 & echo $! >> "$LAB/pids"
        env -i "$(command -v setsid)" "$(command -v sleep)" 600 & echo $! >> "$LAB/pids"
        sleep 0.1
    """,
    )
    lab.run("-n", 2)
    pids = (lab.folder / "pids").read_text().split()
    assert len(pids) == 6
    assert not any(map(alive, pids))


def test_a_littered_workspace_stays_within_bounds(lab):
    (lab.folder / "private.txt").write_text("the user's diary")
    checks = [
        {"file": {"path": "small.txt", "contains": "kept"}},
        {"file": {"path": "huge.bin", "exists": True}},
    ]
    lab.define(trials=1, checks=checks)
    lab.hook(
        "agent",
        """
        truncate -s 50G huge.bin; echo kept > small.txt; mkfifo pipe
        ln -s / everything; ln -s loop loop; ln -s "$LAB/private.txt" diary
        mkdir -p locked/in; touch locked/in/file; chmod 000 locked
    """,
    )
    lab.run(preexec_fn=capped)
    stored = [path.read_bytes() for path in lab.results.rglob("*") if path.is_file()]
    assert sum(map(len, stored)) < 200_000
    assert not any(b"the user's diary" in data for data in stored)
    assert list((lab.folder / "tmp").iterdir()) == []
    assert (lab.folder / "private.txt").exists()

    lab.define(trials=1, checks=[{"file": {"path": "huge.bin", "not_contains": "x"}}])
    assert lab.run(code=2).paid == (0, 0)
    assert "too large to keep" in lab.row()["reason"]


def test_more_than_a_pipe_holds_is_sent_read_and_never_waited_on(tmp_path):
    echo = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read()); sys.exit('é'.encode().hex())"
    sent = "é".encode() * 200_000
    assert process.run([sys.executable, "-c", echo], cwd=tmp_path, stdin=sent, timeout=60) == (
        1,
        sent,
        b"c3a9\n",
        "finished",
    )
    stuck = process.run(
        [sys.executable, "-c", "import time; time.sleep(60)"], cwd=tmp_path, stdin=sent, timeout=0.2
    )
    assert stuck.ending == "timeout"
