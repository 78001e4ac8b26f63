"""A program's pipes, when they are polled and when each has a thread, as on Windows."""

import sys

import pytest

from harness import limits
from harness.execution import process


@pytest.fixture(autouse=True, params=["as this system does", "with threads"])
def way(request, monkeypatch):
    if request.param == "with threads":
        monkeypatch.setattr(process, "_CAN_POLL", False)


def python(code, folder, stdin=b"", timeout=60):
    return process.run([sys.executable, "-ISc", code], cwd=folder, stdin=stdin, timeout=timeout)


@pytest.mark.parametrize("size", [0, 1, 400_000])
def test_all_that_is_sent_comes_back(size, tmp_path):
    echo = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read()); sys.stderr.write('end')"
    assert python(echo, tmp_path, b"x" * size) == (0, b"x" * size, b"end", "finished")


def test_a_program_need_not_read_its_input(tmp_path):
    assert python("print(end='hi')", tmp_path, b"x" * 400_000) == (0, b"hi", b"", "finished")
    assert python("import time; time.sleep(60)", tmp_path, b"x" * 400_000, timeout=0.1).ending == "timeout"


def test_the_start_of_stdout_and_the_end_of_stderr_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "OUTPUT_BYTES", 1000)
    monkeypatch.setattr(limits, "STDERR_BYTES", 3)
    assert python("import sys; sys.stderr.write('x' * 400_000 + 'end')", tmp_path).stderr == b"end"
    flood = python("while True: print(end='x' * 999)", tmp_path)
    assert (flood.stdout, flood.ending) == (b"x" * 1000, "flooded")
