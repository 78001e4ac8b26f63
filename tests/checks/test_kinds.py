"""Every kind of check, through the real commands. Each is written after its trial was paid for."""

import sys

import pytest

from tests.checks.traces import acts, call, checked, delegate, message, outcomes
from tests.runs.free import free
from tests.support import Lab

CREW = [
    {"type": "skill_load", "skill": "one"},
    call("roll_dice", {"sides": 6}),
    {"type": "tool_result", "call": "c1", "output": 4},
    delegate("w1", agent="worker"),
    call("jar", {"action": "add", "count": 4, "tags": ["red"], "dry": False}, run="w1"),
    {"run": "w1", "type": "approval", "calls": ["c1"], "decision": "approved"},
    delegate("w2", agent="scout", run="w1"),
    call("smash_jar", {"tool": "big hammer"}, run="w2"),
    {"run": "w2", "type": "tool_result", "call": "c1", "status": "denied"},
    message("not the answer", run="w2"),
    {"type": "thought", "depth": 3},
]
PYTHON = """
from harness.checks import Call, NoData, Observation, Usage

def sound(seen):
    print("noise")
    assert isinstance(seen, Observation) and isinstance(seen.calls[0], Call) and seen.usage == Usage()
    assert (seen.prompt, seen.answer, seen.skills, seen.cut_short) == ("Go.", "GOOD answer", ("one",), False)
    assert [(c.name, c.by, c.gated) for c in seen.calls][1:] == [("jar", "worker", True), ("smash_jar", "scout", True)]
    assert seen.events[-3]["by"] == "scout"

def meddles(seen):
    seen.calls[0].args.clear()

def objects(seen):
    return "it cites nothing"

def unsure(seen):
    raise NoData("cannot tell")

def raises(seen):
    return seen.calls[99]

def exits(seen):
    raise SystemExit(0)

def boolean(seen):
    return True

def files(seen):
    added = dict.fromkeys(["new/made.txt", "link", "go"], "added")
    assert seen.changed == added | {"old.txt": "deleted", "kept.txt": "modified"}
    assert (seen.read("same.txt"), seen.read("old.txt")) == ("same", None)
"""


def score(lab, table, code, **keys):
    """A task for each (check, outcome, words), all with one prompt and so with one trial."""
    tasks = [{"input": "Go.", "checks": check if isinstance(check, list) else [check]} for check, *_ in table]
    lab.define(
        "one", tasks, conditions={"with-skill": {"skills": ["one"]}}, trials=1, delta_threshold=None, **keys
    )
    replayed = lab.run("replay", "--json", code=code)
    assert (replayed.paid, replayed.probes) == ((0, 0), 0)
    for (check, outcome, *words), case in zip(table, replayed.json["cases"], strict=True):
        assert (case["outcome"], case["stale"]) == (outcome, False), (check, case)
        assert all(word in case["details"][0] for word in words), case
    return replayed


def test_checks_of_the_trace(lab):
    acts(lab, *CREW)
    lab.write("checks.py", PYTHON)
    checked(lab, {"Go.": [{"output": {"contains": "GOOD"}}]})
    assert lab.run().paid == (1, 0)

    def jar(**args):
        return {"called": {"tool": "jar", "args": args}}

    table = [
        ({"called": "jar"}, "passed"),
        ({"called": "lid"}, "failed", "expected at least 1 matching call, found 0", "roll_dice", "by scout"),
        ({"called": {"tool": "smash*", "by": "scout", "gated": True, "status": "denied"}}, "passed"),
        ({"called": {"tool": "smash*", "status": "ok"}}, "failed", "by scout, gated, denied"),
        ({"called": {"tool": "jar", "by": "root"}}, "failed", "by worker"),
        ({"called": {"by": "w2"}}, "passed"),
        ({"called": {"tool": "roll_dice", "gated": True}}, "failed"),  # another run's c1 was approved
        ({"called": {"gated": True, "times": {"max": 1}}}, "failed", "found 2"),
        ({"called": {"tool": "lid", "times": {"max": 1}}}, "failed", "found 0"),
        ({"called": {"tool": "lid", "times": {"min": 0, "max": 1}}}, "passed"),
        ({"called": {"times": 3}}, "passed"),
        (jar(action="add", count={"min": 4, "max": 4}, dry=False, tags=["red"]), "passed"),
        (jar(action={"matches": "^a"}, tags={"contains": "red"}), "passed"),
        (jar(count={"min": 5}), "failed", '"count": 4'),
        (jar(count={"max": 3}), "failed"),
        (jar(count="4"), "failed"),
        (jar(dry=0), "failed"),
        (jar(action={"min": 0}), "failed"),
        (jar(action={"contains": "empty"}), "failed"),
        (jar(absent={"matches": ""}), "failed"),
        ({"not_called": {"tool": "smash*"}}, "failed", "expected no such call", "big hammer"),
        ({"not_called": {"tool": "smash*", "by": "worker"}}, "passed"),
        ({"not_called": {}}, "failed"),
        ({"order": [{"tool": "roll_dice"}, {"tool": "smash*"}]}, "passed"),
        ({"order": ["jar", "roll_dice"]}, "failed", 'after {"tool": "jar"}'),
        ({"order": ["jar", "jar"]}, "failed"),
        ({"event": {"type": "delegate", "times": {"min": 2}}}, "passed"),
        (
            {"event": {"type": "delegate", "by": "root", "times": {"min": 2}}},
            "failed",
            "found 1",
            "2 delegate",
        ),
        ({"event": {"type": "thought", "depth": {"min": 3}}}, "passed"),
        ({"event": {"type": "tool_call", "run": "w2", "name": "smash_jar"}}, "passed"),
        ({"event": {"type": "thought", "depth": 2}}, "failed"),
        ({"skill_loaded": "one"}, "passed"),
        (
            {"output": {"matches": "^GOOD", "contains": ["GOOD", "answer"], "not_contains": "not the"}},
            "passed",
        ),
        ({"output": {"contains": "feat"}}, "failed", "to contain 'feat'", "GOOD answer"),
        ({"output": {"matches": "^answer"}}, "failed"),
        ({"output": {"not_contains": "GOOD"}}, "failed"),
        ({"output": {"not_matches": "(?i)good"}}, "failed"),
        ({"python": "checks.py:sound"}, "passed"),
        ([{"python": "checks.py:meddles"}, {"called": {"args": {"sides": 6}}}], "passed"),
        ({"python": "checks.py:objects"}, "failed", "it cites nothing"),
        ({"python": "checks.py:unsure"}, "no_data", "cannot tell"),
        ({"python": "checks.py:raises"}, "broken", "IndexError: tuple index out of range (line 21)"),
        ({"python": "checks.py:exits"}, "broken", "SystemExit"),
        ({"python": "checks.py:boolean"}, "broken", "it returned True"),
        ({"python": "checks.py:absent"}, "broken", 'checks.py has no function "absent"'),
    ]
    score(lab, table, 1)

    assert lab.run(code=1).paid == (0, 0)
    live = [task["scores"] for task in lab.row()["task_scores"]]
    assert live == [{"passed": [5], "failed": [1]}.get(outcome, []) for _, outcome, *_ in table]


def test_checks_of_the_workspace_and_what_plain_text_cannot_show(lab):
    lab.write("fixtures/shop.yaml", "files: {old.txt: old, kept.txt: kept, same.txt: same}")
    lab.write("checks.py", PYTHON)
    lab.hook(
        "agent",
        """mkdir new; printf '## Fixed\\r\\nit\\r\\n' > new/made.txt; rm old.txt; echo more >> kept.txt
        ln -s new/made.txt link; echo 'exit 0' > go; chmod +x go""",
    )
    checked(lab, {"Go.": [{"output": {"contains": "GOOD"}}]}, fixture="shop")
    lab.run()
    table = [
        ({"file": {"path": "new/made.txt", "contains": "## Fixed", "matches": "(?m)^it$"}}, "passed"),
        ({"file": {"path": "link", "contains": "Fixed"}}, "passed"),
        ({"file": {"path": "same.txt", "contains": "same"}}, "passed"),
        ({"file": {"path": "new", "exists": True}}, "passed"),
        ({"file": {"path": "old.txt", "exists": False}}, "passed"),
        ({"file": {"path": "kept.txt", "exists": False}}, "failed", "it is there"),
        ({"file": {"path": "old.txt", "not_contains": "x"}}, "failed", "there is none", "kept.txt"),
        ({"file": {"path": "kept.txt", "not_matches": "more"}}, "failed", "keptmore"),
        (
            {"run": 'echo x >> "$LAB/ran"; ./go && grep -q Fixed link && test -f same.txt -a ! -e old.txt'},
            "passed",
        ),
        ([{"run": "rm same.txt"}, {"run": "cat same.txt"}], "passed"),
        ({"run": "echo 2 tests failed; exit 3"}, "failed", "exited with 3: 2 tests failed"),
        ({"run": "sleep 60", "timeout": 0.1}, "failed", "ran past its limit of 0.1 s"),
        ({"run": "no-such-runner -q"}, "broken", "no-such-runner is not installed"),
        ({"python": "checks.py:files"}, "passed"),
        ({"not_called": {}}, "no_data", "cannot see tool calls"),
        ({"skill_loaded": "one"}, "no_data", "cannot see skill loads"),
        ({"event": {"type": "delegate", "times": 0}}, "no_data"),
        ({"python": "checks.py:meddles"}, "no_data"),
        ([{"called": "jar"}, {"output": {"contains": "BAD"}}], "failed", "BAD"),
    ]
    score(lab, table, 1, fixture="shop")
    assert lab.run(code=1).paid == (0, 0)
    assert (lab.folder / "ran").read_text() == "x\n"
    assert not list((lab.folder / "tmp").iterdir())


@pytest.mark.slow
def test_checks_beside_criteria_and_in_conditions(lab):
    lab.events()
    lab.hook("agent", """[ "$skilled" ] && echo '{"type":"skill_load","skill":"one"}'""")
    task = {"input": "Go.", "criteria": "Goes."}
    lab.define("one", [task], trials=1)
    assert lab.run().paid == (2, 6)

    only_baseline = {"output": {"contains": "plain"}, "conditions": ["baseline"]}
    lab.define("one", [task], trials=1, checks=[{"skill_loaded": "one"}, only_baseline])
    assert lab.run().paid == (0, 0)
    assert (lab.row()["with_score"], lab.row()["without_score"]) == (5, 2)

    lab.define("one", [task | {"checks": [{"called": "jar"}]}], trials=1, checks=[only_baseline])
    lab.define("two", [task | {"checks": [{"output": {"matches": "("}}]}])
    broken = lab.run(code=1)
    assert broken.paid == (0, 0) and lab.rows()["one"]["with_score"] == 1
    assert "definitions/two.yaml:" in broken.text and "bad pattern" in broken.text
    assert outcomes(lab.run("replay", "--json", code=1)) == ["failed", "broken"]


def test_a_python_checks_neighbour_is_read_afresh_and_leaves_no_cache(lab):
    checked(lab, {"Go.": [{"python": "checks.py:holds"}]})
    lab.write("definitions/checks.py", "from neighbour import holds\n")
    lab.write("definitions/neighbour.py", "def holds(observation): return None\n")
    lab.run()
    lab.write("definitions/neighbour.py", "def holds(observation): return 'no'\n")
    lab.run("replay", code=1)
    assert not (lab.root / "definitions/__pycache__").exists()


@pytest.mark.parametrize("helper", ["words.py", "words/__init__.py", "../lib/words.py"])
def test_python_checks_of_two_calls_in_one_process_share_no_neighbour(lab, helper):
    check = """
        import os, sys
        sys.path.append(os.path.join(os.path.dirname(__file__), "../lib"))
        import words

        def says(observation):
            import words as again
            return None if again is words and words.WANTED in observation.answer else "it does not"
    """
    (folder := lab.folder / "other").mkdir()
    other = Lab(folder)
    for one, wanted in ((lab, "GOOD"), (other, "NONE")):
        one.write("checks.py", check)
        one.write(helper, f"WANTED = {wanted!r}\n")
        one.define(trials=2, checks=[{"python": "checks.py:says"}])
        one.run(code=None)
    path, entries = sys.path, list(sys.path)
    free(lab, "replay")
    free(other, "replay", code=1)
    lab.write(helper, "WANTED = 'NONE'\n")
    free(lab, "replay", code=1)
    assert sys.path is path and path == entries
    assert not [name for name in sys.modules if name == "words" or name.startswith("eval_checks_")]
