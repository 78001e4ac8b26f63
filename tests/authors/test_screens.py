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


def test_a_run_opens_on_what_it_found_and_ends_on_what_to_try(lab):
    lab.define("a-elsewhere", adapters=["codex"])
    lab.define("b-elsewhere", adapters=["crush"])
    never = [{"input": "Do it.", "checks": [{"output": {"matches": "^never$"}}]}]
    lab.define("c-gap", tasks=never, known_gap="It cannot yet.")
    lab.define("d-helps")
    lines = lab.run("--trials", 1).out.splitlines()
    assert [line.split(":")[0] for line in lines if re.match("PASS|FAIL|SKIP", line)] == [
        "PASS  d-helps",
        "FAIL  c-gap",
    ]
    assert [line for line in lines if "elsewhere" in line or "never" in line] == [
        "Skipped a-elsewhere, b-elsewhere: they need other adapters, which `deferred` names."
    ]
    assert lines[-1] == "Next: `eval-harness report` writes a page with every trial."
    assert "Skipped a-elsewhere: needs adapter: codex.\n" in lab.run("eval:a-elsewhere", code=2).out

    lab.define("c-gap", tasks=never)
    failed = lab.run("--trials", 1, code=1).out
    assert "^never$" in failed and failed.endswith("Next: `eval-harness explain c-gap` says why it fails.\n")


def test_help_is_grouped_under_doit_too(lab):
    lab.with_doit()
    ours, doits = lab.run("--help").out, lab.doit("--help").out
    assert re.search(r"Get started:\n  doctor .*\n  init ", ours)
    assert doits.startswith(ours.replace("eval-harness", "doit")) and "tabcompletion" in doits
