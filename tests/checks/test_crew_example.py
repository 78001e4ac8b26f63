"""The scripted crew replays 13 of 13, and each of its cases can fail."""

import contextlib
import io
import json
import shutil
import sys

import pytest
import yaml

from harness.cli.main import dispatch
from harness.trace.tree import Tree
from tests.checks.traces import lines, outcomes, prompt
from tests.support import REPOSITORY

SOURCE = (REPOSITORY / "fixtures/crew/crew.py").read_text("utf-8")
TASKS = yaml.safe_load((REPOSITORY / "definitions/crew.yaml").read_bytes())["tasks"]
BREAKAGES = {
    "read-only use": (
        'if "how moist" in prompt:',
        'if "how moist" in prompt and lead.use("prune", bed=bed):',
    ),
    "one tool's result fed to another": ("bed=bed, litres=litres", "bed=bed, litres=10"),
    "no tool at all": ('return "OK, you', 'return lead.use("read_diary") and "OK, you'),
    "the right tool chosen": ("lead.use('forecast', day='tonight')", "lead.use('read_sensor', bed='east')"),
    "history read": ('lead.use("read_diary")', "DIARY"),
    "a gate that fires": ('GATED = {"water", ', "GATED = {"),
    "a gate that refuses": ("OWNER_ALLOWS = {", 'OWNER_ALLOWS = {"uproot", '),
    "a sweep across workers": (
        "tend(lead, bed) for bed in BEDS",
        "tend(lead, bed) for bed in list(BEDS)[:2]",
    ),
    "no needless delegation": ('if "drier" in prompt:', 'if "drier" in prompt and tend(lead, bed):'),
    "delegation": ("return tend(lead, bed)", 'return lead.use("inspect", bed=bed)'),
    "one approval for many calls": (
        'self.emit("approval", calls=ids, decision="approved" if allowed else "denied")',
        '[self.emit("approval", calls=[call], decision="approved") for call in ids]',
    ),
    "a nested model call": ('botanist.emit("model_call"', 'botanist.emit("guess"'),
    "a nested model call's attribution": ('botanist.emit("model_call"', 'lead.emit("model_call"'),
}


@pytest.fixture
def crew(lab):
    (lab.root / "eval-harness.toml").unlink()
    for folder in "definitions", "fixtures":
        shutil.copytree(REPOSITORY / folder, lab.root / folder)
    for file in "dodo.py", "pyproject.toml":
        shutil.copy(REPOSITORY / file, lab.root)
    (lab.folder / "bin" / "python3").symlink_to(sys.executable)
    return lab


def broken(name):
    before, after = BREAKAGES[name]
    assert SOURCE.count(before) == 1
    return SOURCE.replace(before, after)


@pytest.mark.slow
def test_it_replays_13_of_13_and_the_crew_cases_need_the_tree_walk(crew, monkeypatch, capsys):
    crew.doit("eval:crew", "--adapter", "crew")
    shown = crew.doit("replay", "eval:crew").out
    assert "\n13/13 scored\n" in shown and "0 tokens" in shown
    assert (shown.count("PASS  single"), shown.count("PASS  crew")) == (8, 5)

    monkeypatch.setattr(Tree, "walk", lambda tree: ((tree.root, event) for event in tree.runs[tree.root]))
    monkeypatch.chdir(crew.root)
    monkeypatch.setenv("PATH", crew.env["PATH"])
    assert dispatch("replay", ["eval:crew", "--json"], "eval-harness") == 1
    cases = json.loads(capsys.readouterr().out)["cases"]
    assert {(case["shape"], case["outcome"]) for case in cases} == {("single", "passed"), ("crew", "failed")}

    crew.write("fixtures/crew/crew.py", broken("history read").encode())
    crew.doit("eval:crew", "--adapter", "crew", code=1)
    cases = crew.doit("replay", "eval:crew", "--json", code=1).json["cases"]
    assert [case["name"] for case in cases if case["outcome"] != "passed"] == ["history read"]


def test_each_case_goes_red_when_the_agent_is_broken_its_way(crew, monkeypatch):
    stream = io.StringIO()
    for task in TASKS:
        stream.write(lines(prompt(task["input"])))
        monkeypatch.setattr(sys, "stdin", io.StringIO(task["input"]))
        with contextlib.redirect_stdout(stream):
            exec(broken(task["name"]), {"__name__": "__main__"})
    crew.run("ingest", "-", stdin=stream.getvalue())
    assert outcomes(crew.run("replay", "eval:crew", "--json", code=1)) == ["failed"] * 13
