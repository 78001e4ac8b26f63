"""A newcomer with one skill, the installed wheel and the real Claude Code: a verdict, then the page."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.real.clis import CLAUDE_CODE
from tests.real.model_server import Say
from tests.report.scenario import data_of, words_of
from tests.support import copy_writable, shared

pytestmark = pytest.mark.slow
CARD, PROSE = "Flour 200 g. 1. Mix. 2. Bake.", "Mix some flour and bake it."


def author_and_judge(turn):
    """It loads the skill for a card if it is on offer, and writes a good card only once it has read it."""
    said = "\n".join(turn.said)
    if "SCORE: <1-5>" in said:
        mark, score = ("MET", 5) if CARD in said else ("UNMET", 2)
        marks = f"EXPECTATION 1: {mark} - the weights\nEXPECTATION 2: {mark} - the steps"
        return Say(f"{marks}\nSCORE: {score}\nREASON: Judged by the card.")
    if "List ingredients by weight" in turn.text:
        return Say(CARD)
    if "Turn notes.txt into" in said or "soup as a card" in said:
        offered = "Use when asked to write a recipe card" in turn.text
        return CLAUDE_CODE.load("plain") if offered else Say(PROSE)
    return Say("OK")


def test_one_command_gives_a_verdict_and_a_second_the_page(machine_with):
    if not (venv := os.environ.get("EVAL_HARNESS_WHEEL_VENV")):
        pytest.skip("set EVAL_HARNESS_WHEEL_VENV to a virtual environment that holds the installed wheel")
    machine = machine_with(CLAUDE_CODE)
    machine.model.script = author_and_judge
    del machine.env["PYTHONPATH"]  # only the wheel
    copy_writable(shared("inputs/plain"), machine.project / "plain")

    def harness(*args):
        argv = [Path(venv).absolute() / "bin/eval-harness", *args]
        options = {"capture_output": True, "encoding": "utf-8", "stdin": subprocess.DEVNULL, "timeout": 600}
        done = subprocess.run(argv, cwd=machine.project, env=machine.env, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert "2 PASS, 0 FAIL" in harness("run", "plain", "--adapter", "claude-code", "-n", "2")
    rows = {row["kind"]: row for row in machine.rows()}
    assert (rows["eval"]["delta"], rows["eval"]["pass_rate"], rows["eval"]["effect"]) == (3, 1, "helps")

    asked = len(machine.model.turns)
    assert "report.html" in harness("report")
    assert len(machine.model.turns) == asked
    page = (machine.project / "results/latest/report.html").read_text("utf-8")
    assert "<h1>No failures</h1>" in page
    assert "Should load 1 TP 0 FN Should not 0 FP 1 TN" in words_of(page, "activation")
    trials = {trial["condition"]: trial for trial in data_of(page, rows["eval"]["id"])["trials"]}
    assert (trials["with-skill"]["answer"], trials["baseline"]["answer"]) == (CARD, PROSE)
    assert trials["baseline"]["judgments"][0]["expectations"][0] == {"met": False, "evidence": "the weights"}
    assert ("skill", "plain") in [(node["kind"], node["title"]) for node in trials["with-skill"]["trace"]]
