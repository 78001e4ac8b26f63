"""What a terminal of 80 columns shows, and that a pipe gets whole lines."""

import contextlib
import os
import re

import pytest

from harness.report.text import aligned
from tests.authors.skills import CASE, add_skill

NAME = "a-skill-whose-name-is-rather-long"


def screen(lab, *args):
    termios = pytest.importorskip("termios")
    leader, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    shown = b""
    with lab.start(*args, stdout=terminal, stderr=terminal, env={"TERM": "xterm"}):
        os.close(terminal)
        with contextlib.suppress(OSError):  # how Linux says that the other side has closed
            while chunk := os.read(leader, 4096):
                shown += chunk
    os.close(leader)
    return re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", shown.decode()).splitlines()


def test_no_word_or_figure_is_split_and_partial_data_shows_no_effect(lab):
    add_skill(lab, f"skills/{NAME}", CASE, {"id": 2, "prompt": "Tie a hitch."})
    piped = lab.run("--trials", 2, code=2).out
    assert re.search(r"(?m)^ERROR .*task 1 \(id 2\) has nothing to grade.*expected_output\"\.$", piped)
    assert "on partial data, effect " in piped

    shown = {args[0]: screen(lab, *args) for args in (["run", "--trials", 2], ["list"], ["lint"], ["doctor"])}
    for lines in shown.values():
        assert lines and [line for line in lines if len(line) > 80 and " " in line.strip()] == []
    figures = shown["run"][shown["run"].index(NAME) + 1]
    assert re.fullmatch(r" +ERROR +\S+ +\S+ +\S+ +\[\S+, \S+\] +partial data", figures)


def test_a_long_last_cell_wraps_in_its_column_or_below_its_row():
    rows = [("a", "one two three four five six seven eight nine"), ("bbb", "")]
    assert aligned(rows) == [f"a    {rows[0][1]}", "bbb"]
    assert aligned(rows, 40) == ["a    one two three four five six seven\n     eight nine", "bbb"]
    assert aligned(rows, 30) == ["a\n    one two three four five\n    six seven eight nine", "bbb"]
